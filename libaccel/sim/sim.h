/* SPDX-License-Identifier: MIT */
/* The "sim" back end: the device model in this process, with the driver's part done here. */
#ifndef SIM_H
#define SIM_H

#include <semaphore.h>

#include "muntin_fw.h"
#include "registers.h"
#include "space.h"

/* Seconds without progress after which the firmware is taken for hung, as in the driver. */
#define HANG_SECONDS 5

struct sim_job {
	STAILQ_ENTRY(sim_job) link;
	struct muntin_submission submission;
	struct muntin_job_result result;
	atomic_uint ended; /* a futex; set after the result */
	uint32_t nr_waits;
	struct accel_fence *waits[]; /* with a reference each, until the job is collected */
};

struct sim_queue {
	LIST_ENTRY(sim_queue) link;
	struct muntin_ring *ring;
	unsigned int number; /* of the ring and its doorbell */
	uint32_t submitted; /* the host's own copies of the ring's indices */
	uint32_t completed;
	struct sim_job *slots[MUNTIN_RING_ENTRIES];
	STAILQ_HEAD(, sim_job) backlog; /* not in the ring yet */
};

struct sim {
	struct muntin_device *hardware;
	bool debugged; /* gdb may hold the cores for any time */
	sem_t interrupts; /* posted by the device */
	_Atomic uint64_t nr_interrupts;

	struct muntin_fw_header firmware;
	const void *image;
	void *own_image; /* the same, if it was read from a file */

	struct space client;
	struct space management; /* holds the three below */
	struct mapping *boot;
	struct mapping *log;
	struct mapping *rings;

	pthread_t service;
	bool serving;

	pthread_mutex_t lock; /* guards the rest, and every struct sim_queue */
	LIST_HEAD(, sim_queue) queues; /* those that are started */
	bool ring_taken[MUNTIN_NR_QUEUES];
	unsigned int nr_in_rings; /* jobs */
	uint64_t last_cookie;
	bool closing;
	bool dead; /* the firmware did not boot again after a hang */
	unsigned int stalled; /* seconds with work pending and no progress */
	uint64_t last_cycles;
};

/* firmware.c. A NULL path is the built-in image. */
int sim_firmware_load(struct sim *sim, const char *path, struct accel_error *error);
int sim_firmware_boot(struct sim *sim, struct accel_error *error);
char *sim_firmware_log(struct sim *sim, struct accel_error *error);

/* rings.c */
void *sim_serve(void *opaque);
int sim_queue_start(struct accel_queue *owner, struct accel_error *error);
void sim_queue_stop(struct accel_queue *owner);
void sim_enqueue(struct sim *sim, struct sim_queue *queue, struct sim_job *job);
int sim_job_wait(struct sim_job *job, int64_t deadline);

/* Sleeps until the device interrupts, or until the deadline. */
static inline void sim_await_interrupt(struct sim *sim, int64_t deadline)
{
	struct timespec until = timespec_of(deadline);

	sem_clockwait(&sim->interrupts, CLOCK_MONOTONIC, &until);
}

#endif
