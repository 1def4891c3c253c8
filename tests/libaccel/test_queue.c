/* SPDX-License-Identifier: MIT */
/* Buffers, queues and fences, on whichever device there is: sim here, and a node in a guest. */
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

#include "rig.h"

#define NR_THREADS 4
#define JOBS_A_THREAD 100

static struct accel_error error;

static void buffers_are_zeroed_whole_pages(void **state)
{
	for (int round = 0; round < 2; round++) {
		struct accel_buffer *buffer = accel_buffer_create(*state, 5000, 0, &error);
		static const char zeros[8192];

		assert_made(buffer);
		assert_int_equal(accel_buffer_size(buffer), sizeof(zeros));
		assert_memory_equal(accel_buffer_data(buffer), zeros, sizeof(zeros));
		memset(accel_buffer_data(buffer), 0xff, sizeof(zeros));
		accel_buffer_destroy(buffer);
	}
}

static void bad_arguments_are_refused(void **state)
{
	struct muntin_job job = { .commands = 64, .flags = 1ULL << 40 };
	struct accel_submission work = { .size = sizeof(work), .job = &job };
	struct rig rig;

	assert_null(accel_buffer_create(*state, 0, 0, &error));
	assert_error(ACCEL_INVALID, "0 bytes");
	assert_null(accel_buffer_create(*state, UINT64_MAX, 0, NULL));
	assert_null(accel_buffer_create(*state, 1ULL << 46, 0, &error));
	assert_error(ACCEL_NO_MEMORY, "cannot make a buffer");
	assert_null(accel_buffer_create(*state, 1, 1 << 9, &error));
	assert_error(ACCEL_UNSUPPORTED, "flags 0x200");
	assert_null(accel_queue_create(*state, MUNTIN_NR_PRIORITIES, &error));
	assert_error(ACCEL_INVALID, "priority");

	rig_open(&rig, *state);
	assert_null(accel_queue_submit(rig.queue, &work, &error));
	assert_error(ACCEL_INVALID, "size field");
	work.job_size = sizeof(job);
	assert_null(accel_queue_submit(rig.queue, &work, &error));
	assert_error(ACCEL_UNSUPPORTED, "flags");
	job = (struct muntin_job){ .commands = 8 };
	assert_null(accel_queue_submit(rig.queue, &work, &error));
	assert_error(ACCEL_INVALID, "multiple of 64");
	job.commands = 64;
	work.nr_buffers = 1;
	assert_null(accel_queue_submit(rig.queue, &work, &error));
	assert_error(ACCEL_INVALID, "buffer 0");
	rig_close(&rig);
}

/* More jobs than a ring holds, and than the driver keeps results for. */
static void a_long_backlog_runs_in_order_and_keeps_its_results(void **state)
{
	struct accel_fence *first;
	struct rig rig;

	rig_open(&rig, *state);
	first = rig_submit(&rig, JOB_COUNT, NULL);
	for (int i = 1; i < 700; i++)
		accel_fence_destroy(rig_submit(&rig, JOB_COUNT, NULL));
	assert_ok(finish(rig_submit(&rig, JOB_COPY, NULL), &error));
	assert_true(rig.data[2] == 700);
	assert_ok(accel_fence_wait(first, 0, &error));
	assert_true(accel_fence_result(first)->cycles > 1000);
	accel_fence_destroy(first);
	rig_close(&rig);
}

static void a_fault_fails_only_its_job(void **state)
{
	struct accel_fence *fence;
	struct rig rig;

	rig_open(&rig, *state);
	rig.job.segments[0] = 0x7e57dead0000;
	fence = rig_submit(&rig, JOB_COPY, NULL);
	rig.job.segments[0] = accel_buffer_address(rig.buffers[1]);
	assert_ok(finish(rig_submit(&rig, JOB_COUNT, NULL), &error));
	assert_true(rig.data[0] == 1);
	assert_fails(accel_fence_wait(fence, 0, &error), ACCEL_JOB_FAILED,
		     "nothing is mapped at address 0x7e57dead0000 (core 0, pc 0x100");
	assert_int_equal(accel_fence_result(fence)->tag, 5);
	accel_fence_destroy(fence);

	rig.job.segments[0] = accel_buffer_address(rig.buffers[0]);
	assert_fails(finish(rig_submit(&rig, JOB_COPY, NULL), &error), ACCEL_JOB_FAILED,
		     "read-only");
	rig.job = (struct muntin_job){ .segments[0] = accel_buffer_address(rig.buffers[1]),
				       .budget = 50000 };
	assert_fails(finish(rig_submit(&rig, JOB_SPIN, NULL), &error), ACCEL_JOB_FAILED,
		     "budget of 50000 cycles");
	rig_close(&rig);
}

