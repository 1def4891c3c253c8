/* SPDX-License-Identifier: MIT */
/*
 * Times the driver in the guest, and prints the medians as one JSON object:
 *
 *	job_seconds		an empty job, from before the submit until the waiter is back
 *	round_trip_seconds	its peer: a register write until the interrupt has woken the
 *				writer, timed inside the kernel
 *	buffer_seconds		creating and mapping 120 MB, and writing to every page
 *	memory_seconds		its peer: the same for anonymous shared memory
 *
 * Each figure and its peer are sampled in turns, so that noise falls on both.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "support/machine.h"
#include "support/program.h"

#define NR_TURNS 40
#define SAMPLES_A_TURN 25
#define NR_BUFFER_SAMPLES 3
#define BUFFER_SIZE 120000000

static int compare(const void *left, const void *right)
{
	int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

	return (a > b) - (a < b);
}

static double median_seconds(int64_t *samples, size_t count)
{
	size_t middle = count / 2;

	qsort(samples, count, sizeof(*samples), compare);
	return (double)samples[middle] * 1e-9;
}

static int64_t time_job(struct client *client, struct muntin_job desc, uint32_t syncobj)
{
	int64_t elapsed = -now_ns();
	struct job job = submit_with(client, desc, (struct options){ .syncobj = syncobj });

	syncobj_wait(client, syncobj, 0);
	elapsed += now_ns();
	assert_ends(job, OK);
	return elapsed;
}

static int64_t time_round_trip(void)
{
	int64_t elapsed =
		(int64_t)number_after(read_text(DEBUGFS "irq_test", device_address(0)), "");

	assert_true(elapsed > 0);
	return elapsed;
}

static void touch(volatile char *memory)
{
	for (size_t offset = 0; offset < BUFFER_SIZE; offset += PAGE)
		memory[offset] = 1;
}

static int64_t time_buffer(struct client *client)
{
	int64_t elapsed = -now_ns();
	struct buffer buffer = buffer_create(client, BUFFER_SIZE, 0);

	touch((char *)buffer.words);
	elapsed += now_ns();
	buffer_destroy(client, &buffer);
	return elapsed;
}

static int64_t time_memory(void)
{
	int64_t elapsed = -now_ns();
	void *memory =
		mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(memory, MAP_FAILED);
	touch(memory);
	elapsed += now_ns();
	munmap(memory, BUFFER_SIZE);
	return elapsed;
}

int main(void)
{
	static int64_t jobs[NR_TURNS * SAMPLES_A_TURN], round_trips[COUNT(jobs)];
	int64_t buffers[NR_BUFFER_SAMPLES], memories[COUNT(buffers)];
	struct client *client;
	struct muntin_job empty;
	uint32_t syncobj;

	setenv("CMOCKA_TEST_ABORT", "1", 1);
	client = client_open(0);
	empty = empty_job(client);
	syncobj = syncobj_create(client);

	for (size_t first = 0; first < COUNT(jobs); first += SAMPLES_A_TURN) {
		for (size_t i = first; i < first + SAMPLES_A_TURN; i++)
			jobs[i] = time_job(client, empty, syncobj);
		for (size_t i = first; i < first + SAMPLES_A_TURN; i++)
			round_trips[i] = time_round_trip();
	}
	for (size_t i = 0; i < COUNT(buffers); i++) {
		buffers[i] = time_buffer(client);
		memories[i] = time_memory();
	}

	printf("{\"job_seconds\": %.6f, \"round_trip_seconds\": %.6f, "
	       "\"buffer_seconds\": %.3f, \"memory_seconds\": %.3f}\n",
	       median_seconds(jobs, COUNT(jobs)), median_seconds(round_trips, COUNT(round_trips)),
	       median_seconds(buffers, COUNT(buffers)), median_seconds(memories, COUNT(memories)));
	return 0;
}
