// SPDX-License-Identifier: MIT
/* Operators that only change sizes and strides, and so cost nothing. */
#include <inttypes.h>

#include "builder/control.h"
#include "onnx/ops/families.h"

static struct tensor *lower_identity(struct node *n)
{
	return node_input(n, 0);
}

static struct tensor *lower_dropout(struct node *n)
{
	struct tensor *x = node_input(n, 0);

	if (node_known_int(n, 2, 0))
		ir_refuse(n->graph, "it is in training mode");
	node_yield(n, 1,
		   tensor_full(n->graph, n->opset < 10 ? x->dtype : MUNTIN_BOOL, &x->shape, 1));
	return x;
}

static struct tensor *lower_has_element(struct node *n)
{
	return tensor_bool(n->graph, node_has(n, 0));
}

/* What -1 stands for. A size that both shapes have cancels, so the rest may well be known. */
static struct number *size_left(struct tensor *x, struct number *const *sizes, int count, int open)
{
	struct number *divisor = number_known(x->graph, 1);
	unsigned int axes = AXES_BELOW(x->rank);

	for (int i = 0; i < count; i++) {
		int twin = 0;

		while (twin < x->rank && !(axes & AXIS(twin) && x->limit[twin] == sizes[i]))
			twin++;
		if (twin < x->rank)
			axes &= ~AXIS(twin);
		else if (i != open)
			divisor = number_apply(MUNTIN_OP_MUL, divisor, sizes[i]);
	}
	return number_apply(NUMBER_FLOOR_DIVIDE, shape_number_over(x->graph, &x->shape, axes),
			    divisor);
}

/* A fixed shape settles the size of one limited axis. */
static struct tensor *only_fit(struct tensor *x, const struct shape *shape)
{
	unsigned int limited = shape_limited_axes(&x->shape);

	if (__builtin_popcount(limited) != 1 || !tensor_count(x))
		return x;
	return tensor_fix(x, __builtin_ctz(limited),
			  shape_count(shape) / shape_count_over(&x->shape, ~limited));
}

/* The same as below, in numbers that may depend on data. The job checks that the counts agree. */
static struct tensor *reshape_sized(struct node *n, bool keeps_zeros)
{
	struct tensor *x = node_input(n, 0);
	struct number *total = shape_number_over(n->graph, &x->shape, ~0U), *sizes[IR_MAX_DIMS];
	int count, open = -1;
	struct number **given = node_sizes(n, 1, &count);
	struct shape shape = { 0 };

	ir_require(n->graph, count <= IR_MAX_DIMS, "its shape has too many sizes");
	for (int i = 0; i < count; i++) {
		int64_t size = number_is_known(given[i]) ? number_bounds(given[i]).low : 1;

		ir_require(n->graph, size >= (open < 0 ? -1 : 0), "a size is negative");
		sizes[i] = size || keeps_zeros ? given[i] : tensor_length(x, i);
		open = size < 0 ? i : open;
	}
	if (open >= 0)
		sizes[open] = size_left(x, sizes, count, open);
	for (int i = 0; i < count; i++)
		shape_append_number(&shape, sizes[i]);
	control_require(number_apply(MUNTIN_OP_EQ, total, shape_number_over(n->graph, &shape, ~0U)),
			"its shape does not hold its elements");
	return tensor_reshape(shape_limited_axes(&shape) ? x : only_fit(x, &shape), &shape);
}

static struct tensor *lower_reshape(struct node *n)
{
	bool keeps_zeros = node_int(n, "allowzero", 0);
	struct tensor *x = node_input(n, 0);
	struct shape shape = { 0 };
	struct ints sizes;

	if (shape_limited_axes(&x->shape) || (node_has(n, 1) && n->inputs[1]->sizes))
		return reshape_sized(n, keeps_zeros);
	sizes = node_known_ints(n, 1);
	for (int i = 0; i < sizes.count; i++)
		shape_append(n->graph, &shape,
			     sizes.at[i] || keeps_zeros ? sizes.at[i] : tensor_size(x, i));
	shape = shape_infer(shape, tensor_count(x));
	return tensor_reshape(x, &shape);
}