static void a_result_may_be_older_or_newer(void **state)
{
	const struct {
		struct muntin_job_result known;
		uint64_t added;
	} result = { { .status = MUNTIN_STATUS_BUDGET, .value = 9 }, 1 };

	assert_fails(accel_result_explain(&result.known, sizeof(result), &error), ACCEL_JOB_FAILED,
		     "budget of 9 cycles");
	assert_fails(accel_result_explain(&result.known, offsetof(struct muntin_job_result, value),
					  &error),
		     ACCEL_JOB_FAILED, "budget of 0 cycles");
}

static void a_destroyed_buffer_is_out_of_reach(void **state)
{
	struct accel_buffer *buffer;
	struct rig rig;

	rig_open(&rig, *state);
	assert_made(buffer = accel_buffer_create(*state, 1, 0, &error));
	rig.job.segments[0] = accel_buffer_address(buffer);
	assert_ok(finish(rig_submit(&rig, JOB_COPY, NULL), &error));
	accel_buffer_destroy(buffer);
	assert_fails(finish(rig_submit(&rig, JOB_COPY, NULL), &error), ACCEL_JOB_FAILED,
		     "nothing is mapped");
	rig_close(&rig);
}

static void on_alarm(int number)
{
}

static void a_timeout_or_a_signal_ends_a_wait_and_cancelling_ends_the_jobs(void **state)
{
	const struct itimerval often = { { 0, 20000 }, { 0, 20000 } }, never = { 0 };
	struct accel_fence *running, *queued;
	struct rig rig;

	rig_open(&rig, *state);
	running = rig_submit(&rig, JOB_SPIN, NULL);
	queued = rig_submit(&rig, JOB_COUNT, NULL);
	assert_fails(accel_fence_wait(running, 0, &error), ACCEL_TIMEOUT, "not ended");
	assert_fails(accel_fence_wait(running, 5 * MILLISECOND, &error), ACCEL_TIMEOUT,
		     "not ended");
	assert_null(accel_fence_result(running));

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	assert_fails(accel_fence_wait(running, ACCEL_FOREVER, &error), ACCEL_INTERRUPTED, "signal");
	accel_queue_cancel(rig.queue);
	setitimer(ITIMER_REAL, &never, NULL);

	assert_fails(finish(running, &error), ACCEL_CANCELED, "canceled");
	assert_fails(finish(queued, &error), ACCEL_CANCELED, "canceled");
	assert_ok(finish(rig_submit(&rig, JOB_COUNT, NULL), &error));
	assert_true(rig.data[0] == 1);
	rig_close(&rig);
}

static void cancelling_catches_a_job_at_any_moment(void **state)
{
	struct rig rig;

	rig_open(&rig, *state);
	for (int delay = 0; delay < 50; delay++) {
		struct accel_fence *fence = rig_submit(&rig, JOB_SPIN, NULL);

		usleep(10 * delay);
		accel_queue_cancel(rig.queue);
		assert_int_equal(finish(fence, NULL), ACCEL_CANCELED);
	}
	rig_close(&rig);
}

static void a_job_waits_for_a_fence_of_another_queue(void **state)
{
	struct accel_fence *last = NULL, *copy;
	struct rig producer, consumer;

	rig_open(&producer, *state);
	rig_open(&consumer, *state);
	consumer.job = producer.job;
	for (int i = 0; i < 100; i++) {
		accel_fence_destroy(last);
		last = rig_submit(&producer, JOB_COUNT, NULL);
	}
	assert_ok(finish(rig_submit(&consumer, JOB_COPY, last), &error));
	assert_true(producer.data[2] == 100);
	accel_fence_destroy(last);

	/* A fence that fails lets its waiters go too. */
	last = rig_submit(&producer, JOB_SPIN, NULL);
	copy = rig_submit(&consumer, JOB_COPY, last);
	accel_queue_cancel(producer.queue);
	assert_ok(finish(copy, &error));
	accel_fence_destroy(last);
	rig_close(&consumer);
	rig_close(&producer);
}

static void *count_on_shared_queue(void *rig)
{
	for (int i = 0; i < JOBS_A_THREAD; i++)
		if (finish(rig_submit(rig, JOB_COUNT, NULL), NULL))
			return rig;
	return NULL;
}

