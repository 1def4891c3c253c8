// SPDX-License-Identifier: MIT
/*
 * A node that streams has its operands in host memory. This cuts it among the cores, along one
 * or two of its dimensions, and leaves each share's tiling to its kernel. The cut is the one that
 * best balances the engines' work against the operands that several cores must then read.
 */
#include <math.h>

#include "cost.h"
#include "stream.h"

/* The rows and columns that a streaming matmul sums at a time, and so reads its factors for. */
#define MATMUL_TILE 256

/* Attention that stages its operands has so much workspace for a score, and dearer steps. */
#define STAGED_BYTES_A_SCORE 48
#define COST_STAGED_STEP 2800

/* One that rereads its keys has two sets of scores and weights, and steps of fewer tiles. */
#define REREADING_BYTES_A_SCORE 12
#define COST_REREADING_STEP 1700

/* How much of the first and last transfers nothing hides. */
#define EXPOSED_SHARE 0.3

/* Nothing says how large a limit will be, so this part of its bound is assumed. */
#define LIKELY_SHARE 0.25

int64_t stream_grain(const struct ir_node *node, int d, int parts)
{
	bool lanes = node->dims[d].role == MUNTIN_ROLE_N || node->dims[d].stride[0] == 1;

	return lanes && node->dims[d].size >= (int64_t)parts * MUNTIN_LANES ? MUNTIN_LANES : 1;
}

bool stream_share(struct ir_node *node, const struct split *split, int core)
{
	for (int c = NR_CUTS - 1; c >= 0; c--) {
		int d = split->dim[c], parts = split->parts[c];
		struct range part;

		if (!parts)
			continue;
		part = nth_part(node->dims[d].size, stream_grain(node, d, parts), parts,
				core % parts);
		if (!part.size)
			return false;
		ir_narrow(node, d, part.start, part.size);
		core /= parts;
	}
	return !core;
}

/* Keys that need several steps are read again for each tile of queries. */
static bool rereads_keys(const struct ir_node *node)
{
	return node->kind == MUNTIN_CMD_ATTENTION &&
	       ir_role_size(node, MUNTIN_ROLE_N) > MUNTIN_MATRIX_MAX;
}

/*
 * The queries and the keys of such a step, which is square and fills most of the scratchpad.
 * A query has its result and the result's sums, and a key has two slots and its value three.
 */
static double step_side(const struct muntin_machine *machine, const struct ir_node *node)
{
	double size = muntin_dtype_size(node->operands[1].dtype);
	double depth = (double)min64(ir_role_size(node, MUNTIN_ROLE_K), MUNTIN_MATRIX_MAX);
	double width = (double)min64(ir_role_size(node, MUNTIN_ROLE_V), MUNTIN_MATRIX_MAX);
	double line = size * (3 * depth + 4 * width) + sizeof(float) * width;
	double side = MUNTIN_MATRIX_MAX, room = 0.8 * machine->scratchpad_size;
	double score = REREADING_BYTES_A_SCORE;

	for (int i = ir_first_program_operand(node); i < node->nr_operands; i++) {
		if (ir_has_role(node, i, MUNTIN_ROLE_M) && ir_has_role(node, i, MUNTIN_ROLE_N))
			score += 2.0 * muntin_dtype_size(node->operands[i].dtype);
	}
	while (side > MUNTIN_LANES && side * (score * side + line) > room)
		side -= MUNTIN_LANES / 4.0;
	return side;
}

static int64_t key_readings(const struct muntin_machine *machine, const struct ir_node *node)
{
	if (!rereads_keys(node))
		return 1;
	return div_up(ir_role_size(node, MUNTIN_ROLE_M), (int64_t)step_side(machine, node));
}

static double host_lines(const struct muntin_machine *machine, const struct ir_node *node)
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
		if (i == 2 || i == 3)
			times *= key_readings(machine, node);
		/* And a mask, for each head. */
		if (rereads_keys(node) && i > 3 && ir_has_role(node, i, MUNTIN_ROLE_M) &&
		    ir_has_role(node, i, MUNTIN_ROLE_N))
			times = (int64_t)ceil(ir_score_count(node) / (double)count);
		run = min64(count, ir_run_length(node, i));
		lines += (double)times * cost_lines(node->operands[i].dtype, count, run, true);
	}
	return lines;
}

static double count_windows(const struct ir_node *node)
{
	double count = 1;

	for (int a = 0; a < MUNTIN_WINDOW_AXES; a++) {
		if (node->axes[a].extent)
			count *= (double)node->dims[node->axes[a].window_dim].size;
	}
	return count;
}

/* The engines' time, or the processor's where attention's steps are too short to hide it. */
static double core_cycles(const struct muntin_machine *machine, const struct ir_node *part)
{
	int64_t workspace = machine->scratchpad_size / 2;
	double engines = cost_alone(part, cost_nest(machine, part, workspace)), scores, steps;

	if (part->kind != MUNTIN_CMD_ATTENTION)
		return engines;
	scores = ir_score_count(part);
	if (rereads_keys(part) && ir_role_size(part, MUNTIN_ROLE_M) > MUNTIN_LANES)
		return fmax(cost_alone(part, cost_nest(machine, part, MUNTIN_MAX_SCRATCHPAD)),
			    scores / pow(step_side(machine, part), 2) * COST_REREADING_STEP);
	steps = scores / (double)min64(workspace / STAGED_BYTES_A_SCORE, SCORES_A_STEP);
	/* Each step of shifted windows has one window, and moves it in parts. */
	if (ir_has_windows(part))
		steps = 2 * fmax(steps, count_windows(part));
	return fmax(engines, steps * COST_STAGED_STEP);
}

static void consider(const struct muntin_machine *machine, const struct ir_node *node,
		     struct split split, struct split *best)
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
	stream_share(&part, &split, 0);
	split.lines = nr_parts * host_lines(machine, &part);
	bus = cost_bus(machine, split.lines);
	/* Each further core is one more that the next stage must hear from. */
	split.price = cost_overlap(core_cycles(machine, &part), bus) +
		      EXPOSED_SHARE * bus / (double)key_readings(machine, &part) +
		      2.0 * machine->latency + COST_STREAM + nr_parts * MUNTIN_SIGNAL_LATENCY;
	if (split.price < best->price)
		*best = split;
}

static struct split choose_split(const struct muntin_machine *machine, const struct ir_node *node)
{
	struct split best = { .price = INFINITY };
	int cores = (int)machine->nr_cores;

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

struct split stream_choose(const struct muntin_machine *machine, const struct ir_node *node)
{
	struct ir_node likely = *node;

	for (struct ir_dim *dim = likely.dims; dim < likely.dims + likely.nr_dims; dim++) {
		if (ir_is_steered_dim(dim))
			dim->size = dim->pick ? 1 : (int64_t)ceil((double)dim->size * LIKELY_SHARE);
		dim->limit = dim->pick = NULL;
	}
	return choose_split(machine, &likely);
}