static struct tensor *lower_flatten(struct node *n)
{
	struct tensor *x = node_input(n, 0);
	int64_t axis = node_int(n, "axis", 1);
	unsigned int outer = AXES_BELOW(axis == x->rank ? x->rank : tensor_axis(x, axis));
	struct shape shape = { 0 };

	shape_append_number(&shape, shape_number_over(n->graph, &x->shape, outer));
	shape_append_number(&shape, shape_number_over(n->graph, &x->shape, ~outer));
	return tensor_reshape(x, &shape);
}

static struct tensor *lower_squeeze(struct node *n)
{
	struct ints axes = node_moved_ints(n, "axes", 1, 13);
	struct tensor *x = node_input(n, 0);
	unsigned int mask = node_axes(n, axes, x->rank);

	if (!axes.count && shape_limited_axes(&x->shape))
		ir_refuse(n->graph, "its rank would depend on data");
	for (int i = 0; i < x->rank; i++)
		x = mask & AXIS(i) && x->limit[i] ? tensor_fix(x, i, 1) : x;
	ir_require(n->graph, shape_count_over(&x->shape, mask) == 1,
		   "an axis of shape %s is not of size 1", shape_text(n->graph, &x->shape));
	return tensor_squeeze(x, axes.count ? mask : ~0U);
}

static struct tensor *lower_unsqueeze(struct node *n)
{
	struct ints axes = node_moved_ints(n, "axes", 1, 13);
	struct tensor *x = node_input(n, 0);
	unsigned int mask = node_axes(n, axes, x->rank + axes.count);

	ir_require(n->graph, __builtin_popcount(mask) == axes.count, "it names an axis twice");
	for (int i = 0; mask >> i; i++)
		x = mask & AXIS(i) ? tensor_unsqueeze(x, i) : x;
	return x;
}

static struct tensor *lower_transpose(struct node *n)
{
	struct ints perm = node_ints(n, "perm");
	struct tensor *x = node_input(n, 0);
	int order[IR_MAX_DIMS];

	ir_require(n->graph, !perm.count || perm.count == x->rank,
		   "it orders %d axes of the shape %s", perm.count,
		   shape_text(n->graph, &x->shape));
	for (int i = 0; i < x->rank; i++)
		order[i] = perm.count ? tensor_axis(x, perm.at[i]) : x->rank - 1 - i;
	return tensor_permute(x, order);
}

static struct tensor *lower_expand(struct node *n)
{
	struct shape shape = node_sized_shape(n, 1);
	struct tensor *x = node_input(n, 0);

	shape = shape_broadcast(n->graph, &x->shape, &shape);
	return tensor_expand(x, &shape);
}

/* Backwards, a start is clamped to the last element and an end to just before the first. */
static struct tensor *slice_axis(struct tensor *x, int64_t axis, struct number *from,
				 struct number *to, int64_t step)
{
	int64_t size = tensor_size(x, axis), start = number_bounds(from).low;
	int64_t end = number_bounds(to).low, distance;

	ir_require(x->graph, step, "its step is 0");
	step = max64(min64(step, IR_MAX_ELEMENTS), -IR_MAX_ELEMENTS);
	if (!number_is_known(from) || !number_is_known(to) || x->limit[tensor_axis(x, axis)]) {
		if (step < 0)
			ir_refuse(x->graph, "it goes backwards between places that depend on data");
		return tensor_between(x, axis, from, to, step);
	}
	if (step > 0) {
		start = slice_bound(start, size);
		distance = slice_bound(end, size) - start;
	} else {
		start = min64(slice_bound(start, size), size - 1);
		distance = start - (end < -size ? -1 : slice_bound(end, size));
	}
	if (distance <= 0)
		return tensor_narrow(x, axis, 0, 0);
	return tensor_slice(x, axis, start, (distance - 1) / max64(step, -step) + 1, step);
}

