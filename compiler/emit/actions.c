// SPDX-License-Identifier: MIT
/* Encodes descriptors, and notes the memory that each touches and the time that it takes. */
#define XXH_INLINE_ALL
#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "actions.h"

struct spot host_spot(const struct actions *actions, const struct ir_buffer *buffer, int channel)
{
	const struct home *home;

	if (!buffer)
		return (struct spot){ .space = MUNTIN_SPACE_POSITION };
	home = &actions->plan->homes[buffer->id];
	return (struct spot){
		.space = home->space, .channel = channel, .at_home = true, .address = home->offset
	};
}

struct spot chip_spot(int64_t address, int channel)
{
	return (struct spot){ .space = MUNTIN_SPACE_SCRATCHPAD,
			      .channel = channel,
			      .address = address };
}

struct spot home_spot(const struct resident *resident, int core, int channel)
{
	int64_t skipped = resident->bounds[core] * muntin_dtype_size(resident->buffer->dtype);
	struct spot spot = chip_spot(resident->address - skipped, channel);

	spot.at_home = true;
	return spot;
}

int64_t ring_allocate(struct actions *actions, int64_t size, struct range ring, struct range held)
{
	const struct muntin_machine *machine = &actions->plan->machine;
	int64_t plot = plot_size(machine), count = div_up(size, plot), best = -1;
	int64_t start = div_up(ring.start, plot);
	int64_t end = (ring.start + ring.size) / plot;
	unsigned int oldest = UINT32_MAX;

	while (size && start + count <= end) {
		int64_t newest = start;

		if (start * plot < held.start + held.size && held.start < (start + count) * plot) {
			start = div_up(held.start + held.size, plot);
			continue;
		}
		for (int64_t p = start; p < start + count; p++) {
			if (actions->last_used[p] >= actions->last_used[newest])
				newest = p;
		}
		if (actions->last_used[newest] < oldest) {
			oldest = actions->last_used[newest];
			best = start;
		}
		start = newest + 1;
	}
	if (size && best < 0)
		ir_fail(actions->plan->graph, "a piece's tiles do not fit the scratchpad");
	return best * plot;
}

static int64_t position_unit(const struct kernel *kernel, int i)
{
	return kernel->spots[i].space == MUNTIN_SPACE_POSITION ?
		       1 :
		       muntin_dtype_size(kernel->nest.operands[i].dtype);
}

static void encode_tables(struct ir_graph *graph, const struct kernel *kernel, void *tables)
{
	const struct ir_node *nest = &kernel->nest;
	struct muntin_operand *operands = tables;
	struct muntin_dim *dims = (void *)(operands + nest->nr_operands);

	for (int i = 0; i < nest->nr_operands; i++) {
		const struct spot *spot = &kernel->spots[i];

		operands[i] = (struct muntin_operand){
			.offset =
				spot->address + nest->operands[i].offset * position_unit(kernel, i),
			.space = spot->space,
			.dtype = nest->operands[i].dtype,
			.channel = spot->channel,
			.cores = spot->cores,
		};
	}
	for (int d = 0; d < nest->nr_dims; d++) {
		dims[d].size = nest->dims[d].size;
		dims[d].role = nest->dims[d].role;
		for (int i = 0; i < nest->nr_operands; i++) {
			if (__builtin_add_overflow(nest->dims[d].stride[i], 0, &dims[d].stride[i]))
				ir_fail(graph,
					"cannot compile %s: a stride needs more than 32 bits",
					nest->origin.op ?: "a node");
		}
	}
	memcpy(dims + nest->nr_dims, nest->insns, nest->nr_insns * sizeof(nest->insns[0]));
}

struct muntin_cmd *actions_encode(struct ir_graph *graph, const struct kernel *kernel)
{
	const struct ir_node *nest = &kernel->nest;
	size_t size = ir_kind(nest)->descriptor_size;
	size_t length = size + nest->nr_operands * sizeof(struct muntin_operand) +
			nest->nr_dims * sizeof(struct muntin_dim) +
			nest->nr_insns * sizeof(struct muntin_insn);
	struct muntin_cmd_nest *cmd = ir_alloc(graph, 1, length);

