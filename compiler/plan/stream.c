// SPDX-License-Identifier: MIT
/*
 * Cuts a node among the cores, along one or two of its dimensions, and leaves each part's
 * tiling to its kernel. The cut is the one that best balances the engines' work against
 * the operands that several cores must then read.
 */
#include <math.h>

#include "cost.h"
#include "stream.h"

#define NR_CUTS 2

/* The rows and columns that a streaming matmul sums at a time, and so reads its factors for. */
#define MATMUL_TILE 256

/* How much of the first and last transfers nothing hides. */
#define EXPOSED_SHARE 0.3

struct split {
	int dim[NR_CUTS];
	int parts[NR_CUTS]; /* zero for no cut */
	double cycles;
};

static int64_t granule(const struct ir_node *node, int d, int parts)
{
	bool lanes = node->dims[d].role == MUNTIN_ROLE_N || node->dims[d].stride[0] == 1;

	return lanes && node->dims[d].size >= (int64_t)parts * MUNTIN_LANES ? MUNTIN_LANES : 1;
}

/* Returns false if the core has nothing to do. */
static bool take_part(struct ir_node *node, const struct split *split, int core)
{
	for (int c = NR_CUTS - 1; c >= 0; c--) {
		int d = split->dim[c], parts = split->parts[c];
		struct range part;

		if (!parts)
			continue;
		part = nth_part(node->dims[d].size, granule(node, d, parts), parts, core % parts);
		if (!part.size)
			return false;
		ir_narrow(node, d, part.start, part.size);
		core /= parts;
	}
	return !core;
}

static double host_lines(const struct ir_node *node)
{
	double lines = 0;

	for (int i = 0; i < node->nr_operands; i++) {
		int64_t count = ir_operand_count(node, i), run, times = 1;

		if (!node->operands[i].buffer)
			continue;
		if (ir_has_role(node, i, MUNTIN_ROLE_INDEXED))
			count = ir_role_size(node, MUNTIN_ROLE_PARALLEL);
		if (node->kind == MUNTIN_CMD_MATMUL && (i == 1 || i == 2))
			times = div_up(ir_role_size(node, i == 1 ? MUNTIN_ROLE_N : MUNTIN_ROLE_M),
				       MATMUL_TILE);
		run = min64(count, ir_run_length(node, i));
		lines += (double)times * cost_lines(node->operands[i].dtype, count, run);
	}
	return lines;
}

static void consider(const struct machine *machine, const struct ir_node *node, struct split split,
		     struct split *best)
{
	struct ir_node part = *node;
	int nr_parts = 1;
	double bus;

	for (int c = 0; c < NR_CUTS; c++) {
		if (split.parts[c] &&
		    (!ir_is_free_dim(node, split.dim[c]) || node->dims[split.dim[c]].size < 2))
			return;
		if (split.parts[c])
			nr_parts *= (int)min64(split.parts[c], node->dims[split.dim[c]].size);
	}
	take_part(&part, &split, 0);
	bus = cost_bus(machine, nr_parts * host_lines(&part));
	/* Each further core is one more that the next stage must hear from. */
	split.cycles = cost_overlap(cost_engines(&part), bus) + EXPOSED_SHARE * bus + COST_BARRIER +
		       COST_STREAM + nr_parts * MUNTIN_SIGNAL_LATENCY;
	if (split.cycles < best->cycles)
		*best = split;
}

static struct split choose_split(const struct machine *machine, const struct ir_node *node)
{
	struct split best = { .cycles = INFINITY };
	int cores = machine->nr_cores;

	consider(machine, node, (struct split){ 0 }, &best);
	for (int a = 0; a < node->nr_dims; a++) {
		consider(machine, node, (struct split){ .dim = { a }, .parts = { cores } }, &best);
		for (int b = a + 1; b < node->nr_dims; b++) {
			for (int parts = 2; parts <= cores / 2; parts++)
				consider(machine, node,
					 (struct split){ .dim = { a, b },
							 .parts = { parts, cores / parts } },
					 &best);
		}
	}
	return best;
}

double stream_cost(const struct machine *machine, const struct ir_node *node)
{
	return choose_split(machine, node).cycles;
}

/* Enough for a kernel to hold all of its part at once, with room to work in. */
static int64_t ample_workspace(const struct ir_node *node, const struct split *split)
{
	struct ir_node part = *node;
	double bytes = MUNTIN_MIN_WORKSPACE;

	take_part(&part, split, 0);
	for (int i = 0; i < part.nr_operands; i++)
		bytes += 2.0 * (double)ir_operand_count(&part, i) *
			 muntin_dtype_size(part.operands[i].dtype);
	return round_up((int64_t)fmin(bytes, MUNTIN_MAX_SCRATCHPAD), MUNTIN_LINE_SIZE);
}

void stream_steps(struct steps *steps, const struct ir_node *node)
{
	const struct machine *machine = &steps->plan->machine;
	struct split split = choose_split(machine, node);
	struct step *step = step_create(steps);
	struct kernel kernel = {
		.workspace = SCRATCHPAD_START,
		.workspace_size = machine->scratchpad - SCRATCHPAD_START,
	};

	int64_t ample = ample_workspace(node, &split);
	bool small = steps->prefetching && ample < kernel.workspace_size / 2;

	/* What it leaves is for the weights of the stages that follow. */
	if (small)
		kernel.workspace_size = ample;
	else if (steps->prefetching && node->kind != MUNTIN_CMD_MATMUL)
		kernel.workspace_size = round_up(kernel.workspace_size * 5 / 8, MUNTIN_LINE_SIZE);
	steps_begin_stage(steps, kernel.workspace + kernel.workspace_size);

	/*
	 * Reads should not queue behind writes, but they must if the two are of one view. And
	 * for a small node it is worse to queue behind weights.
	 */
	for (int i = 0; i < node->nr_operands; i++) {
		bool written = ir_writes(node, i) || ir_same_view(node, 0, i);

		kernel.spots[i] =
			host_spot(steps, node->operands[i].buffer,
				  written || small ? CHANNEL_ACTIVATIONS : CHANNEL_WEIGHTS);
	}
	for (int core = 0; core < machine->nr_cores; core++) {
		kernel.nest = *node;
		if (take_part(&kernel.nest, &split, core))
			step_add(steps, step, core, &kernel);
	}
	steps_append(steps, step);
}
