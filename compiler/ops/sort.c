// SPDX-License-Identifier: MIT
/* Sorting. The kernel gives positions, always stably, and a gather fetches the values. */
#include "ops/families.h"

static int sorted_axis(struct op *op)
{
	return tensor_axis(op_operand(op, 0), op_int(op, "dim", -1));
}

static struct tensor *lower_argsort(struct op *op)
{
	return kernel_sort(op_operand(op, 0), sorted_axis(op), op_bool(op, "descending", false));
}

static struct tensor *with_values(struct op *op, struct tensor *positions)
{
	struct selection chosen =
		selection_along_axis(op_operand(op, 0), sorted_axis(op), positions);

	op_yield(op, tensor_with_rank(kernel_gather(chosen), positions->rank));
	return positions;
}

static struct tensor *lower_sort(struct op *op)
{
	return with_values(op, lower_argsort(op));
}

static struct tensor *lower_topk(struct op *op)
{
	struct tensor *x = op_operand(op, 0);
	struct tensor *order = kernel_sort(x, sorted_axis(op), op_bool(op, "largest", true));

	if (x->rank)
		order = tensor_narrow(order, sorted_axis(op), 0, op_int(op, "k", 1));
	return with_values(op, order);
}

static const struct op_row rows[] = {
	{ "sort", "default stable", lower_sort },
	{ "argsort", "default stable", lower_argsort },
	{ "topk", "default", lower_topk },
};

OP_FAMILY(sort_ops, "Sorting", rows, 0);
