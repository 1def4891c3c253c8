/* SPDX-License-Identifier: MIT */
/* Jobs: their order, their fences, and faults that need no reset. */
#include <unistd.h>

#include "suite.h"

static void test_cycles_depend_on_the_job_alone(void **state)
{
	struct client *client = *state, *other = client_open(0);
	struct muntin_job_result first =
		run(client, copy_job(client, word_at(client, 0), word_at(client, 512), PAGE));

	assert_int_equal(first.status, MUNTIN_STATUS_OK);
	assert_true(first.cycles > 1000);
	assert_works(other);
	assert_int_equal(
		run(other, copy_job(other, word_at(other, 0), word_at(other, 512), PAGE)).cycles,
		first.cycles);
}

/* Each passes a word on to the next, round the ring several times. */
static void test_jobs_run_in_order(void **state)
{
	const size_t count = 3 * MUNTIN_RING_ENTRIES + 1;
	struct client *client = *state;
	struct job job;

	client->data.words[0] = 42;
	for (size_t i = 1; i <= count; i++) {
		job = submit(client,
			     copy_job(client, word_at(client, i), word_at(client, i - 1), 8));
		assert_int_equal(job.number, i);
	}
	assert_int_equal(fence_finish(job_fence(job)), 0);
	assert_int_equal(client->data.words[count], 42);
	assert_int_equal(queue_state(client, client->queue).completed, count);
}

static void submit_with_points(struct client *client, uint32_t queue, struct muntin_job desc,
			       uint32_t timeline, uint64_t point)
{
	const struct drm_muntin_sync syncs[] = {
		{ timeline, DRM_MUNTIN_SYNC_SIGNAL, point },
		{ timeline, 0, point - 1 },
	};
	struct drm_muntin_submit args = {
		.queue = queue,
		.job = (uintptr_t)&desc,
		.job_size = sizeof(desc),
		.syncs = { sizeof(syncs[0]), point > 1 ? 2 : 1, (uintptr_t)syncs },
	};

	must_ioctl(client->fd, DRM_IOCTL_MUNTIN_SUBMIT, &args);
}

/* Left to their priorities, the queues would run in another order. */
static void test_timeline_orders_queues(void **state)
{
	const size_t count = 24;
	struct client *client = *state;
	const uint32_t queues[] = { queue_create(client, MUNTIN_PRIORITY_HIGH),
				    queue_create(client, MUNTIN_PRIORITY_LOW), client->queue };
	uint32_t timeline = syncobj_create(client);
	struct job blocker = blocker_start(client);

	client->data.words[0] = 42;
	for (size_t i = 1; i <= count; i++)
		submit_with_points(client, queues[i / 2 % COUNT(queues)],
				   copy_job(client, word_at(client, i), word_at(client, i - 1), 8),
				   timeline, i);
	blocker_stop(blocker);
	syncobj_wait(client, timeline, count);
	assert_int_equal(client->data.words[count], 42);
}

/* Runs a job that fails between two that must not. */
static struct muntin_job_result fail_alone(struct client *client, struct muntin_job desc, int error)
{
	uint64_t resets = device_figure(0, "resets:");
	struct job before = submit(client, increment_job(client, 0));
	struct job guilty = submit(client, desc);
	struct job after = submit(client, increment_job(client, 0));

	assert_ends(before, OK);
	assert_ends(after, OK);
	assert_int_equal(client->data.words[0], 2);
	assert_int_equal(fence_finish(job_fence(guilty)), error);
	assert_int_equal(queue_state(client, client->queue).banned, 0);
	assert_int_equal(device_figure(0, "resets:"), resets);
	return finish(guilty);
}

static void test_deadlock(void **state)
{
	struct program program = program_begin(*state);
	struct muntin_job_result result;

	program.tag = 77;
	emit_wait(&program);
	result = fail_alone(*state, program_end(&program), -EIO);
	assert_int_equal(result.status, MUNTIN_STATUS_DEADLOCK);
	assert_int_equal(result.core, 0);
	assert_int_equal(result.tag, 77);
	assert_int_not_equal(result.pc, 0);
}

static void test_spent_budget(void **state)
{
	struct muntin_job desc = slow_job(*state, 2, 1000);
	struct muntin_job_result result;

	desc.budget = 100000;
	result = fail_alone(*state, desc, -ETIMEDOUT);
	assert_int_equal(result.status, MUNTIN_STATUS_BUDGET);
	assert_int_equal(result.value, desc.budget);
}

static void test_bad_command_buffer(void **state)
{
	struct muntin_job desc = { .commands = word_at(*state, 64) };

	assert_int_equal(fail_alone(*state, desc, -EIO).status, MUNTIN_STATUS_BAD_COMMAND);
}

static void test_unmapped_command_buffer(void **state)
{
	struct muntin_job_result result =
		fail_alone(*state, (struct muntin_job){ .commands = PAGE }, -EIO);

	assert_int_equal(result.status, MUNTIN_STATUS_PAGE_UNMAPPED);
	assert_int_equal(result.value, PAGE);
}

static void test_destroying_a_queue_cancels_its_jobs(void **state)
{
	struct client *client = *state;
	struct job blocker = blocker_start(client);
	struct muntin_job increment = increment_job(client, 0);
	struct job innocent = submit(client, increment_job(client, 1));
	int fences[MUNTIN_RING_ENTRIES + 4];

	for (size_t i = 0; i < COUNT(fences); i++)
		fences[i] = job_fence(
			submit_with(client, increment, (struct options){ .queue = blocker.queue }));
	blocker_stop(blocker);
	for (size_t i = 0; i < COUNT(fences); i++)
		assert_int_equal(fence_finish(fences[i]), -ECANCELED);
	assert_ends(innocent, OK);
	assert_int_equal(client->data.words[0], 0);
	assert_int_equal(client->data.words[1], 1);
}

static void test_destroying_a_waiting_queue_spares_the_running_job(void **state)
{
	struct client *client = *state;
	struct job blocker = blocker_start(client);
	int running = job_fence(blocker);
	int waiting = job_fence(submit(client, increment_job(client, 0)));

	queue_destroy(client, client->queue);
	assert_int_equal(fence_finish(waiting), -ECANCELED);
	assert_false(fence_is_signalled(running));
	close(running);
	blocker_stop(blocker);
	assert_int_equal(client->data.words[0], 0);
}

static void test_fence_outlives_its_client(void **state)
{
	int fence = job_fence(blocker_start(*state));

	client_close(*state);
	wait_until(device_figure(0, "address-spaces:") == 0);
	assert_int_equal(fence_finish(fence), -ECANCELED);
}

int run_job_tests(void)
{
	const struct CMUnitTest jobs[] = {
		TEST(test_cycles_depend_on_the_job_alone),
		TEST(test_jobs_run_in_order),
		TEST(test_timeline_orders_queues),
		TEST(test_deadlock),
		TEST(test_spent_budget),
		TEST(test_bad_command_buffer),
		TEST(test_unmapped_command_buffer),
		TEST(test_destroying_a_queue_cancels_its_jobs),
		TEST(test_destroying_a_waiting_queue_spares_the_running_job),
		TEST(test_fence_outlives_its_client),
	};

	return cmocka_run_group_tests(jobs, NULL, NULL);
}
