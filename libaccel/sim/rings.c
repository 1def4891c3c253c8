/* SPDX-License-Identifier: MIT */
/*
 * Feeds the firmware's rings and reads its answers, as the driver does.
 *
 * A job waits in its queue's backlog until its fences have ended and the ring has room.
 * One thread serves the device's interrupts, and is also the watchdog: a device that
 * stalls or answers nonsense is reset, one job takes the blame, and the others go on.
 */
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sim.h"

#define ABORT_RETRY_NS (NS_PER_SECOND / 1000)

int sim_job_wait(struct sim_job *job, int64_t deadline)
{
	struct timespec until = timespec_of(deadline);

	/* Unlike a condition variable, a futex lets a signal handler end the wait. */
	while (!job->ended)
		if (syscall(SYS_futex, &job->ended, FUTEX_WAIT_BITSET_PRIVATE, 0,
			    deadline == NO_DEADLINE ? NULL : &until, NULL,
			    FUTEX_BITSET_MATCH_ANY) &&
		    errno != EAGAIN)
			return errno == ETIMEDOUT ? ETIME : errno;
	return 0;
}

/* The job may be freed as soon as it has ended. Waking a stale address is harmless. */
static void end_job(struct sim_job *job, struct muntin_job_result result)
{
	job->result = result;
	job->ended = true;
	syscall(SYS_futex, &job->ended, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static struct sim_job *oldest_in_ring(const struct sim_queue *queue)
{
	if (queue->completed == queue->submitted)
		return NULL;
	return queue->slots[queue->completed % MUNTIN_RING_ENTRIES];
}

static void end_oldest(struct sim *sim, struct sim_queue *queue, struct muntin_job_result result)
{
	end_job(oldest_in_ring(queue), result);
	queue->completed++;
	sim->nr_in_rings--;
	sim->stalled = 0;
}

static void end_backlog(struct sim_queue *queue, uint32_t status)
{
	while (!STAILQ_EMPTY(&queue->backlog)) {
		struct sim_job *job = STAILQ_FIRST(&queue->backlog);

		STAILQ_REMOVE_HEAD(&queue->backlog, link);
		end_job(job, (struct muntin_job_result){ .status = status });
	}
}

/* Returns false if the ring holds something that is no answer to its jobs. */
static bool reap(struct sim *sim, struct sim_queue *queue)
{
	uint32_t completed = __atomic_load_n(&queue->ring->completed, __ATOMIC_ACQUIRE);

	if (completed - queue->completed > queue->submitted - queue->completed)
		return false;
	while (queue->completed != completed) {
		struct muntin_completion answer =
			queue->ring->completions[queue->completed % MUNTIN_RING_ENTRIES];

		if (answer.cookie != oldest_in_ring(queue)->submission.cookie)
			return false;
		end_oldest(sim, queue, answer.result);
	}
	return true;
}

static bool is_ready(const struct sim_job *job)
{
	for (uint32_t i = 0; i < job->nr_waits; i++)
		if (!((const struct sim_job *)job->waits[i]->private)->ended)
			return false;
	return true;
}

static void feed(struct sim *sim, struct sim_queue *queue)
{
	uint32_t before = queue->submitted;
	struct sim_job *job;

	if (sim->dead)
		end_backlog(queue, MUNTIN_STATUS_DEVICE_GONE);
	while ((job = STAILQ_FIRST(&queue->backlog)) && is_ready(job) &&
	       queue->submitted - queue->completed < MUNTIN_RING_ENTRIES) {
		uint32_t index = queue->submitted++ % MUNTIN_RING_ENTRIES;

		STAILQ_REMOVE_HEAD(&queue->backlog, link);
		queue->slots[index] = job;
		queue->ring->submissions[index] = job->submission;
		sim->nr_in_rings++;
	}
	if (queue->submitted == before)
		return;
	__atomic_store_n(&queue->ring->submitted, queue->submitted, __ATOMIC_RELEASE);
	register_write(sim->hardware, MUNTIN_REG_DOORBELL, queue->number);
}

/* The queue whose job is running, or else the one that has waited longest. */
static struct sim_queue *find_guilty(struct sim *sim)
{
	uint64_t running = register_read(sim->hardware, MUNTIN_REG_JOB_COOKIE), oldest = UINT64_MAX;
	struct sim_queue *queue, *guilty = NULL;

	LIST_FOREACH(queue, &sim->queues, link)
	{
		const struct sim_job *job = oldest_in_ring(queue);

		if (job && job->submission.cookie == running)
			return queue;
		if (job && job->submission.cookie < oldest) {
			oldest = job->submission.cookie;
			guilty = queue;
		}
	}
	return guilty;
}

/* The ring index past the last job that has a completion, or that the hardware last started. */
static uint32_t count_started(const struct sim_queue *queue, uint64_t last_started)
{
	uint32_t started = queue->completed;

	for (uint32_t i = queue->completed; i != queue->submitted; i++) {
		uint64_t cookie = queue->slots[i % MUNTIN_RING_ENTRIES]->submission.cookie;

		if (cookie == last_started ||
		    cookie == queue->ring->completions[i % MUNTIN_RING_ENTRIES].cookie)
			started = i + 1;
	}
	return started;
}

/* The cores have been stopped, and not yet reset. */
static struct muntin_job_result make_verdict(struct sim *sim, const struct sim_job *job,
					     uint32_t status, uint64_t last_started)
{
	struct muntin_job_result verdict = { .status = status };

	if (status == MUNTIN_STATUS_DEVICE_HUNG && job && job->submission.cookie == last_started) {
		verdict.core = register_read(sim->hardware, MUNTIN_REG_HALT_CORE);
		verdict.pc = register_read(sim->hardware, MUNTIN_REG_HALT_PC);
		verdict.tag = register_read(sim->hardware, MUNTIN_REG_HALT_TAG);
	}
	return verdict;
}

/* Ends the guilty queue's oldest job with `status`. Those that never started go on. */
static void recover(struct sim *sim, struct sim_queue *guilty, uint32_t status)
{
	const struct muntin_job_result lost = { .status = MUNTIN_STATUS_RESULT_LOST };
	const struct muntin_job_result gone = { .status = MUNTIN_STATUS_DEVICE_GONE };
	struct muntin_job_result verdict;
	struct sim_queue *queue;
	uint64_t last_started;

	register_write_and_wait(sim->hardware, MUNTIN_REG_CONTROL, 0);
	last_started = register_read(sim->hardware, MUNTIN_REG_LAST_COOKIE);
	verdict = make_verdict(sim, oldest_in_ring(guilty), status, last_started);
	muntin_device_reset(sim->hardware);
	LIST_FOREACH(queue, &sim->queues, link)
	{
		uint32_t started = count_started(queue, last_started);

		if (queue == guilty && oldest_in_ring(queue))
			end_oldest(sim, queue, verdict);
		reap(sim, queue);
		/* A job that may have written its buffers must not run twice. */
		while ((int32_t)(started - queue->completed) > 0)
			end_oldest(sim, queue, lost);
		queue->ring->completed = queue->completed;
	}
	sim->stalled = 0;
	sim->dead = sim_firmware_boot(sim, NULL);
	if (sim->dead)
		muntin_device_reset(sim->hardware);
	LIST_FOREACH(queue, &sim->queues, link)
	{
		while (sim->dead && oldest_in_ring(queue))
			end_oldest(sim, queue, gone);
		queue->ring->completed = queue->completed;
		if (oldest_in_ring(queue))
			register_write(sim->hardware, MUNTIN_REG_DOORBELL, queue->number);
	}
}

/* Runs once a second. Counting, not reading a clock, leaves out time spent under Ctrl-Z. */
static void watch(struct sim *sim)
{
	uint64_t cycles = register_read(sim->hardware, MUNTIN_REG_CYCLES);
	bool running = register_read(sim->hardware, MUNTIN_REG_JOB_COOKIE);

	if (!sim->nr_in_rings || sim->debugged || (running && cycles != sim->last_cycles))
		sim->stalled = 0;
	else
		sim->stalled++;
	sim->last_cycles = cycles;
}

static void serve_rings(struct sim *sim)
{
	struct sim_queue *queue;

	LIST_FOREACH(queue, &sim->queues, link)
	{
		if (!reap(sim, queue))
			recover(sim, queue, MUNTIN_STATUS_RESULT_LOST);
	}
	if (sim->nr_in_rings &&
	    (sim->stalled > HANG_SECONDS ||
	     register_read(sim->hardware, MUNTIN_REG_FW_STATUS) != MUNTIN_FW_READY))
		recover(sim, find_guilty(sim), MUNTIN_STATUS_DEVICE_HUNG);
	LIST_FOREACH(queue, &sim->queues, link)
	feed(sim, queue);
}

void *sim_serve(void *opaque)
{
	struct sim *sim = opaque;
	int64_t tick = 0, deadline;

	pthread_mutex_lock(&sim->lock);
	while (!sim->closing) {
		if (now_ns() >= tick) {
			watch(sim);
			tick = now_ns() + NS_PER_SECOND;
		}
		serve_rings(sim);
		deadline = sim->nr_in_rings ? tick : NO_DEADLINE;
		pthread_mutex_unlock(&sim->lock);
		sim_await_interrupt(sim, deadline);
		pthread_mutex_lock(&sim->lock);
	}
	pthread_mutex_unlock(&sim->lock);
	return NULL;
}

void sim_enqueue(struct sim *sim, struct sim_queue *queue, struct sim_job *job)
{
	pthread_mutex_lock(&sim->lock);
	job->submission.cookie = ++sim->last_cookie;
	STAILQ_INSERT_TAIL(&queue->backlog, job, link);
	/* With no work the service thread sleeps for good, so it must start watching. */
	if (!sim->nr_in_rings)
		sem_post(&sim->interrupts);
	feed(sim, queue);
	pthread_mutex_unlock(&sim->lock);
}

int sim_queue_start(struct accel_queue *owner, struct accel_error *error)
{
	struct sim *sim = owner->device->private;
	struct sim_queue *queue = owner->private;
	unsigned int number = 0;

	pthread_mutex_lock(&sim->lock);
	while (number < MUNTIN_NR_QUEUES && sim->ring_taken[number])
		number++;
	if (number < MUNTIN_NR_QUEUES) {
		queue->number = number;
		queue->ring = (void *)((char *)sim->rings->data + number * MUNTIN_PAGE_SIZE);
		/* The indices carry on, since the firmware may be looking at the idle ring. */
		queue->submitted = queue->completed = queue->ring->submitted;
		queue->ring->priority = owner->priority;
		__atomic_store_n(&queue->ring->cancel, 0, __ATOMIC_RELEASE);
		STAILQ_INIT(&queue->backlog);
		LIST_INSERT_HEAD(&sim->queues, queue, link);
		sim->ring_taken[number] = true;
	}
	pthread_mutex_unlock(&sim->lock);
	if (number == MUNTIN_NR_QUEUES)
		return fail(error, ACCEL_NO_MEMORY, "all %d of the device's queues are in use",
			    MUNTIN_NR_QUEUES);
	return ACCEL_OK;
}

void sim_queue_stop(struct accel_queue *owner)
{
	struct sim *sim = owner->device->private;
	struct sim_queue *queue = owner->private;
	struct sim_job *job;

	pthread_mutex_lock(&sim->lock);
	end_backlog(queue, MUNTIN_STATUS_CANCELED);
	__atomic_store_n(&queue->ring->cancel, 1, __ATOMIC_RELEASE);
	if (oldest_in_ring(queue))
		register_write(sim->hardware, MUNTIN_REG_DOORBELL, queue->number);
	/* The firmware may have taken a job that it has yet to start, so one abort can miss. */
	while ((job = oldest_in_ring(queue))) {
		register_write_and_wait(sim->hardware, MUNTIN_REG_JOB_ABORT,
					job->submission.cookie);
		pthread_mutex_unlock(&sim->lock);
		sim_job_wait(job, now_ns() + ABORT_RETRY_NS);
		pthread_mutex_lock(&sim->lock);
	}
	LIST_REMOVE(queue, link);
	sim->ring_taken[queue->number] = false;
	pthread_mutex_unlock(&sim->lock);
	/* Other queues may have been waiting for the backlog. */
	sem_post(&sim->interrupts);
}