static void threads_share_a_queue(void **state)
{
	pthread_t threads[NR_THREADS];
	struct rig rig, churn;
	void *failed;

	rig_open(&rig, *state);
	for (int i = 0; i < NR_THREADS; i++)
		assert_false(pthread_create(&threads[i], NULL, count_on_shared_queue, &rig));
	for (int i = 0; i < 50; i++) {
		rig_open(&churn, *state);
		accel_fence_destroy(rig_submit(&churn, JOB_COUNT, NULL));
		rig_close(&churn);
	}
	for (int i = 0; i < NR_THREADS; i++) {
		pthread_join(threads[i], &failed);
		assert_null(failed);
	}
	assert_true(rig.data[0] == NR_THREADS * JOBS_A_THREAD);
	rig_close(&rig);
}

static void objects_are_released_in_any_order(void **state)
{
	struct accel_device *device = accel_device_open("auto", NULL, &error);
	struct accel_fence *done, *running;
	struct rig rig;

	assert_made(device);
	rig_open(&rig, device);
	accel_device_close(device);
	done = rig_submit(&rig, JOB_COUNT, NULL);
	running = rig_submit(&rig, JOB_SPIN, NULL);
	accel_buffer_destroy(rig.buffers[0]);
	accel_buffer_destroy(rig.buffers[1]);
	assert_ok(accel_fence_wait(done, ACCEL_FOREVER, &error));
	accel_queue_destroy(rig.queue);
	assert_int_equal(finish(running, NULL), ACCEL_CANCELED);
	assert_ok(finish(done, &error));
}

static void share_with_another_client(struct rig *producer, int buffer_fd, int fence_fd)
{
	struct accel_device *device = accel_device_open("auto", NULL, &error);
	struct accel_buffer *first, *second;
	struct accel_fence *counted;
	struct rig consumer;

	assert_made(device);
	assert_made(first = accel_buffer_import(device, buffer_fd, &error));
	assert_made(second = accel_buffer_import(device, buffer_fd, &error));
	assert_made(counted = accel_fence_import(device, fence_fd, &error));
	accel_buffer_destroy(first);
	rig_open(&consumer, device);
	consumer.job.segments[0] = accel_buffer_address(second);
	assert_ok(finish(rig_submit(&consumer, JOB_COPY, counted), &error));
	assert_ok(finish(counted, &error));
	assert_true(producer->data[2] == 1 && ((float *)accel_buffer_data(second))[2] == 1);
	accel_buffer_destroy(second);
	rig_close(&consumer);
	accel_device_close(device);
}

static void only_nodes_share_buffers_and_fences(void **state)
{
	struct accel_fence *fence;
	int buffer_fd, fence_fd;
	struct rig rig;

	rig_open(&rig, *state);
	fence = rig_submit(&rig, JOB_COUNT, NULL);
	if (accel_device_info(*state)->driver_version) {
		assert_ok(accel_buffer_export(rig.buffers[1], &buffer_fd, &error));
		assert_ok(accel_fence_export(fence, &fence_fd, &error));
		share_with_another_client(&rig, buffer_fd, fence_fd);
		close(buffer_fd);
		close(fence_fd);
	} else {
		assert_fails(accel_buffer_export(rig.buffers[1], &buffer_fd, &error),
			     ACCEL_UNSUPPORTED, "cannot share");
		assert_fails(accel_fence_export(fence, &fence_fd, &error), ACCEL_UNSUPPORTED,
			     "cannot share");
	}
	accel_fence_destroy(fence);
	rig_close(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(buffers_are_zeroed_whole_pages),
		cmocka_unit_test(bad_arguments_are_refused),
		cmocka_unit_test(a_long_backlog_runs_in_order_and_keeps_its_results),
		cmocka_unit_test(a_fault_fails_only_its_job),
		cmocka_unit_test(a_result_may_be_older_or_newer),
		cmocka_unit_test(a_destroyed_buffer_is_out_of_reach),
		cmocka_unit_test(a_timeout_or_a_signal_ends_a_wait_and_cancelling_ends_the_jobs),
		cmocka_unit_test(cancelling_catches_a_job_at_any_moment),
		cmocka_unit_test(a_job_waits_for_a_fence_of_another_queue),
		cmocka_unit_test(threads_share_a_queue),
		cmocka_unit_test(objects_are_released_in_any_order),
		cmocka_unit_test(only_nodes_share_buffers_and_fences),
	};

	return cmocka_run_group_tests(tests, open_any_device, close_device);
}
