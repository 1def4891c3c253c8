// SPDX-License-Identifier: MIT
/*
 * A node that scalars steer, as one descriptor on each core, which streams through host memory.
 *
 * The cores share one or two free dimensions. They divide a limited one by its real size, in
 * registers, so all have work however short it is. A picked dimension leaves the nest, and
 * becomes part of the operands' offsets. Scalars are clamped to their dimensions' bounds.
 */
#include <string.h>

#include "control.h"
#include "plan/stream.h"

/* One core's descriptor while it is made. */
struct share {
	struct control *control;
	int core;
	struct kernel kernel;
	int next_spare;

	/* By dimension: the registers with its size and its first position, or 0. */
	int size[IR_MAX_DIMS];
	int start[IR_MAX_DIMS];
};

static int spare(struct share *share)
{
	if (share->next_spare == MUNTIN_NR_REGISTERS)
		ir_fail(share->control->lists->graph,
			"cannot compile %s at %s: too many of its sizes and offsets depend on data; slice two axes at a time, with a .clone() between",
			share->kernel.nest.origin.op ?: "a node",
			share->kernel.nest.origin.source ?: "an unknown line");
	return share->next_spare++;
}

/* register = register op immediate */
static void update(struct share *share, int reg, enum muntin_op op, int64_t immediate)
{
	control_set(share->control, share->core, reg, op, reg, 0, immediate);
}

static int clamped(struct share *share, const struct ir_buffer *scalar, int64_t most)
{
	int reg = spare(share);

	control_set(share->control, share->core, reg, MUNTIN_OP_MIN,
		    control_scalar(share->control, scalar), 0, most);
	update(share, reg, MUNTIN_OP_MAX, 0);
	return reg;
}

/* Part n of a limited dimension starts after n equal ones, and has what is left of one more. */
static void cut_in_registers(struct share *share, int d, int parts, int n)
{
	int64_t grain = stream_grain(&share->kernel.nest, d, parts);
	struct control *control = share->control;
	int size = share->size[d], start = spare(share), each = spare(share), core = share->core;

	control_set(control, core, each, MUNTIN_OP_ADD, size, 0, parts * grain - 1);
	update(share, each, MUNTIN_OP_DIV, parts * grain);
	if (grain > 1)
		update(share, each, MUNTIN_OP_MUL, grain);
	control_set(control, core, start, MUNTIN_OP_MUL, each, 0, n);
	control_set(control, core, size, MUNTIN_OP_SUB, size, start, 0);
	control_set(control, core, size, MUNTIN_OP_MIN, size, each, 0);
	update(share, size, MUNTIN_OP_MAX, 0);
	share->start[d] = start;
	share->next_spare--;
}

static int64_t unit_of(const struct share *share, int operand)
{
	const struct ir_operand *of = &share->kernel.nest.operands[operand];

	return of->buffer ? muntin_dtype_size(of->dtype) : 1;
}

/* Finds the register, and its scale, that hold the bytes which scalars add to an offset. */
static struct muntin_patch offset_patch(struct share *share, int operand)
{
	const struct ir_node *nest = &share->kernel.nest;
	struct muntin_patch patch = { .size = sizeof(uint64_t) };
	int sum = 0;

	for (int d = 0; d < nest->nr_dims; d++) {
		int64_t scale = nest->dims[d].stride[operand] * unit_of(share, operand);
		int term;

		if (!share->start[d] || !scale)
			continue;
		if (!patch.reg && scale == (int32_t)scale) {
			patch.reg = share->start[d];
			patch.scale = (int32_t)scale;
			continue;
		}
		sum = sum ?: spare(share);
		term = spare(share);
		control_set(share->control, share->core, term, MUNTIN_OP_MUL, share->start[d], 0,
			    scale);
		control_set(share->control, share->core, sum, MUNTIN_OP_MUL, patch.reg, 0,
			    patch.scale);
		control_set(share->control, share->core, sum, MUNTIN_OP_ADD, sum, term, 0);
		share->next_spare--;
		patch.reg = sum;
		patch.scale = 1;
	}
	return patch;
}

