// SPDX-License-Identifier: MIT
/* Encodes descriptors, and keeps the order of steps, in which loads move up to hide their time. */
#include <string.h>

#include "steps.h"

/* Steps that compute, between a store and a load that needs it. */
#define HOST_SLACK 4

void steps_init(struct steps *steps, struct plan *plan)
{
	*steps = (struct steps){ .plan = plan };
	steps->head.prev = &steps->head;
	steps->head.next = &steps->head;
	for (int i = 0; i < MAX_PREFETCHES; i++)
		steps->requested[i] = &steps->head;
}

void steps_begin_stage(struct steps *steps, int64_t ring_start)
{
	steps->stage++;
	steps->ring_start = ring_start;
}

struct spot host_spot(const struct steps *steps, const struct ir_buffer *buffer, int channel)
{
	const struct home *home;

	if (!buffer)
		return (struct spot){ .space = MUNTIN_SPACE_POSITION };
	home = &steps->plan->homes[buffer->id];
	return (struct spot){ .space = home->space, .channel = channel, .address = home->offset };
}

struct spot chip_spot(int64_t address, int channel)
{
	return (struct spot){ .space = MUNTIN_SPACE_SCRATCHPAD,
			      .channel = channel,
			      .address = address };
}

static int64_t plot_size(const struct machine *machine)
{
	return round_up(div_up(machine->scratchpad, NR_PLOTS), MUNTIN_LINE_SIZE);
}

int64_t ring_room(const struct machine *machine, int64_t size)
{
	return round_up(size, plot_size(machine));
}

int64_t ring_allocate(struct steps *steps, int64_t size)
{
	const struct machine *machine = &steps->plan->machine;
	int64_t plot = plot_size(machine), count = div_up(size, plot), best = -1;
	int64_t start = div_up(steps->ring_start, plot), end = machine->scratchpad / plot;
	unsigned int oldest = UINT32_MAX;

	while (start + count <= end) {
		int64_t newest = start;

		for (int64_t p = start; p < start + count; p++) {
			if (steps->last_used[p] >= steps->last_used[newest])
				newest = p;
		}
		if (steps->last_used[newest] < oldest) {
			oldest = steps->last_used[newest];
			best = start;
		}
		start = newest + 1;
	}
	if (best < 0)
		ir_fail(steps->plan->graph, "a chunk of weights does not fit the scratchpad");
	return best * plot;
}

