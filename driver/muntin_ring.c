// SPDX-License-Identifier: GPL-2.0-only
/*
 * Puts jobs in the rings and takes the answers out.
 *
 * The driver keeps its own copy of every index and job. Of the shared page it
 * reads only the firmware's index, which must lie among the published jobs, and
 * answers, which must carry the job's cookie. So a ring can be rebuilt after a
 * reset, with the jobs that never started.
 */
#include <drm/drm_drv.h>
#include <drm/drm_managed.h>

#include "muntin_client.h"
#include "muntin_device.h"
#include "muntin_queue.h"
#include "muntin_sched.h"
#include "muntin_trace.h"
#include "muntin_vm.h"

static_assert(sizeof(struct muntin_ring) <= MUNTIN_PAGE_SIZE);

static struct muntin_host_ring *muntin_ring_create(struct muntin_device *mdev, u32 number)
{
	u64 address = MUNTIN_FIRMWARE_RINGS_ADDRESS + number * MUNTIN_PAGE_SIZE;
	struct muntin_host_ring *ring;

	ring = drmm_kzalloc(&mdev->drm, sizeof(*ring), GFP_KERNEL);
	if (!ring)
		return NULL;

	ring->number = number;
	ring->shared = muntin_firmware_share(mdev, address, sizeof(*ring->shared), true);
	if (!ring->shared) {
		drmm_kfree(&mdev->drm, ring);
		return NULL;
	}
	return ring;
}

static int muntin_ring_acquire_locked(struct muntin_device *mdev, struct muntin_queue *queue)
{
	struct muntin_host_ring *ring;
	u32 number;

	/* A ring that is seen to be free stays so, since only this function takes one. */
	for (number = 0; number < MUNTIN_NR_QUEUES; number++)
		if (!mdev->rings[number] || !READ_ONCE(mdev->rings[number]->queue))
			break;
	if (number == MUNTIN_NR_QUEUES)
		return -ENOSPC;

	ring = mdev->rings[number] ?: muntin_ring_create(mdev, number);
	if (!ring)
		return -ENOMEM;

	spin_lock_irq(&mdev->lock);
	mdev->rings[number] = ring;
	ring->queue = queue;
	queue->ring = ring;
	muntin_ring_update(mdev, ring);
	spin_unlock_irq(&mdev->lock);
	return 0;
}

int muntin_ring_acquire(struct muntin_queue *queue)
{
	struct muntin_device *mdev = queue->mdev;
	int idx, ret;

	if (READ_ONCE(mdev->state) == MUNTIN_STATE_GONE || !drm_dev_enter(&mdev->drm, &idx))
		return -ENODEV;

	mutex_lock(&mdev->ring_lock);
	ret = muntin_ring_acquire_locked(mdev, queue);
	mutex_unlock(&mdev->ring_lock);
	drm_dev_exit(idx);
	return ret;
}

/* Tells the firmware the owner's priority, and whether to start its jobs. */
void muntin_ring_update(struct muntin_device *mdev, struct muntin_host_ring *ring)
{
	/* The next restart catches up. */
	if (!muntin_device_is_live(mdev))
		return;

	WRITE_ONCE(ring->shared->priority, ring->queue->priority);
	WRITE_ONCE(ring->shared->cancel,
		   mdev->state == MUNTIN_STATE_DRAINING || muntin_queue_cancelled(ring->queue));
	if (ring->published != ring->completed)
		muntin_write(mdev, MUNTIN_REG_DOORBELL, ring->number);
}

/* Aborts the running job if its queue no longer wants it. */
void muntin_ring_abort_cancelled(struct muntin_device *mdev)
{
	struct muntin_host_ring *ring;
	bool cancelled;
	u64 cookie;

	guard(mutex)(&mdev->run_lock);
	if (!mdev->firmware.cores_running)
		return;

	/* If the ring changes hands after this, the job has ended and the abort does nothing. */
	cookie = muntin_read(mdev, MUNTIN_REG_JOB_COOKIE);
	spin_lock_irq(&mdev->lock);
	ring = mdev->rings[cookie % MUNTIN_NR_QUEUES];
	cancelled = cookie && ring && ring->queue && muntin_queue_cancelled(ring->queue);
	spin_unlock_irq(&mdev->lock);

	if (cancelled)
		muntin_write(mdev, MUNTIN_REG_JOB_ABORT, cookie);
}