/* A slice is no longer than its axis, so its starts and ends may be any tensors. */
static struct number **slice_edges(struct node *n, const char *name, int input, int *count)
{
	struct tensor *t = n->opset < 10 ? NULL : node_ranked_input(n, input, 1, 1);
	struct ints given = node_ints(n, name);
	struct number **edges;

	if (t && (n->inputs[input]->sizes || known_elements(n->importer->known, t)))
		return node_sizes(n, input, count);
	*count = (int)min64(t ? t->size[0] : given.count, IR_MAX_DIMS + 1);
	edges = ir_alloc(n->graph, *count, sizeof(*edges));
	for (int i = 0; i < *count; i++)
		edges[i] = t ? number_of(tensor_select(t, 0, i)) :
			       number_known(n->graph, given.at[i]);
	return edges;
}

static struct tensor *lower_slice(struct node *n)
{
	struct ints axes = node_moved_ints(n, "axes", 3, 10), steps = node_known_ints(n, 4);
	int count, nr_ends;
	struct number **starts = slice_edges(n, "starts", 1, &count);
	struct number **ends = slice_edges(n, "ends", 2, &nr_ends);
	struct tensor *x = node_input(n, 0);

	ir_require(n->graph,
		   count <= x->rank && nr_ends == count && (!axes.count || axes.count == count) &&
			   (!steps.count || steps.count == count),
		   "its starts, ends, axes and steps do not match");
	for (int i = 0; i < count; i++) {
		/* A list has the registers for two starts that depend on data, with their sizes. */
		if (x->picks && x->picks->next)
			x = tensor_copy(x);
		x = slice_axis(x, axes.count ? axes.at[i] : i, starts[i], ends[i],
			       steps.count ? steps.at[i] : 1);
	}
	return x;
}

/* Without sizes the parts are equal, but for a shorter last one. */
static struct tensor *lower_split(struct node *n)
{
	struct ints sizes = node_moved_ints(n, "split", 1, 13);
	struct tensor *x = node_input(n, 0);
	int axis = node_axis(n, x, 0);
	int64_t total = x->size[axis], start = 0;

	if (x->limit[axis])
		ir_refuse(n->graph, SIZE_DEPENDS);
	ir_require(n->graph, n->nr_outputs && (!sizes.count || sizes.count == n->nr_outputs),
		   "its sizes do not match its outputs");
	for (int i = 0; i < n->nr_outputs; i++) {
		int64_t even = (total + n->nr_outputs - 1) / n->nr_outputs;
		int64_t length = sizes.count ? sizes.at[i] : min64(even, total - start);

		node_yield(n, i, tensor_narrow(x, axis, start, length));
		start += length;
	}
	ir_require(n->graph, start == total, "its sizes add up to %" PRId64 ", not %" PRId64, start,
		   total);
	return NULL;
}

static const struct onnx_row rows[] = {
	{ "Identity", 1, lower_identity, 0, ONNX_MOVES },
	{ "Dropout", 7, lower_dropout },
	{ "OptionalGetElement", 18, lower_identity },
	{ "OptionalHasElement", 18, lower_has_element, 0, ONNX_OWN_TYPE },
	{ "Reshape", 5, lower_reshape, 0, ONNX_MOVES },
	{ "Flatten", 1, lower_flatten, 0, ONNX_MOVES },
	{ "Squeeze", 1, lower_squeeze, 0, ONNX_MOVES },
	{ "Unsqueeze", 1, lower_unsqueeze, 0, ONNX_MOVES },
	{ "Transpose", 1, lower_transpose, 0, ONNX_MOVES },
	{ "Expand", 8, lower_expand, 0, ONNX_MOVES },
	{ "Slice", 1, lower_slice, 0, ONNX_MOVES },
	{ "Split", 2, lower_split, 0, ONNX_MOVES },
};

ONNX_FAMILY(onnx_views, "Views", rows, ONNX_SIZED);