static void mark_used(struct steps *steps, const struct task *task)
{
	int64_t plot = plot_size(&steps->plan->machine);

	steps->time++;
	for (const struct access *access = task->accesses;
	     access < task->accesses + task->nr_accesses; access++) {
		for (int64_t p = access->bytes.first / plot;
		     access->space == MUNTIN_SPACE_SCRATCHPAD && p <= access->bytes.last / plot;
		     p++)
			steps->last_used[p] = steps->time;
	}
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

/* In the other kinds the field is reserved, and the firmware refuses all but zero. */
static bool has_compute_type(const struct ir_node *nest)
{
	return nest->kind == MUNTIN_CMD_NORM || nest->kind == MUNTIN_CMD_REDUCE ||
	       nest->kind == MUNTIN_CMD_SCAN;
}

static const struct muntin_cmd *encode(struct ir_graph *graph, const struct kernel *kernel)
{
	const struct ir_node *nest = &kernel->nest;
	size_t size = nest->kind == MUNTIN_CMD_NORM	 ? sizeof(struct muntin_cmd_norm) :
		      nest->kind == MUNTIN_CMD_ATTENTION ? sizeof(struct muntin_cmd_attention) :
							   sizeof(struct muntin_cmd_nest);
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
		.compute = has_compute_type(nest) ? nest->compute : 0,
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

static void list_accesses(struct task *task, const struct kernel *kernel)
{
	for (int i = 0; i < kernel->nest.nr_operands; i++) {
		const struct spot *spot = &kernel->spots[i];
		struct ir_span span = reach(&kernel->nest, i);
		int64_t unit = position_unit(kernel, i);

		if (spot->space == MUNTIN_SPACE_POSITION || spot->space == MUNTIN_SEGMENT_WEIGHTS)
			continue;
		task->accesses[task->nr_accesses++] = (struct access){
			.bytes = { spot->address + span.first * unit,
				   spot->address + (span.last + 1) * unit - 1 },
			.space = spot->space,
			.channel = spot->channel,
			.cores = spot->cores ?: 1U << task->core,
			.write = ir_writes(&kernel->nest, i),
		};
	}
	if (kernel->workspace_size)
		task->accesses[task->nr_accesses++] = (struct access){
			.bytes = { kernel->workspace,
				   kernel->workspace + kernel->workspace_size - 1 },
			.space = MUNTIN_SPACE_SCRATCHPAD,
			.cores = 1U << task->core,
			.write = true,
		};
}

struct step *step_create(struct steps *steps)
{
	return ir_alloc(steps->plan->graph, 1, sizeof(struct step));
}

void step_add(struct steps *steps, struct step *step, int core, const struct kernel *kernel)
{
	struct ir_graph *graph = steps->plan->graph;
	struct task *task = ir_alloc(graph, 1, sizeof(*task));

	task->core = core;
	task->stage = steps->stage;
	task->descriptor = encode(graph, kernel);
	task->accesses = ir_alloc(graph, kernel->nest.nr_operands + 1, sizeof(*task->accesses));
	list_accesses(task, kernel);
	mark_used(steps, task);

	step->computes |= kernel->nest.kind != MUNTIN_CMD_TRANSFER;
	*(step->last ? &step->last->next : &step->first) = task;
	step->last = task;
}

static void insert_after(struct step *prev, struct step *step)
{
	step->prev = prev;
	step->next = prev->next;
	prev->next->prev = step;
	prev->next = step;
}

void steps_append(struct steps *steps, struct step *step)
{
	if (step->first)
		insert_after(steps->head.prev, step);
}

static bool meets(const struct step *step, const struct access *access)
{
	for (const struct task *task = step->first; task; task = task->next) {
		for (const struct access *other = task->accesses;
		     other < task->accesses + task->nr_accesses; other++) {
			if (accesses_conflict(other, access))
				return true;
		}
	}
	return false;
}

/*
 * How many steps that compute should come between an earlier step and a load that depends on it,
 * or -1 if it does not. A processor that waits for other cores should have work queued first.
 */
static int slack_after(const struct step *earlier, const struct step *load)
{
	int slack = -1;

	for (const struct task *task = load->first; task; task = task->next) {
		for (const struct access *access = task->accesses;
		     access < task->accesses + task->nr_accesses; access++) {
			if (meets(earlier, access))
				slack = (int)max64(slack, access->space != MUNTIN_SPACE_SCRATCHPAD ?
								  HOST_SLACK :
								  is_multicast(task, access));
		}
	}
	return slack;
}

/* The last step that the load may not pass, as it would be too far ahead. */
static struct step *count_request(struct steps *steps, const struct step *load)
{
	struct step *limit = &steps->head;

	/* A multicast is two operations, with its signal. */
	for (int i = 0; i <= is_multicast(load->first, load->first->accesses); i++) {
		struct step **oldest = &steps->requested[steps->nr_requests++ % MAX_PREFETCHES];

		limit = *oldest;
		*oldest = steps->head.prev;
	}
	return limit;
}

void steps_prefetch(struct steps *steps, struct step *step, int channel, int lead)
{
	struct step *after = steps->head.prev, *limit;
	int slack = -1;

	if (!step->first)
		return;
	limit = channel == CHANNEL_WEIGHTS ? count_request(steps, step) : &steps->head;
	for (; after != &steps->head && after != limit && !after->loads[channel];
	     after = after->prev) {
		slack = slack_after(after, step);
		if (slack >= 0 || (after->computes && !lead--))
			break;
	}
	while (slack > 0 && after != steps->head.prev) {
		after = after->next;
		slack -= after->computes;
	}
	step->loads[channel] = true;
	insert_after(after, step);
}