/* The caller rings the doorbell. */
static void muntin_ring_publish(struct muntin_device *mdev, struct muntin_host_ring *ring)
{
	for (; ring->published != ring->pushed; ring->published++) {
		u32 slot = ring->published % MUNTIN_RING_ENTRIES;
		struct muntin_sched_job *job = ring->jobs[slot];

		ring->shared->submissions[slot] = (struct muntin_submission){
			.job = job->desc,
			.context = job->queue->client->vm->mmu.context,
			.cookie = job->cookie,
		};
		job->published = ktime_get();
		trace_muntin_job_publish(job);
	}

	/* The entries go before the index. */
	dma_wmb();
	WRITE_ONCE(ring->shared->submitted, ring->published);
	muntin_reset_arm_watchdog(mdev);
}

/* There is room, because the scheduler has one credit for each slot. */
void muntin_ring_push(struct muntin_sched_job *job)
{
	struct muntin_host_ring *ring = job->queue->ring;
	struct muntin_device *mdev = job->queue->mdev;

	spin_lock_irq(&mdev->lock);
	job->cookie = ++mdev->nr_pushed * MUNTIN_NR_QUEUES + ring->number;
	ring->jobs[ring->pushed++ % MUNTIN_RING_ENTRIES] = job;
	__set_bit(ring->number, mdev->busy_rings);

	if (mdev->state == MUNTIN_STATE_RUNNING)
		muntin_ring_publish(mdev, ring);
	else if (mdev->state == MUNTIN_STATE_GONE)
		muntin_ring_fail_all(mdev, MUNTIN_STATUS_DEVICE_GONE);
	spin_unlock_irq(&mdev->lock);

	/* The answer may come before this write returns, and its interrupt needs the lock. */
	guard(mutex)(&mdev->run_lock);
	if (mdev->firmware.cores_running)
		muntin_write(mdev, MUNTIN_REG_DOORBELL, ring->number);
}

static struct muntin_sched_job *muntin_ring_oldest(struct muntin_host_ring *ring)
{
	return ring->jobs[ring->completed % MUNTIN_RING_ENTRIES];
}

/* Ends the oldest job. */
static void muntin_ring_retire(struct muntin_device *mdev, struct muntin_host_ring *ring,
			       const struct muntin_job_result *result)
{
	struct muntin_sched_job *job = muntin_ring_oldest(ring);

	if (ring->published == ring->completed)
		ring->published++;
	if (++ring->completed == ring->pushed)
		__clear_bit(ring->number, mdev->busy_rings);
	mdev->nr_retired++;
	muntin_sched_finish_job(job, result);
}

/* Returns false unless the firmware has given the oldest job an answer that makes sense. */
static bool muntin_ring_read_answer(struct muntin_host_ring *ring, struct muntin_job_result *result)
{
	struct muntin_completion *answer =
		&ring->shared->completions[ring->completed % MUNTIN_RING_ENTRIES];

	if (READ_ONCE(answer->cookie) != muntin_ring_oldest(ring)->cookie)
		return false;

	/* The index and the cookie are written after the result. */
	dma_rmb();
	*result = answer->result;
	return result->status < MUNTIN_STATUS_DEVICE_HUNG;
}

/* How many jobs the firmware's index says are answered, or -EIO if it is nonsense. */
static int muntin_ring_nr_answers(struct muntin_host_ring *ring)
{
	u32 count = READ_ONCE(ring->shared->completed) - ring->completed;

	/* The entries are written before the index. */
	dma_rmb();
	return count <= ring->published - ring->completed ? count : -EIO;
}

/* Returns false if the ring is corrupt. */
static bool muntin_ring_harvest(struct muntin_device *mdev, struct muntin_host_ring *ring)
{
	int count = muntin_ring_nr_answers(ring);
	struct muntin_job_result result;

	for (; count > 0; count--) {
		if (!muntin_ring_read_answer(ring, &result))
			return false;

		/* Held back by muntin_ring_hold_all(), like all after it. */
		if (result.status == MUNTIN_STATUS_CANCELED && mdev->state != MUNTIN_STATE_RUNNING)
			return true;

		/* A stale context must not be left where confused firmware could run it. */
		memset(&ring->shared->submissions[ring->completed % MUNTIN_RING_ENTRIES], 0,
		       sizeof(struct muntin_submission));
		if (result.status)
			muntin_coredump_job_fault(muntin_ring_oldest(ring), &result);
		muntin_ring_retire(mdev, ring, &result);
	}
	return !count;
}