	*cmd = (struct muntin_cmd_nest){
		.head = { .kind = nest->kind, .size = size, .length = length, .tag = nest->order },
		.nr_operands = nest->nr_operands,
		.nr_dims = nest->nr_dims,
		.nr_insns = nest->nr_insns,
		.mode = nest->mode,
		.compute = ir_kind(nest)->has_compute_type ? nest->compute : 0,
		.flags = nest->flags,
		.workspace = kernel->workspace,
		.workspace_size = kernel->workspace_size,
	};
	if (nest->kind == MUNTIN_CMD_NORM)
		memcpy(&((struct muntin_cmd_norm *)cmd)->epsilon, &nest->epsilon, sizeof(double));
	for (int a = 0; nest->kind == MUNTIN_CMD_ATTENTION && a < MUNTIN_WINDOW_AXES; a++) {
		if (nest->axes[a].extent)
			((struct muntin_cmd_attention *)cmd)->axes[a] = nest->axes[a];
	}
	encode_tables(graph, kernel, (char *)cmd + size);
	return &cmd->head;
}

/* Windows on a rolled axis may lie anywhere along it. */
static struct ir_span reach(const struct ir_node *nest, int i)
{
	struct ir_node whole;

	if (!ir_has_windows(nest) || i >= ir_first_program_operand(nest))
		return ir_operand_span(nest, i);
	whole = *nest;
	for (const struct muntin_window_axis *a = nest->axes; a < nest->axes + MUNTIN_WINDOW_AXES;
	     a++) {
		if (a->extent)
			whole.dims[a->window_dim].size = a->extent / nest->dims[a->query_dim].size;
	}
	return ir_operand_span(&whole, i);
}

static void add_access(struct action *action, struct task *task, int slot, struct access access)
{
	struct access *all = &action->reach[slot];

	access.remote = access.cores != 1U << task->core;
	task->accesses[task->nr_accesses++] = access;
	if (!all->cores)
		*all = access;
	all->bytes.first = min64(all->bytes.first, access.bytes.first);
	all->bytes.last = max64(all->bytes.last, access.bytes.last);
	all->cores |= access.cores;
	all->remote |= access.remote;
}

/* Whether a matmul's operand, or its workspace, is left alone until the products are done. */
static bool is_late(const struct action *action, const struct ir_node *nest, int slot)
{
	bool partial = nest->flags & MUNTIN_NEST_PARTIAL_SUMS;

	if (nest->kind != MUNTIN_CMD_MATMUL || action->kind != ACTION_KERNEL)
		return false;
	if (slot == SLOT_WORKSPACE)
		return partial;
	return action->work.vector && !spans_depth(nest, slot) &&
	       !(partial && slot == nest->nr_operands - 1);
}

static void list_accesses(struct action *action, struct task *task, const struct kernel *kernel)
{
	const struct ir_node *nest = &kernel->nest;

	for (int i = 0; i < nest->nr_operands; i++) {
		const struct spot *spot = &kernel->spots[i];
		struct ir_span span = reach(nest, i);
		int64_t unit = position_unit(kernel, i);

		if (spot->space == MUNTIN_SPACE_POSITION || spot->space == MUNTIN_SEGMENT_WEIGHTS)
			continue;
		add_access(action, task, i,
			   (struct access){
				   .bytes = { spot->address + span.first * unit,
					      spot->address + (span.last + 1) * unit - 1 },
				   .space = spot->space,
				   .channel = spot->channel,
				   .cores = spot->cores ?: 1U << task->core,
				   .write = ir_writes(nest, i),
				   .at_home = spot->at_home,
				   .late = is_late(action, nest, i),
				   .factor = ir_is_factor(nest, i),
			   });
	}
	/* A matmul that leaves its sums as they are seldom uses its workspace, but may. */
	if (kernel->workspace_size)
		add_access(action, task, SLOT_WORKSPACE,
			   (struct access){
				   .bytes = { kernel->workspace,
					      kernel->workspace + kernel->workspace_size - 1 },
				   .space = MUNTIN_SPACE_SCRATCHPAD,
				   .channel = CHANNEL_ACTIVATIONS,
				   .cores = 1U << task->core,
				   .write = true,
				   .late = is_late(action, nest, SLOT_WORKSPACE),
				   .seldom = action->kind == ACTION_KERNEL && !action->work.vector,
			   });
}

