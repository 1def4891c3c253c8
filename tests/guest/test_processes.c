/* SPDX-License-Identifier: MIT */
/* Clients that die, fork, or race with themselves. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "suite.h"

static _Noreturn void report_and_wait_to_die(volatile uint64_t *ready)
{
	*ready = 1;
	for (;;)
		pause();
}

/* Starts a process with an endless job, and a job behind it whose fence goes to `syncobj`. */
static pid_t start_producer(struct client *client, uint32_t syncobj)
{
	volatile uint64_t *ready = shared_words();
	int fd = syncobj_export(client, syncobj);
	pid_t child = child_fork();

	if (!child) {
		struct client *own = client_open(0);
		struct options options = { .after = blocker_start(own).syncobj,
					   .syncobj = syncobj_import(own, fd) };

		submit_with(own, empty_job(own), options);
		report_and_wait_to_die(ready);
	}
	close(fd);
	wait_until(*ready);
	return child;
}

static void test_killed_in_mid_job(void **state)
{
	struct client *client = *state;
	uint64_t resets = device_figure(0, "resets:");
	pid_t child = start_producer(client, syncobj_create(client));
	struct job job = submit(client, increment_job(client, 0));

	child_kill(child);
	assert_ends(job, OK);
	assert_int_equal(client->data.words[0], 1);
	assert_int_equal(device_figure(0, "resets:"), resets);
}

/* A hung job ignores the abort, so it is still on the device when its owner is dead. */
static void test_memory_outlives_the_job(void **state)
{
	volatile uint64_t *ready = shared_words();
	pid_t child;

	set_hang_timeout(0);
	device_inject(0, "hang:tag=2");
	child = child_fork();
	if (!child) {
		blocker_start(client_open(0));
		report_and_wait_to_die(ready);
	}
	wait_until(*ready);
	child_kill(child);
	sleep_ms(SHORT_HANG_MS);
	assert_int_equal(device_figure(0, "address-spaces:"), 2);

	set_hang_timeout(SHORT_HANG_MS);
	assert_works(*state);
	wait_until(device_figure(0, "address-spaces:") == 1);
}

static void test_producer_of_a_fence_chain_dies(void **state)
{
	struct client *client = *state;
	uint32_t produced = syncobj_create(client);
	pid_t producer = start_producer(client, produced);
	struct options first = { .after = produced };
	struct options second = {
		.after = submit_with(client, increment_job(client, 0), first).syncobj,
		.queue = queue_create(client, MUNTIN_PRIORITY_NORMAL)
	};
	struct job last = submit_with(client, increment_job(client, 0), second);

	child_kill(producer);
	assert_int_equal(fence_finish(fence_export(client, produced)), -ECANCELED);
	assert_ends(last, OK);
	assert_int_equal(client->data.words[0], 2);
}

static void test_forked_child_is_killed(void **state)
{
	struct client *client = *state;
	struct job blocker = blocker_start(client);
	struct muntin_job increment = increment_job(client, 0);
	volatile uint64_t *ready = shared_words();
	pid_t child = child_fork();

	if (!child) {
		for (int i = 0; i < 2 * MUNTIN_RING_ENTRIES; i++)
			submit(client, increment);
		report_and_wait_to_die(ready);
	}
	wait_until(*ready);
	child_kill(child);
	blocker_stop(blocker);
	assert_runs(client, increment);
	assert_int_equal(client->data.words[0], 2 * MUNTIN_RING_ENTRIES + 1);
}

#define NR_RACERS 4
#define RACE_STEPS 400

/* The threads share a few handles and queues, and pull them from under each other. */
struct race {
	struct client *client;
	struct muntin_job increment;
	_Atomic uint32_t handles[3], queues[3];
	_Atomic unsigned int seeds, nr_accepted;
};

static void replace_buffer(struct race *race, size_t slot)
{
	struct drm_muntin_bo_create create = { .size = (slot + 1) * PAGE };
	struct drm_gem_close old = {};

	must_ioctl(race->client->fd, DRM_IOCTL_MUNTIN_BO_CREATE, &create);
	old.handle = atomic_exchange(&race->handles[slot], create.handle);
	if (old.handle)
		must_ioctl(race->client->fd, DRM_IOCTL_GEM_CLOSE, &old);
}

static void replace_queue(struct race *race, size_t slot)
{
	uint32_t queue = queue_create(race->client, MUNTIN_PRIORITY_NORMAL);

	queue = atomic_exchange(&race->queues[slot], queue);
	if (queue)
		queue_destroy(race->client, queue);
}

static void touch_buffer(struct race *race, size_t slot)
{
	struct drm_muntin_bo_info info = { .handle = race->handles[slot] };
	int error = try_ioctl(race->client->fd, DRM_IOCTL_MUNTIN_BO_INFO, &info);
	volatile char *memory;

	assert_true(!error || error == -ENOENT);
	memory = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, race->client->fd, (off_t)info.mmap_offset);
	if (memory == MAP_FAILED) {
		assert_true(errno == EINVAL || errno == EACCES);
		return;
	}
	assert_int_equal(*memory, 0);
	munmap((void *)memory, PAGE);
}

static void submit_somewhere(struct race *race, size_t slot)
{
	struct options options = { .queue = race->queues[slot], .buffer = race->handles[slot] };
	struct job job;
	int error = try_submit(race->client, race->increment, options, &job);

	assert_true(!error || error == -ENOENT);
	race->nr_accepted += !error;
}

static void *run_racer(void *argument)
{
	static void (*const moves[])(struct race *, size_t) = {
		replace_buffer, replace_queue, touch_buffer, submit_somewhere, submit_somewhere,
	};
	struct race *race = argument;
	unsigned int seed = ++race->seeds;

	for (int i = 0; i < RACE_STEPS; i++)
		moves[rand_r(&seed) % COUNT(moves)](race, rand_r(&seed) % COUNT(race->handles));
	return NULL;
}

static void test_threads_race(void **state)
{
	struct race race = { .client = *state, .increment = increment_job(*state, 0) };
	uint64_t ended = device_figure(0, "jobs-ended:");
	pthread_t threads[NR_RACERS];

	for (size_t i = 0; i < NR_RACERS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, run_racer, &race), 0);
	for (size_t i = 0; i < NR_RACERS; i++)
		pthread_join(threads[i], NULL);

	wait_until(device_figure(0, "jobs-ended:") == ended + race.nr_accepted);
	assert_in_range(race.client->data.words[0], 1, race.nr_accepted);
	assert_works(race.client);
}

int run_process_tests(void)
{
	const struct CMUnitTest processes[] = {
		TEST(test_killed_in_mid_job),
		TEST(test_memory_outlives_the_job),
		TEST(test_producer_of_a_fence_chain_dies),
		TEST(test_forked_child_is_killed),
		TEST(test_threads_race),
	};

	return cmocka_run_group_tests(processes, NULL, NULL);
}
