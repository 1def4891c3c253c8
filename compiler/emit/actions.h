/* SPDX-License-Identifier: MIT */
/*
 * A job's descriptors, in one order that would be right if each finished before the next
 * began. The tasks of an action use the same scratchpad addresses, which is what lets one read
 * from the host be multicast.
 */
#ifndef EMIT_ACTIONS_H
#define EMIT_ACTIONS_H

#include "plan/cost.h"
#include "plan/tiling.h"

/* Weights have a channel to themselves, so that they can be fetched far ahead. */
#define CHANNEL_WEIGHTS 0
#define CHANNEL_ACTIVATIONS 1

/* Where an operand's element zero is. */
struct spot {
	uint8_t space;
	uint8_t channel;
	uint16_t cores; /* whose scratchpads, for a transfer; none means its own */
	bool at_home;
	int64_t address;
};

struct kernel {
	struct ir_node nest; /* also of a transfer */
	struct spot spots[MUNTIN_MAX_OPERANDS];
	int64_t workspace, workspace_size;
};

/* An action's accesses are summed up in slots: one for each operand, and these. */
enum {
	SLOT_WORKSPACE = MUNTIN_MAX_OPERANDS,
	SLOT_SCALARS,
	MAX_ACCESSES
};

struct access {
	struct ir_span bytes;
	uint8_t space;
	uint8_t channel;
	uint16_t cores; /* whose scratchpads */
	bool write;
	bool at_home; /* where the shares of a stage may interleave, but never share a byte */
	bool late; /* only a matmul's program makes it, after the products */
	bool factor; /* only the products do */
	bool seldom; /* it keeps its order, but nothing is expected to wait for it */
	bool remote; /* some other core's scratchpad is among them */
};

static inline bool accesses_conflict(const struct access *a, const struct access *b)
{
	return a->space == b->space && (a->write || b->write) &&
	       ir_spans_meet(a->bytes, b->bytes) &&
	       (a->space != MUNTIN_SPACE_SCRATCHPAD || (a->cores & b->cores));
}

struct task {
	struct task *next;
	int core;
	int stage;
	struct muntin_cmd *descriptor;
	size_t size; /* in bytes; a loop is many descriptors */
	struct access *accesses;
	int nr_accesses;

	/* Set by sync.c. */
	struct wait *waits; /* before it */
	uint16_t signals[MUNTIN_NR_CHANNELS]; /* the cores to tell after it */
	uint32_t *counts[MUNTIN_NR_CHANNELS]; /* by core: what that makes its semaphore */
};

struct wait {
	struct wait *next;
	const struct task *task;
	int channel;
};

enum action_kind {
	ACTION_TRANSFER,
	ACTION_KERNEL, /* on operands in the scratchpad */
	ACTION_OPAQUE, /* keeps the processor for a known time: a kernel that streams, or a loop */
};

/* The costs are those of its busiest core. */
struct action {
	struct action *next;
	struct task *first, *last;
	enum action_kind kind;
	unsigned int layer;
	int stage;
	int64_t band;
	bool halves_ring; /* odd and even bands' weights may then pass each other */
	bool is_fence; /* no other action may pass it */

	/* Or NULL. Its tasks then stand for what steered.c makes of this, once they are ordered. */
	const struct kernel *steered;

	/* What all its tasks touch, by operand; a slot that none uses has no cores. */
	struct access reach[MAX_ACCESSES];

	struct work work;
	bool is_brief; /* it streams, and its result is so small that latency is most of its time */
	bool interleaves; /* its engines take turns, so it holds both */
	uint64_t shape; /* equal for kernels that the firmware can replay from each other */

	int channel;
	double issue; /* the processor's time */
	double cycles; /* of on-chip DMA, or of an opaque action */
	double lines; /* on the bus, for all cores */
	double core_issue, core_cycles; /* of the last task's core so far */
};

struct actions {
	struct plan *plan;
	const struct job *job;
	struct action *first, *last;
	int stage;
	int64_t band;

	unsigned int time; /* counts actions */
	unsigned int last_used[NR_PLOTS];
};

struct spot host_spot(const struct actions *actions, const struct ir_buffer *buffer, int channel);
struct spot chip_spot(int64_t address, int channel);

/* Where element zero of a resident would be, if a core's range reached back to it. */
struct spot home_spot(const struct resident *resident, int core, int channel);

/* Lends the part of `ring` outside `held` that has been idle longest, until the next call. */
int64_t ring_allocate(struct actions *actions, int64_t size, struct range ring, struct range held);

struct muntin_cmd *actions_encode(struct ir_graph *graph, const struct kernel *kernel);

struct action *action_create(struct actions *actions, enum action_kind kind,
			     const struct ir_node *node);

/* An action's tasks must come core by core. */
void action_add(struct actions *actions, struct action *action, int core,
		const struct kernel *kernel);
void action_add_task(struct action *action, struct task *task);

/* Notes that the last task also reads a scalar from host memory. */
void action_read_scalar(struct actions *actions, struct action *action,
			const struct ir_buffer *scalar);

/* Puts an action last, unless it has no task. */
void actions_append(struct actions *actions, struct action *action);

/* Each adds a stage's actions. */
void bands_emit(struct actions *actions, const struct stage *stage);
void streaming_emit(struct actions *actions, const struct stage *stage);
void call_emit(struct actions *actions, const struct stage *stage);

struct muntin_cmd *call_encode(struct ir_graph *graph, const struct kernel *kernel);

/* Reorders the actions, and adds `times` their cycles to the layers' estimates. Returns the cycles. */
double actions_schedule(struct actions *actions, double times);

/* Finds what must wait for what, and fills in the tasks' waits and signals. */
void actions_synchronize(struct actions *actions);

#define for_each_task(task, actions)                                                      \
	for (struct action *action_ = (actions)->first; action_; action_ = action_->next) \
		for (struct task * (task) = action_->first; (task); (task) = (task)->next)

#endif