static void put_patched(struct share *share)
{
	struct {
		struct muntin_cmd head;
		struct muntin_patch of[MUNTIN_MAX_OPERANDS + IR_MAX_DIMS];
	} patches = { .head = { MUNTIN_CMD_PATCH, sizeof(patches.head), 0, share->control->tag } };
	struct muntin_patch offsets[MUNTIN_MAX_OPERANDS], *patch = patches.of;
	struct ir_node *nest = &share->kernel.nest;
	const struct muntin_operand *operands;
	const struct muntin_cmd *cmd;

	for (int i = 0; i < nest->nr_operands; i++)
		offsets[i] = offset_patch(share, i);
	for (int d = nest->nr_dims - 1; d >= 0; d--) {
		if (!nest->dims[d].pick)
			continue;
		ir_remove_dim(nest, d);
		memmove(share->size + d, share->size + d + 1, (nest->nr_dims - d) * sizeof(int));
	}
	cmd = actions_encode(share->control->lists->graph, &share->kernel);
	operands = (const void *)((const char *)cmd + cmd->size);
	for (int i = 0; i < nest->nr_operands; i++) {
		*patch = offsets[i];
		patch->at = cmd->size + i * sizeof(*operands);
		patch->base = (int64_t)operands[i].offset;
		patch += patch->reg != 0;
	}
	for (int d = 0; d < nest->nr_dims; d++) {
		size_t at = cmd->size + nest->nr_operands * sizeof(*operands) +
			    d * sizeof(struct muntin_dim);

		if (share->size[d])
			*patch++ =
				(struct muntin_patch){ at, sizeof(uint32_t), share->size[d], 1, 0 };
	}
	patches.head.length = (char *)patch - (char *)&patches;
	lists_put(share->control->lists, share->core, &patches);
	lists_put(share->control->lists, share->core, cmd);
}

static void emit_share(struct share *share, const struct split *split)
{
	struct ir_node *nest = &share->kernel.nest;
	int n[NR_CUTS], rest = share->core;

	for (int c = NR_CUTS - 1; c >= 0; c--) {
		int d = split->dim[c], parts = split->parts[c] ?: 1;
		struct range range;

		n[c] = rest % parts;
		rest /= parts;
		if (parts == 1 || nest->dims[d].limit)
			continue;
		range = nth_part(nest->dims[d].size, stream_grain(nest, d, parts), parts, n[c]);
		if (!range.size)
			return;
		ir_narrow(nest, d, range.start, range.size);
	}
	if (rest)
		return;
	for (int d = 0; d < nest->nr_dims; d++) {
		const struct ir_dim *dim = &nest->dims[d];

		if (dim->limit)
			share->size[d] = clamped(share, dim->limit, dim->size);
		else if (dim->pick)
			share->start[d] = clamped(share, dim->pick, dim->size - 1);
	}
	for (int c = 0; c < NR_CUTS; c++) {
		if (split->parts[c] > 1 && nest->dims[split->dim[c]].limit)
			cut_in_registers(share, split->dim[c], split->parts[c], n[c]);
	}
	put_patched(share);
}

void emit_steered(struct control *control, const struct kernel *kernel)
{
	const struct ir_node *node = &kernel->nest;
	struct split split = stream_choose(&control->plan->machine, node);

	control->tag = node->order;
	control->busy = true;
	/* Every core loads them, though some may have no part. */
	for (const struct ir_dim *dim = node->dims; dim < node->dims + node->nr_dims; dim++) {
		if (ir_is_steered_dim(dim))
			control_scalar(control, dim->limit ?: dim->pick);
	}
	for (int core = 0; core < control->lists->nr_cores; core++)
		emit_share(&(struct share){ .control = control,
					    .core = core,
					    .kernel = *kernel,
					    .next_spare = FIRST_SPARE },
			   &split);
}
