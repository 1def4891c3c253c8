/* SPDX-License-Identifier: MIT */
/*
 * A job's descriptors, in one order that would be right if each finished before the next
 * began. A step is what all cores do at one point of it. They use the same scratchpad
 * addresses, which is what lets one read from the host be multicast.
 */
#ifndef PLAN_STEPS_H
#define PLAN_STEPS_H

#include "plan.h"

/* Weights have a channel to themselves, so that they can be fetched far ahead. */
#define CHANNEL_WEIGHTS 0
#define CHANNEL_ACTIVATIONS 1

#define SCRATCHPAD_START ((int64_t)MUNTIN_CMD_RESERVED_BYTES)

/* Where an operand's element zero is. */
struct spot {
	uint8_t space;
	uint8_t channel;
	uint16_t cores; /* of a multicast */
	int64_t address;
};

struct kernel {
	struct ir_node nest; /* also of a transfer */
	struct spot spots[MUNTIN_MAX_OPERANDS];
	int64_t workspace, workspace_size;
};

struct access {
	struct ir_span bytes;
	uint8_t space;
	uint8_t channel;
	uint16_t cores; /* whose scratchpads */
	bool write;
};

struct task {
	struct task *next;
	int core;
	int stage;
	const struct muntin_cmd *descriptor;
	struct access *accesses;
	int nr_accesses;

	/* Set by sync.c. */
	struct wait *waits; /* before it */
	uint16_t signals[MUNTIN_NR_CHANNELS]; /* the cores to tell after it */
	uint32_t *counts[MUNTIN_NR_CHANNELS]; /* by core: what that makes its semaphore */
};

static inline bool is_multicast(const struct task *task, const struct access *access)
{
	return access->cores != 1U << task->core;
}

static inline bool accesses_conflict(const struct access *a, const struct access *b)
{
	return a->space == b->space && (a->write || b->write) &&
	       ir_spans_meet(a->bytes, b->bytes) &&
	       (a->space != MUNTIN_SPACE_SCRATCHPAD || (a->cores & b->cores));
}

struct wait {
	struct wait *next;
	const struct task *task;
	int channel;
};

struct step {
	struct step *prev, *next;
	struct task *first, *last;
	bool computes;
	bool loads[MUNTIN_NR_CHANNELS]; /* a channel's loads keep their order */
};

/* More operations than this ahead could fill the weights' queue and stop the processor. */
#define MAX_PREFETCHES (MUNTIN_QUEUE_DEPTH - 2)

/* The scratchpad is lent to weights in so many equal plots. */
#define NR_PLOTS 512

struct steps {
	struct plan *plan;
	struct step head; /* of a circular list */
	int stage;
	bool prefetching; /* some stage has weights to fetch early, so leave them room */

	/* Weights go above the stage's own blocks, wherever has been idle longest: in effect a ring. */
	int64_t ring_start;
	unsigned int time; /* counts tasks */
	unsigned int last_used[NR_PLOTS];

	struct step
		*requested[MAX_PREFETCHES]; /* the last step when each recent load was asked for */
	unsigned int nr_requests;
};

void steps_init(struct steps *steps, struct plan *plan);
void steps_begin_stage(struct steps *steps, int64_t ring_start);

struct spot host_spot(const struct steps *steps, const struct ir_buffer *buffer, int channel);
struct spot chip_spot(int64_t address, int channel);

/* The room is the caller's until the next call. ring_room() is what a size takes of the ring. */
int64_t ring_allocate(struct steps *steps, int64_t size);
int64_t ring_room(const struct machine *machine, int64_t size);

struct step *step_create(struct steps *steps);
void step_add(struct steps *steps, struct step *step, int core, const struct kernel *kernel);

/* Puts a step last. */
void steps_append(struct steps *steps, struct step *step);

/*
 * Puts a step of transfers into the scratchpad as early as their source is ready and their
 * room is free, but past at most `lead` steps that compute.
 */
#define ANY_LEAD INT32_MAX
void steps_prefetch(struct steps *steps, struct step *step, int channel, int lead);

/* Finds what must wait for what, and fills in the tasks' waits and signals. */
void steps_synchronize(struct steps *steps);

#define for_each_task(task, steps)                                             \
	for (struct step *step_ = (steps)->head.next; step_ != &(steps)->head; \
	     step_ = step_->next)                                              \
		for (struct task * (task) = step_->first; (task); (task) = (task)->next)

#endif
