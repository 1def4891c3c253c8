// SPDX-License-Identifier: MIT
/* The cost model. */
#include <math.h>

#include "cost.h"

#define LIBM_PASSES (50 * MUNTIN_LANES) /* some fifty instructions an element */
#define OVERLAP_PERCENT 30 /* lost when two equal loads run side by side */
#define NORM_PASSES 6 /* of a layer norm or a softmax, before its program */

double cost_matrix(enum muntin_dtype dtype, int64_t m, int64_t n, int64_t k)
{
	return (double)round_up(k, MUNTIN_LANES) * (double)round_up(n, MUNTIN_LANES) *
	       (double)max64(m, MUNTIN_LANES) / muntin_matrix_rate(dtype);
}

static int passes(const struct muntin_insn *insn)
{
	int wide = muntin_dtype_size(insn->compute) == 8 ? 4 : 1;

	if (insn->op >= MUNTIN_OP_FIRST_LIBM)
		return LIBM_PASSES;
	return insn->op >= MUNTIN_OP_EXP || insn->op == MUNTIN_OP_DIV ? 2 * wide : wide;
}

double cost_vector(const struct ir_node *node, int64_t rows, int64_t columns)
{
	bool normalizes = node->kind == MUNTIN_CMD_NORM || node->kind == MUNTIN_CMD_ATTENTION;
	int count = normalizes ? NORM_PASSES : !node->nr_insns;

	for (int n = 0; n < node->nr_insns; n++)
		count += passes(&node->insns[n]);
	/* Each of the two reductions takes one more cycle a row. */
	return (double)rows *
	       (double)(div_up(columns, MUNTIN_LANES) * count + (normalizes ? 2 : 0));
}

double cost_lines(enum muntin_dtype dtype, int64_t count, int64_t run)
{
	int64_t bytes = run * muntin_dtype_size(dtype);
	bool aligned = bytes % MUNTIN_LINE_SIZE == 0 || MUNTIN_LINE_SIZE % bytes == 0;
	double lines = aligned ? (double)div_up(bytes, MUNTIN_LINE_SIZE) :
				 (double)bytes / MUNTIN_LINE_SIZE + 1;

	return (double)count / (double)run * lines;
}

double cost_bus(const struct machine *machine, double lines)
{
	return lines * MUNTIN_LINE_SIZE / (double)machine->bandwidth;
}

double cost_overlap(double a, double b)
{
	return a + b ? fmax(a, b) + OVERLAP_PERCENT / 100.0 * fmin(a, b) * fmin(a, b) / fmax(a, b) :
		       0;
}

double cost_engines(const struct ir_node *node)
{
	double batch = (double)ir_role_size(node, MUNTIN_ROLE_PARALLEL);
	int64_t m = ir_role_size(node, MUNTIN_ROLE_M), n = ir_role_size(node, MUNTIN_ROLE_N);
	int64_t k = ir_role_size(node, MUNTIN_ROLE_K), v = ir_role_size(node, MUNTIN_ROLE_V);
	enum muntin_dtype dtype = node->operands[1].dtype;

	switch (node->kind) {
	case MUNTIN_CMD_MATMUL:
		return batch * cost_overlap(cost_matrix(dtype, m, n, k), cost_vector(node, m, n));
	case MUNTIN_CMD_ATTENTION:
		return batch *
		       cost_overlap(cost_matrix(dtype, m, n, k) + cost_matrix(dtype, m, v, n),
				    cost_vector(node, m, n));
	case MUNTIN_CMD_NORM:
		return batch * cost_vector(node, 1, k);
	case MUNTIN_CMD_SORT:
	case MUNTIN_CMD_SCAN:
		return batch * (double)k * log2((double)k + 1);
	default:
		return cost_vector(node, 1,
				   ir_nest_count(node) / ir_role_size(node, MUNTIN_ROLE_INDEXED));
	}
}
