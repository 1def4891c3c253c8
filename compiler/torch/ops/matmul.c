// SPDX-License-Identifier: MIT
/* Matrix products. */
#include <string.h>

#include "builder/matmul.h"
#include "torch/ops/families.h"

static struct tensor *lower_matmul(struct op *op)
{
	struct tensor *a = op_operand(op, 0);

	return tensor_cast(multiply_matrices(a, op_operand(op, 1)),
			   op_dtype(op, "out_dtype", a->dtype));
}

static struct tensor *lower_int_mm(struct op *op)
{
	struct tensor *a = op_operand(op, 0), *b = op_operand(op, 1);
	enum muntin_dtype dtype = dtype_promote(a->dtype, b->dtype);

	return multiply_matrices(tensor_cast(a, dtype), tensor_cast(b, dtype));
}

static struct tensor *lower_linear(struct op *op)
{
	struct tensor *x = op_operand(op, 0), *weight = op_operand(op, 1);
	struct tensor *y = multiply_matrices(x, tensor_transpose(weight, 0, -1));
	struct tensor *bias = op_tensor(op, "bias");

	return tensor_cast(bias ? add(y, bias) : y, x->dtype);
}

static struct tensor *scale_by(struct op *op, struct tensor *t, const char *name)
{
	struct tensor *factor = op_tensor(op, name);

	return factor ? mul(t, tensor_cast(factor, dtype_compute(t->dtype))) : t;
}

/* With a beta of zero the first argument is not read, so its NaNs do not spread. */
static struct tensor *lower_addmm(struct op *op)
{
	struct tensor *a = op_operand(op, 1), *beta = op_scalar(op, "beta", 1);
	struct tensor *y = scale_by(op, multiply_matrices(a, op_operand(op, 2)), "alpha");

	if (beta->form != TENSOR_NUMBER || beta->real != 0)
		y = add(y, scale_by(op, op_operand(op, 0), "beta"));
	return tensor_cast(y, op_dtype(op, "out_dtype", a->dtype));
}

static struct tensor *lower_bilinear(struct op *op)
{
	struct tensor *a = op_operand(op, 0), *b = op_operand(op, 1), *bias = op_tensor(op, "bias");
	struct tensor *y =
		multiply_matrices(tensor_insert_axes(a, a->rank - 1, 2), op_operand(op, 2));

	y = multiply_matrices(tensor_cast(tensor_select(y, -2, 0), b->dtype),
			      tensor_unsqueeze(b, -1));
	y = tensor_select(y, -1, 0);
	return tensor_cast(bias ? add(y, bias) : y, a->dtype);
}

/* Writes a letter for each axis that is not listed, and returns the end. */
static char *spell_other_axes(char *text, int rank, struct ints listed)
{
	for (int axis = 0; axis < rank; axis++) {
		bool is_listed = false;

		for (int i = 0; i < listed.count; i++)
			is_listed |= listed.at[i] == axis || listed.at[i] == axis - rank;
		if (!is_listed)
			*text++ = (char)('a' + axis);
	}
	return text;
}

/* What PyTorch decomposes bilinear() into: three factors that broadcast, summed over some axes. */
static struct tensor *lower_trilinear(struct op *op)
{
	static const char *const missing_names[] = { "expand1", "expand2", "expand3" };
	int rank = op_operand(op, 0)->rank + op_ints(op, missing_names[0]).count;
	struct tensor *factors[ARRAY_SIZE(missing_names)];
	struct ints summed = op_ints(op, "sumdim");
	char equation[4 * (IR_MAX_DIMS + 2)], *end = equation;

	op_require(op, rank <= IR_MAX_DIMS, "it has too many dimensions");
	for (size_t i = 0; i < ARRAY_SIZE(factors); i++) {
		factors[i] = op_operand(op, (int)i);
		end = spell_other_axes(end, rank, op_ints(op, missing_names[i]));
		end = stpcpy(end, i + 1 < ARRAY_SIZE(factors) ? "," : "->");
	}
	*spell_other_axes(end, rank, summed) = '\0';
	return einsum(op->graph, equation,
		      (struct tensors){ .at = factors, .count = ARRAY_SIZE(factors) },
		      factors[0]->dtype);
}

static struct tensor *lower_outer(struct op *op)
{
	struct pair p = promote_operands(op);

	return tensor_cast(mul(tensor_unsqueeze(p.a, -1), p.b), p.dtype);
}

static struct tensor *lower_einsum(struct op *op)
{
	const struct value *equation = op_find_argument(op, "equation");
	struct tensors x = op_tensors(op, "tensors");

	op_require(op, equation && equation->kind == VALUE_STRING, "it has no equation");
	return einsum(op->graph, equation->string, x, op_result_type(op, x.at, x.count));
}

static const struct op_row rows[] = {
	{ "matmul", "default", lower_matmul },	      { "mm", "default dtype", lower_matmul },
	{ "bmm", "default dtype", lower_matmul },     { "mv", "default", lower_matmul },
	{ "dot", "default", lower_matmul },	      { "vdot", "default", lower_matmul },
	{ "_int_mm", "default", lower_int_mm },	      { "linear", "default", lower_linear },
	{ "addmm", "default dtype", lower_addmm },    { "baddbmm", "default dtype", lower_addmm },
	{ "addmv", "default", lower_addmm },	      { "bilinear", "default", lower_bilinear },
	{ "_trilinear", "default", lower_trilinear }, { "outer", "default", lower_outer },
	{ "einsum", "default", lower_einsum },
};

OP_FAMILY(matmul_ops, "Matrix products", rows, OP_AUTOCAST | OP_SIZED);
