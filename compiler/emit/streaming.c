// SPDX-License-Identifier: MIT
/* The one action of a node that streams: each core's share of it, with a workspace to tile in. */
#include <math.h>

#include "plan/stream.h"
#include "actions.h"

/*
 * The most of its room that it takes. The rest is for the next stages' weights, which matter
 * more where a small result shows that the bus is the job's bound.
 */
#define WORKSPACE_PERCENT 70

/* It takes all, if it lasts so many times as long as the bus needs to fill the room. */
#define LASTING_RATIO 10

/* Enough for a kernel to hold all of its share at once, with room to work in. */
static int64_t ample_workspace(const struct ir_node *node, const struct split *split)
{
	struct ir_node share = *node;
	double bytes = MUNTIN_MIN_WORKSPACE;

	stream_share(&share, split, 0);
	for (int i = 0; i < share.nr_operands; i++)
		bytes += 2.0 * (double)ir_operand_count(&share, i) *
			 muntin_dtype_size(share.operands[i].dtype);
	return (int64_t)fmin(bytes, MUNTIN_MAX_SCRATCHPAD);
}

/* The shares are known only at run time, so any core may touch all of each operand. */
static void add_steered(struct actions *actions, struct action *action, const struct kernel *like,
			const struct ir_node *node)
{
	struct kernel *kernel = ir_alloc(actions->plan->graph, 1, sizeof(*kernel));

	*kernel = *like;
	kernel->nest = *node;
	action->steered = kernel;
	for (int core = 0; core < (int)actions->plan->machine.nr_cores; core++) {
		action_add(actions, action, core, kernel);
		for (const struct ir_dim *dim = node->dims; dim < node->dims + node->nr_dims;
		     dim++) {
			if (ir_is_steered_dim(dim))
				action_read_scalar(actions, action, dim->limit ?: dim->pick);
		}
	}
}

/* The most elements that it writes. A picked dimension has one position. */
static int64_t result_count(const struct ir_node *node)
{
	int64_t count = ir_operand_count(node, 0);

	for (const struct ir_dim *dim = node->dims; dim < node->dims + node->nr_dims; dim++)
		count /= dim->pick && dim->stride[0] ? dim->size : 1;
	return count;
}

void streaming_emit(struct actions *actions, const struct stage *stage)
{
	const struct muntin_machine *machine = &actions->plan->machine;
	const struct ir_node *node = stage->nodes[0];
	struct split split = stream_choose(machine, node);
	struct action *action;
	int64_t room = stage->room.size;
	int64_t ample = ample_workspace(node, &split);
	bool small = ample < room / 3 || result_count(node) <= SMALL_RESULT;
	bool lasting = split.price > LASTING_RATIO * (double)room / machine->bandwidth;
	int64_t percent = small ? 100 - WORKSPACE_PERCENT : lasting ? 100 : WORKSPACE_PERCENT;
	int64_t most = room * percent / 100;
	int64_t size = actions->plan->on_chip ? min64(ample, coarse_workspace(most)) : room;
	struct kernel kernel = {
		.workspace = stage->room.start,
		.workspace_size = round_up(max64(size, MUNTIN_MIN_WORKSPACE), MUNTIN_LINE_SIZE),
	};

	actions->stage++;
	action = action_create(actions, ACTION_OPAQUE, node);
	/*
	 * Reads should not queue behind writes, but they must if the two are of one view. And
	 * for a small node it is worse to queue behind weights.
	 */
	for (int i = 0; i < node->nr_operands; i++) {
		bool written = ir_writes(node, i) || ir_same_view(node, 0, i);

		kernel.spots[i] =
			host_spot(actions, node->operands[i].buffer,
				  written || small ? CHANNEL_ACTIVATIONS : CHANNEL_WEIGHTS);
	}
	if (ir_is_steered(node))
		add_steered(actions, action, &kernel, node);
	for (int core = 0; core < (int)machine->nr_cores && !action->steered; core++) {
		kernel.nest = *node;
		if (stream_share(&kernel.nest, &split, core))
			action_add(actions, action, core, &kernel);
	}
	action->is_brief = ir_is_steered(node) && result_count(node) <= SMALL_RESULT;
	action->cycles = split.price;
	action->lines = split.lines;
	actions_append(actions, action);
}