static void cost_transfer(struct action *action, int core, const struct kernel *kernel)
{
	const struct ir_node *nest = &kernel->nest;
	const struct ir_dim *inner = &nest->dims[max64(0, nest->nr_dims - 1)];
	bool has_run = nest->nr_dims && inner->stride[0] == 1 && inner->stride[1] == 1;
	bool in_host = kernel->spots[0].space != kernel->spots[1].space;
	double lines = cost_lines(nest->operands[0].dtype, ir_nest_count(nest),
				  has_run ? inner->size : 1, in_host);

	if (action->last && action->last->core != core)
		action->core_issue = action->core_cycles = 0;
	*(in_host ? &action->lines : &action->core_cycles) += lines;
	action->core_issue += COST_TRANSFER;
	action->issue = fmax(action->issue, action->core_issue);
	action->cycles = fmax(action->cycles, action->core_cycles);
	action->channel = kernel->spots[0].channel;
}

/* The firmware knows a kernel by all but its addresses. */
static uint64_t hash_shape(const struct muntin_cmd *descriptor)
{
	const struct muntin_cmd_nest *cmd = (const void *)descriptor;
	size_t skipped = descriptor->size + cmd->nr_operands * sizeof(struct muntin_operand);

	return XXH3_64bits_withSeed((const char *)cmd + skipped, descriptor->length - skipped,
				    (uint64_t)cmd->workspace_size << 32 | cmd->flags << 8 |
					    descriptor->kind);
}

struct action *action_create(struct actions *actions, enum action_kind kind,
			     const struct ir_node *node)
{
	struct action *action = ir_alloc(actions->plan->graph, 1, sizeof(*action));

	action->kind = kind;
	action->layer = node->order;
	action->stage = actions->stage;
	action->band = actions->band;
	return action;
}

void action_add_task(struct action *action, struct task *task)
{
	*(action->last ? &action->last->next : &action->first) = task;
	action->last = task;
}

void action_add(struct actions *actions, struct action *action, int core,
		const struct kernel *kernel)
{
	struct ir_graph *graph = actions->plan->graph;
	struct task *task = ir_alloc(graph, 1, sizeof(*task));

	task->core = core;
	task->stage = actions->stage;
	task->descriptor =
		(kernel->nest.kind == IR_CALL ? call_encode : actions_encode)(graph, kernel);
	task->size = task->descriptor->length;
	if (action->kind == ACTION_TRANSFER)
		cost_transfer(action, core, kernel);
	/* The first core has the largest share. */
	if (action->kind == ACTION_KERNEL && !action->first) {
		action->work =
			cost_nest(&actions->plan->machine, &kernel->nest, kernel->workspace_size);
		action->issue = cost_issue(action->work);
		action->interleaves = action->work.matrix && ir_kind(&kernel->nest)->normalises;
		action->shape = hash_shape(task->descriptor);
	}
	task->accesses =
		ir_alloc(graph, kernel->nest.nr_operands + 1 + (action->steered ? IR_MAX_DIMS : 0),
			 sizeof(*task->accesses));
	list_accesses(action, task, kernel);
	action_add_task(action, task);
}

void action_read_scalar(struct actions *actions, struct action *action,
			const struct ir_buffer *scalar)
{
	const struct home *home = &actions->plan->homes[scalar->id];

	add_access(action, action->last, SLOT_SCALARS,
		   (struct access){
			   .bytes = { home->offset, home->offset + (int64_t)sizeof(int64_t) - 1 },
			   .space = home->space,
			   .channel = CHANNEL_ACTIVATIONS,
			   .cores = 1U << action->last->core,
			   .at_home = true,
		   });
}

void actions_append(struct actions *actions, struct action *action)
{
	int64_t plot = plot_size(&actions->plan->machine);

	if (!action->first)
		return;
	*(actions->last ? &actions->last->next : &actions->first) = action;
	actions->last = action;

	actions->time++;
	for (const struct access *all = action->reach; all < action->reach + MAX_ACCESSES; all++) {
		if (!all->cores || all->space != MUNTIN_SPACE_SCRATCHPAD)
			continue;
		for (int64_t p = all->bytes.first / plot; p <= all->bytes.last / plot; p++)
			actions->last_used[p] = actions->time;
	}
}
