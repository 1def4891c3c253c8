/* SPDX-License-Identifier: MIT */
/*
 * Serves the rings, one job at a time, by start-time fair queueing.
 *
 * Each queue has a virtual time, which its jobs advance by their cycles divided
 * by its priority's weight. The waiting queue that is furthest behind goes next.
 * So busy queues share the cycles in the ratio of their weights, and none starves.
 */
#include <stdbool.h>
#include <stddef.h>

#include "management/management.h"

/* Even an empty job takes the device's time. */
#define MIN_CHARGE (1U << 12)
/* A ring outlives its owner, so the debt that a runaway job leaves on it is bounded. */
#define MAX_CHARGE (1U << 24)

/* The inverse of a priority's weight. */
static const uint8_t cycle_price[MUNTIN_NR_PRIORITIES] = {
	[MUNTIN_PRIORITY_HIGH] = 1,
	[MUNTIN_PRIORITY_NORMAL] = 4,
	[MUNTIN_PRIORITY_LOW] = 16,
};

struct queue {
	uint64_t time; /* virtual: when its next job deserves to start */
	uint8_t price;
	bool waiting; /* it had a job when last looked at */
};

static struct queue queues[MUNTIN_NR_QUEUES];
static unsigned int nr_seen; /* no queue from this one on has ever rung */
static uint64_t rings;
static uint64_t now; /* the virtual time at which the latest job started */
static struct queue *running;
static uint64_t running_cookie;

static unsigned int number_of(const struct queue *queue)
{
	return queue - queues;
}

static volatile struct muntin_ring *ring_of(const struct queue *queue)
{
	return host_pointer(rings + number_of(queue) * MUNTIN_PAGE_SIZE);
}

static volatile struct muntin_submission *oldest_submission(volatile struct muntin_ring *ring)
{
	return &ring->submissions[ring->completed % MUNTIN_RING_ENTRIES];
}

/* Registers and host memory both want whole words. */
static void copy_words(volatile void *to, const volatile void *from, size_t size)
{
	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		((volatile uint64_t *)to)[i] = ((const volatile uint64_t *)from)[i];
}

static void complete(volatile struct muntin_ring *ring, uint64_t cookie,
		     const volatile struct muntin_job_result *result)
{
	uint32_t index = ring->completed;
	volatile struct muntin_completion *entry = &ring->completions[index % MUNTIN_RING_ENTRIES];

	/* The cookie vouches for the result, should a reset cut this short. */
	copy_words(&entry->result, result, sizeof(*result));
	host_fence();
	entry->cookie = cookie;
	host_fence();
	ring->completed = index + 1;
	MANAGEMENT->interrupt = MUNTIN_IRQ_COMPLETION;
}

/* Answers the jobs that must not start. Returns whether one is left that may. */
static bool has_job(const struct queue *queue)
{
	static const struct muntin_job_result canceled = { .status = MUNTIN_STATUS_CANCELED };
	volatile struct muntin_ring *ring = ring_of(queue);
	uint32_t completed = ring->completed;
	uint32_t count = ring->submitted - completed;

	if (count > MUNTIN_RING_ENTRIES) {
		log_line("queue %u: ignored, as it claims to hold %u jobs", number_of(queue),
			 count);
		return false;
	}
	host_fence();
	for (; count; count--) {
		uint64_t cookie = oldest_submission(ring)->cookie;

		if (cookie && !ring->cancel)
			return true;
		complete(ring, cookie, &canceled);
	}
	return false;
}

static void refresh(struct queue *queue)
{
	uint32_t priority;

	queue->waiting = has_job(queue);
	if (!queue->waiting)
		return;
	priority = ring_of(queue)->priority;
	queue->price =
		cycle_price[priority < MUNTIN_NR_PRIORITIES ? priority : MUNTIN_PRIORITY_NORMAL];
	/* Idling earns no credit. */
	if (queue->time < now)
		queue->time = now;
}

static struct queue *most_deserving(void)
{
	struct queue *best = NULL;

	for (struct queue *queue = queues; queue < queues + nr_seen; queue++) {
		if (!queue->waiting)
			continue;
		if (!best || queue->time < best->time ||
		    (queue->time == best->time && queue->price < best->price))
			best = queue;
	}
	return best;
}

void queues_open(uint64_t address)
{
	rings = address;
}

void queues_answer_doorbells(void)
{
	for (unsigned int word = 0; word < MUNTIN_NR_QUEUES / 64; word++) {
		uint64_t bits = MANAGEMENT->doorbells[word];

		for (; bits; bits &= bits - 1) {
			unsigned int number = word * 64 + __builtin_ctzl(bits);

			if (number >= nr_seen)
				nr_seen = number + 1;
			/* The running queue is looked at when its job ends. */
			if (&queues[number] != running)
				refresh(&queues[number]);
		}
	}
}

void queues_start_job(void)
{
	volatile struct muntin_submission *submission;
	struct queue *queue;

	if (running)
		return;
	/* The host may have canceled a queue since its doorbell. */
	do {
		queue = most_deserving();
		if (!queue)
			return;
		queue->waiting = has_job(queue);
	} while (!queue->waiting);

	submission = oldest_submission(ring_of(queue));
	running = queue;
	running_cookie = submission->cookie;
	now = queue->time;
	copy_words(&MANAGEMENT->job, &submission->job, sizeof(submission->job));
	MANAGEMENT->context = submission->context;
	MANAGEMENT->job_start = running_cookie;
}

void queues_finish_job(void)
{
	const volatile struct muntin_job_result *result = &MANAGEMENT->result;
	struct queue *queue = running;
	uint64_t cycles = result->cycles;

	if (result->status != MUNTIN_STATUS_OK)
		log_line(
			"queue %u: job %#lx failed: status %u, core %u, pc %#lx, tag %u, value %#lx",
			number_of(queue), running_cookie, result->status, result->core, result->pc,
			result->tag, result->value);
	complete(ring_of(queue), running_cookie, result);
	queue->time += (MIN_CHARGE + (cycles < MAX_CHARGE ? cycles : MAX_CHARGE)) * queue->price;
	running = NULL;
	refresh(queue);
}
