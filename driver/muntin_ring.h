/* SPDX-License-Identifier: GPL-2.0-only */
/* The driver's end of the rings. */
#ifndef MUNTIN_RING_H
#define MUNTIN_RING_H

#include "muntin_fw.h"

struct muntin_device;
struct muntin_queue;
struct muntin_sched_job;

/* All under muntin_device.lock. The indices run freely, and completed <= published <= pushed. */
struct muntin_host_ring {
	struct muntin_ring *shared; /* the firmware may write any of it */
	u32 number;
	struct muntin_queue *queue; /* NULL when the ring is free */
	u32 pushed; /* by the scheduler */
	u32 published; /* to the firmware */
	u32 completed;
	struct muntin_sched_job *jobs[MUNTIN_RING_ENTRIES];
};

int muntin_ring_acquire(struct muntin_queue *queue);
void muntin_ring_push(struct muntin_sched_job *job);
void muntin_ring_abort_cancelled(struct muntin_device *mdev);

/* The rest need muntin_device.lock. */
void muntin_ring_update(struct muntin_device *mdev, struct muntin_host_ring *ring);
void muntin_ring_harvest_all(struct muntin_device *mdev);
void muntin_ring_hold_all(struct muntin_device *mdev);
bool muntin_ring_all_answered(struct muntin_device *mdev);
void muntin_ring_salvage_all(struct muntin_device *mdev, u64 last_cookie,
			     const struct muntin_job_result *verdict);
void muntin_ring_fail_all(struct muntin_device *mdev, enum muntin_status status);
void muntin_ring_empty_all(struct muntin_device *mdev);
void muntin_ring_restart_all(struct muntin_device *mdev);

#endif