void muntin_ring_harvest_all(struct muntin_device *mdev)
{
	unsigned int number;

	lockdep_assert_held(&mdev->lock);

	if (!muntin_device_is_live(mdev))
		return;

	for_each_set_bit(number, mdev->busy_rings, MUNTIN_NR_QUEUES)
		if (!muntin_ring_harvest(mdev, mdev->rings[number]))
			muntin_reset_request(mdev, MUNTIN_DUMP_BAD_RING);
}

/* Makes the firmware hand back every job that it has not started. */
void muntin_ring_hold_all(struct muntin_device *mdev)
{
	unsigned int number;

	for_each_set_bit(number, mdev->busy_rings, MUNTIN_NR_QUEUES)
		muntin_ring_update(mdev, mdev->rings[number]);
}

/* Nothing more is to be expected of a ring whose index is nonsense. */
bool muntin_ring_all_answered(struct muntin_device *mdev)
{
	unsigned int number;

	for_each_set_bit(number, mdev->busy_rings, MUNTIN_NR_QUEUES) {
		struct muntin_host_ring *ring = mdev->rings[number];
		int count = muntin_ring_nr_answers(ring);

		if (count >= 0 && count != ring->published - ring->completed)
			return false;
	}
	return true;
}

static void muntin_ring_salvage(struct muntin_device *mdev, struct muntin_host_ring *ring,
				u64 last_cookie, const struct muntin_job_result *verdict)
{
	int claimed = muntin_ring_nr_answers(ring);

	for (; ring->completed != ring->published; claimed--) {
		struct muntin_sched_job *job = muntin_ring_oldest(ring);
		struct muntin_job_result result;

		if (muntin_ring_read_answer(ring, &result)) {
			if (result.status == MUNTIN_STATUS_CANCELED)
				return;
		} else if (job->cookie == last_cookie) {
			result = *verdict;
		} else if (claimed > 0) {
			result = (struct muntin_job_result){ .status = MUNTIN_STATUS_RESULT_LOST };
		} else {
			return;
		}

		if (result.status == MUNTIN_STATUS_DEVICE_HUNG)
			job->queue->banned = result.status;
		if (result.status >= MUNTIN_STATUS_DEVICE_HUNG)
			muntin_coredump_blame(job, &result);
		muntin_ring_retire(mdev, ring, &result);
	}
}

/*
 * With the cores stopped, ends every job that started, since running one twice
 * could change its result. The last to start gets @verdict if it has no answer.
 */
void muntin_ring_salvage_all(struct muntin_device *mdev, u64 last_cookie,
			     const struct muntin_job_result *verdict)
{
	unsigned int number;

	for_each_set_bit(number, mdev->busy_rings, MUNTIN_NR_QUEUES)
		muntin_ring_salvage(mdev, mdev->rings[number], last_cookie, verdict);
}

/* The cores must be stopped. This touches no shared page, so it works after unbind. */
void muntin_ring_fail_all(struct muntin_device *mdev, enum muntin_status status)
{
	const struct muntin_job_result result = { .status = status };
	unsigned int number;

	for_each_set_bit(number, mdev->busy_rings, MUNTIN_NR_QUEUES)
		while (test_bit(number, mdev->busy_rings))
			muntin_ring_retire(mdev, mdev->rings[number], &result);
}

/* With the cores stopped, takes back every job and forgets what the firmware wrote. */
void muntin_ring_empty_all(struct muntin_device *mdev)
{
	unsigned int number;

	for (number = 0; number < MUNTIN_NR_QUEUES && mdev->rings[number]; number++) {
		struct muntin_host_ring *ring = mdev->rings[number];

		memset(ring->shared, 0, sizeof(*ring->shared));
		ring->published = ring->completed;
		ring->shared->submitted = ring->completed;
		ring->shared->completed = ring->completed;
	}
}

/* Gives freshly booted firmware the jobs that are left. */
void muntin_ring_restart_all(struct muntin_device *mdev)
{
	unsigned int number;

	for (number = 0; number < MUNTIN_NR_QUEUES && mdev->rings[number]; number++) {
		struct muntin_host_ring *ring = mdev->rings[number];

		if (!ring->queue)
			continue;

		muntin_ring_update(mdev, ring);
		if (test_bit(number, mdev->busy_rings)) {
			muntin_ring_publish(mdev, ring);
			muntin_write(mdev, MUNTIN_REG_DOORBELL, number);
		}
	}
}
