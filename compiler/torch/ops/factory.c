// SPDX-License-Identifier: MIT
/*
 * Operators that make a tensor from numbers.
 *
 * A row's variant is the value to fill with. An empty tensor is zeros, so that no result
 * depends on what memory held before.
 */
#include <math.h>
#include <stdlib.h>

#include "torch/ops/families.h"

#define GIVEN_VALUE (-1)

static struct tensor *filled(struct op *op, const struct shape *shape, enum muntin_dtype fallback)
{
	struct tensor *value = op_scalar(op, "fill_value", op->variant);

	return tensor_expand(tensor_cast(value, op_dtype(op, "dtype", fallback)), shape);
}

static struct tensor *lower_full(struct op *op)
{
	struct tensor *value = op_tensor(op, "fill_value");
	struct shape shape = op_shape(op, "size");

	return filled(op, &shape, value ? op_result_type(op, &value, 1) : op_default_float(op));
}

static struct tensor *lower_new_full(struct op *op)
{
	struct shape shape = op_shape(op, "size");

	return filled(op, &shape, op_operand(op, 0)->dtype);
}

static struct tensor *lower_full_like(struct op *op)
{
	return filled(op, &op_operand(op, 0)->shape, op_operand(op, 0)->dtype);
}

static struct tensor *lower_scalar_tensor(struct op *op)
{
	return tensor_cast(op_operand(op, 0), op_dtype(op, "dtype", op_default_float(op)));
}

static struct number *count_at_run_time(struct op *op, struct tensor *const *bounds)
{
	struct number *start, *end;
	int64_t step = bounds[2]->integer;

	if (tensor_is_float(bounds[0]) || tensor_is_float(bounds[1]) ||
	    tensor_is_float(bounds[2]) || bounds[2]->form != TENSOR_NUMBER)
		op_refuse(op, "its 'end' depends on data");
	op_require(op, step && step != INT64_MIN, "its step is out of range");
	start = number_of(bounds[step < 0]);
	end = number_with(MUNTIN_OP_ADD, number_of(bounds[step > 0]), llabs(step) - 1);
	return number_with(NUMBER_FLOOR_DIVIDE, number_apply(MUNTIN_OP_SUB, end, start),
			   llabs(step));
}

static struct number *arange_length(struct op *op, enum muntin_dtype dtype,
				    struct tensor *const *bounds)
{
	const struct tensor *start = bounds[0], *end = bounds[1], *step = bounds[2];
	double length = ceil((end->real - start->real) / step->real);

	/* With a bound that depends on data, the graph may still know how many there are. */
	if (start->form != TENSOR_NUMBER || end->form != TENSOR_NUMBER ||
	    step->form != TENSOR_NUMBER) {
		if (!op->nr_results || !op->traced[0].has_sizes)
			return count_at_run_time(op, bounds);
		return number_known(op->graph, shape_count(&op->traced[0].shape));
	}
	if (dtype == MUNTIN_S64 && !tensor_is_float(start) && !tensor_is_float(end) &&
	    step->integer)
		length = (double)-floor_div(start->integer - end->integer, step->integer);
	op_require(op, length >= 0 && length <= IR_MAX_ELEMENTS,
		   "its range is reversed or endless");
	return number_known(op->graph, (int64_t)length);
}

/* Eager works in double or in int64, whatever the result's type. */
static struct tensor *lower_arange(struct op *op)
{
	struct tensor *bounds[] = { op_scalar(op, "start", 0), op_required_tensor(op, "end"),
				    op_scalar(op, "step", 1) };
	enum muntin_dtype dtype = op_dtype(op, "dtype", op_result_type(op, bounds, 3));
	enum muntin_dtype wide = muntin_dtype_is_float(dtype) ? MUNTIN_F64 : MUNTIN_S64;
	struct shape shape = { 0 };
	struct tensor *x;

	shape_append_number(&shape, arange_length(op, dtype, bounds));
	x = tensor_expand(tensor_positions(op->graph, MUNTIN_S32, shape.size[0], 0), &shape);
	if (op_find_argument(op, "step"))
		x = mul(tensor_cast(x, wide), tensor_cast(bounds[2], wide));
	if (op_find_argument(op, "start"))
		x = add(tensor_cast(x, wide), tensor_cast(bounds[0], wide));
	return tensor_cast(x, dtype);
}

/* Each half counts from its own end, so that both ends are exact. */
static struct tensor *lower_linspace(struct op *op)
{
	int64_t steps = op_int(op, "steps", 0);
	enum muntin_dtype dtype = op_dtype(op, "dtype", op_default_float(op));
	enum muntin_dtype bound = muntin_dtype_is_float(dtype) ? MUNTIN_F64 : dtype;
	struct tensor *start = tensor_cast(tensor_cast(op_operand(op, 0), bound), MUNTIN_F64);
	struct tensor *end = tensor_cast(tensor_cast(op_operand(op, 1), bound), MUNTIN_F64);
	struct tensor *step = divide(sub(end, start), max64(steps - 1, 1));
	struct tensor *i = tensor_positions(op->graph, MUNTIN_S32, steps, 0);

	return tensor_cast(where(lt(i, max64(steps / 2, 1)), add(start, mul(step, i)),
				 sub(end, mul(step, sub(steps - 1, i)))),
			   dtype);
}

static struct tensor *lower_eye(struct op *op)
{
	int64_t rows = op_int(op, "n", 0), columns = op_int(op, "m", rows);

	return tensor_cast(eq(tensor_positions(op->graph, MUNTIN_S32, rows, 1),
			      tensor_positions(op->graph, MUNTIN_S32, columns, 0)),
			   op_dtype(op, "dtype", op_default_float(op)));
}

static const struct op_row rows[] = {
	{ "empty", "memory_format", lower_full, 0 },
	{ "empty_strided", "default", lower_full, 0 },
	{ "empty_permuted", "default", lower_full, 0 },
	{ "zeros", "default", lower_full, 0 },
	{ "_efficientzerotensor", "default", lower_full, 0 },
	{ "ones", "default", lower_full, 1 },
	{ "full", "default", lower_full, GIVEN_VALUE },
	{ "new_empty", "default", lower_new_full, 0 },
	{ "new_empty_strided", "default", lower_new_full, 0 },
	{ "new_zeros", "default", lower_new_full, 0 },
	{ "new_ones", "default", lower_new_full, 1 },
	{ "new_full", "default", lower_new_full, GIVEN_VALUE },
	{ "empty_like", "default", lower_full_like },
	{ "zeros_like", "default", lower_full_like },
	{ "ones_like", "default", lower_full_like, 1 },
	{ "full_like", "default", lower_full_like, GIVEN_VALUE },
	{ "scalar_tensor", "default", lower_scalar_tensor },
	{ "arange", "default start start_step", lower_arange },
	{ "linspace", "default", lower_linspace },
	{ "eye", "default m", lower_eye },
};

OP_FAMILY(factory_ops, "New tensors", rows, OP_SIZED);
