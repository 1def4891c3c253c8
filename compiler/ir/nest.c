// SPDX-License-Identifier: MIT
/* The arithmetic of strided views inside one loop nest. */
#include <stdlib.h>
#include <string.h>

#include "nest.h"
#include "uses.h"

static bool moves(const struct ir_dim *dim, int operand)
{
	return dim->size > 1 && dim->stride[operand];
}

bool ir_is_steered(const struct ir_node *node)
{
	for (int d = 0; d < node->nr_dims; d++) {
		if (ir_is_steered_dim(&node->dims[d]))
			return true;
	}
	return false;
}

bool ir_is_picked(const struct ir_node *node, int operand)
{
	for (int d = 0; d < node->nr_dims; d++) {
		if (node->dims[d].pick && node->dims[d].stride[operand])
			return true;
	}
	return false;
}

int ir_role_dims(const struct ir_node *node, enum muntin_role role)
{
	int count = 0;

	for (int d = 0; d < node->nr_dims; d++)
		count += node->dims[d].role == role;
	return count;
}

int64_t ir_role_size(const struct ir_node *node, enum muntin_role role)
{
	int64_t size = 1;

	for (int d = 0; d < node->nr_dims; d++) {
		if (node->dims[d].role == role)
			size = ir_multiply(size, node->dims[d].size);
	}
	return size;
}

int ir_role_last(const struct ir_node *node, enum muntin_role role)
{
	int d = node->nr_dims - 1;

	while (d >= 0 && node->dims[d].role != role)
		d--;
	return d;
}

bool ir_has_role(const struct ir_node *node, int operand, enum muntin_role role)
{
	for (int d = 0; d < node->nr_dims; d++) {
		if (node->dims[d].role == role && moves(&node->dims[d], operand))
			return true;
	}
	return false;
}

int64_t ir_operand_count(const struct ir_node *node, int operand)
{
	int64_t count = 1;

	for (int d = 0; d < node->nr_dims; d++) {
		if (moves(&node->dims[d], operand))
			count = ir_multiply(count, node->dims[d].size);
	}
	return count;
}

int64_t ir_nest_count(const struct ir_node *node)
{
	int64_t count = 1;

	for (int d = 0; d < node->nr_dims; d++)
		count = ir_multiply(count, node->dims[d].size);
	return count;
}

/* The span of the dimensions whose strides are not multiples of `period`, or of all for zero. */
static struct ir_span span_within(const struct ir_node *node, int operand, int64_t period)
{
	struct ir_span span = { node->operands[operand].offset, node->operands[operand].offset };

	for (int d = 0; d < node->nr_dims; d++) {
		int64_t stride = node->dims[d].stride[operand];

		if (!period || stride % period)
			*(stride < 0 ? &span.first : &span.last) +=
				stride * (node->dims[d].size - 1);
	}
	return span;
}

double ir_score_count(const struct ir_node *node)
{
	return (double)ir_nest_count(node) / (double)ir_role_size(node, MUNTIN_ROLE_K) /
	       (double)ir_role_size(node, MUNTIN_ROLE_V);
}

struct ir_span ir_operand_span(const struct ir_node *node, int operand)
{
	const struct ir_operand *view = &node->operands[operand];
	struct ir_span span = span_within(node, operand, 0);

	/* A start and a length cannot both be at their bounds. */
	if (view->buffer && ir_is_picked(node, operand)) {
		int64_t bytes = view->buffer->count * muntin_dtype_size(view->buffer->dtype);

		span.first = max64(span.first, 0);
		span.last = min64(span.last, bytes / muntin_dtype_size(view->dtype) - 1);
	}
	return span;
}

int ir_unit_dim(const struct ir_node *node, int operand)
{
	int best = -1;

	for (int d = 0; d < node->nr_dims; d++) {
		if (node->dims[d].size > 1 && node->dims[d].stride[operand] == 1 &&
		    (best < 0 || node->dims[d].size >= node->dims[best].size))
			best = d;
	}
	return best;
}

int ir_nest_order(const struct ir_node *node, int operand, int *dims)
{
	int count = 0;

	for (int d = 0; d < node->nr_dims; d++) {
		if (moves(&node->dims[d], operand))
			dims[count++] = d;
	}
	return count;
}

int ir_memory_order(const struct ir_node *node, int operand, int *dims)
{
	int count = 0;

	for (int d = 0; d < node->nr_dims; d++) {
		int64_t stride = llabs(node->dims[d].stride[operand]);
		int i;

		if (!moves(&node->dims[d], operand))
			continue;
		for (i = count++; i && llabs(node->dims[dims[i - 1]].stride[operand]) < stride; i--)
			dims[i] = dims[i - 1];
		dims[i] = d;
	}
	return count;
}

int64_t ir_run_length(const struct ir_node *node, int operand)
{
	int dims[IR_MAX_DIMS];
	int64_t run = 1;

	for (int i = ir_memory_order(node, operand, dims) - 1; i >= 0; i--) {
		if (node->dims[dims[i]].stride[operand] == run)
			run *= node->dims[dims[i]].size;
	}
	return run;
}

bool ir_is_nested(const struct ir_node *node, int operand)
{
	int dims[IR_MAX_DIMS];
	int64_t reach = 0;

	for (int i = ir_memory_order(node, operand, dims) - 1; i >= 0; i--) {
		int64_t stride = llabs(node->dims[dims[i]].stride[operand]);

		if (stride <= reach)
			return false;
		reach += stride * (node->dims[dims[i]].size - 1);
	}
	return true;
}

bool ir_covers(const struct ir_node *node, int operand)
{
	const struct ir_operand *view = &node->operands[operand];

	/* A scatter's result is one even when every index is on a dimension of size 1. */
	if (ir_kind(node)->updates && operand == 0 && node->nr_operands > 2)
		return false;
	return view->buffer && view->dtype == view->buffer->dtype && !ir_is_steered(node) &&
	       !ir_has_role(node, operand, MUNTIN_ROLE_INDEXED) && ir_is_nested(node, operand) &&
	       ir_operand_count(node, operand) == view->buffer->count;
}

bool ir_same_view(const struct ir_node *node, int a, int b)
{
	if (node->operands[a].buffer != node->operands[b].buffer ||
	    node->operands[a].dtype != node->operands[b].dtype ||
	    node->operands[a].offset != node->operands[b].offset)
		return false;
	for (int d = 0; d < node->nr_dims; d++) {
		if (node->dims[d].size > 1 && node->dims[d].stride[a] != node->dims[d].stride[b])
			return false;
	}
	return true;
}

bool ir_same_dims(const struct ir_node *a, const struct ir_node *b)
{
	if (a->nr_dims != b->nr_dims || ir_is_steered(a) || ir_is_steered(b))
		return false;
	for (int d = 0; d < a->nr_dims; d++) {
		if (a->dims[d].size != b->dims[d].size ||
		    memcmp(a->dims[d].stride, b->dims[d].stride, sizeof(a->dims[d].stride)) != 0)
			return false;
	}
	return true;
}

/* Two blocks of columns interleave in memory, yet are apart modulo the length of a row. */
static bool apart_modulo(const struct ir_node *a, int operand_a, const struct ir_node *b,
			 int operand_b)
{
	for (int d = 0; d < a->nr_dims; d++) {
		int64_t period = llabs(a->dims[d].stride[operand_a]), gap;
		struct ir_span x, y;

		if (!period)
			continue;
		x = span_within(a, operand_a, period);
		y = span_within(b, operand_b, period);
		gap = ((y.first - x.first) % period + period) % period;
		if (gap > x.last - x.first && gap + y.last - y.first < period)
			return true;
	}
	return false;
}

bool ir_may_overlap(const struct ir_node *a, int operand_a, const struct ir_node *b, int operand_b)
{
	const struct ir_operand *x = &a->operands[operand_a], *y = &b->operands[operand_b];

	if (!x->buffer || x->buffer != y->buffer)
		return false;
	if (muntin_dtype_size(x->dtype) != muntin_dtype_size(y->dtype))
		return true;
	return ir_spans_meet(ir_operand_span(a, operand_a), ir_operand_span(b, operand_b)) &&
	       !apart_modulo(a, operand_a, b, operand_b) &&
	       !apart_modulo(b, operand_b, a, operand_a);
}

bool ir_is_move(const struct ir_node *node)
{
	return node->kind == MUNTIN_CMD_MAP && !node->nr_insns;
}

bool ir_is_copy(const struct ir_node *node)
{
	return ir_is_move(node) && node->operands[1].buffer &&
	       node->operands[0].dtype == node->operands[1].dtype;
}

int ir_table_row(const struct ir_node *node)
{
	int along = -1;

	if (node->kind != MUNTIN_CMD_GATHER || node->nr_operands != 3)
		return -1;
	for (int d = 0; d < node->nr_dims - 1; d++) {
		if (!node->dims[d].stride[1])
			continue;
		if (along >= 0 || node->dims[d].stride[2])
			return -1;
		along = d;
	}
	return along;
}

bool ir_has_windows(const struct ir_node *node)
{
	return node->axes[0].extent || node->axes[1].extent;
}

bool ir_is_free_dim(const struct ir_node *node, int d)
{
	const struct ir_dim *dim = &node->dims[d];

	for (int a = 0; a < MUNTIN_WINDOW_AXES; a++) {
		if (node->axes[a].extent && node->axes[a].query_dim == d)
			return false;
	}
	return dim->stride[0] && !ir_is_steered_dim(dim) &&
	       ir_in_set(ir_kind(node)->free, dim->role);
}

static bool can_split(const struct ir_node *node, const struct ir_dim *dim)
{
	return !dim->shift && !ir_is_steered_dim(dim) && !ir_has_windows(node) &&
	       dim->role != MUNTIN_ROLE_INDEXED && !ir_in_set(ir_kind(node)->single, dim->role);
}

bool ir_split_dim(struct ir_node *node, int d, int64_t inner)
{
	struct ir_dim *dim = &node->dims[d];

	if (node->nr_dims == IR_MAX_DIMS || dim->size % inner || !can_split(node, dim))
		return false;
	memmove(dim + 1, dim, (node->nr_dims++ - d) * sizeof(*dim));
	dim[1].size = inner;
	dim->size /= inner;
	for (int i = 0; i < MUNTIN_MAX_OPERANDS; i++)
		dim->stride[i] *= inner;
	return true;
}

void ir_remove_dim(struct ir_node *node, int d)
{
	memmove(&node->dims[d], &node->dims[d + 1], (--node->nr_dims - d) * sizeof(node->dims[0]));
	for (int a = 0; a < MUNTIN_WINDOW_AXES; a++) {
		node->axes[a].window_dim -= node->axes[a].window_dim > d;
		node->axes[a].query_dim -= node->axes[a].query_dim > d;
		node->axes[a].key_dim -= node->axes[a].key_dim > d;
	}
}

void ir_narrow(struct ir_node *node, int d, int64_t start, int64_t size)
{
	int first = 0;

	/* On a rolled axis it is the shift that says which window comes first. */
	for (int a = 0; a < MUNTIN_WINDOW_AXES; a++) {
		struct muntin_window_axis *axis = &node->axes[a];

		if (axis->extent && axis->window_dim == d) {
			axis->shift = (axis->shift + start * node->dims[axis->query_dim].size) %
				      axis->extent;
			first = ir_first_program_operand(node);
		}
	}
	for (int i = first; i < node->nr_operands; i++)
		node->operands[i].offset += start * node->dims[d].stride[i];
	node->dims[d].size = size;
}

void ir_copy_operand(struct ir_node *to, int to_operand, const struct ir_node *from,
		     int from_operand)
{
	to->operands[to_operand] = from->operands[from_operand];
	for (int d = 0; d < to->nr_dims; d++)
		to->dims[d].stride[to_operand] = from->dims[d].stride[from_operand];
}

void ir_swap_operands(struct ir_node *node, int a, int b)
{
	struct ir_node old = *node;

	ir_copy_operand(node, a, &old, b);
	ir_copy_operand(node, b, &old, a);
}

void ir_transpose_product(struct ir_node *node)
{
	ir_swap_operands(node, 1, 2);
	for (int d = 0; d < node->nr_dims; d++) {
		enum muntin_role *role = &node->dims[d].role;

		if (*role == MUNTIN_ROLE_M || *role == MUNTIN_ROLE_N)
			*role = *role == MUNTIN_ROLE_M ? MUNTIN_ROLE_N : MUNTIN_ROLE_M;
	}
}

struct ir_node ir_detach(struct ir_graph *graph, struct ir_node *node, int operand,
			 enum muntin_dtype dtype, const int *dims, int nr_dims)
{
	struct ir_node copy = { .kind = MUNTIN_CMD_MAP, .origin = node->origin, .nr_operands = 2 };
	int old = operand ? 1 : 0, new = 1 - old;
	bool whole = operand && ir_is_constant(node->operands[operand].buffer) &&
		     ir_is_nested(node, operand);
	int64_t count = 1;

	copy.nr_dims = nr_dims;
	for (int i = nr_dims - 1; i >= 0; i--) {
		struct ir_dim *dim = &node->dims[dims[i]];

		copy.dims[i].size = dim->size;
		copy.dims[i].stride[old] = dim->stride[operand];
		copy.dims[i].limit = whole ? NULL : dim->limit;
		copy.dims[i].pick = whole ? NULL : dim->pick;
		copy.dims[i].stride[new] = dim->stride[operand] = copy.dims[i].pick ? 0 : count;
		count = ir_multiply(count, copy.dims[i].pick ? 1 : dim->size);
	}
	/* A limit on a single position says whether there is a result at all. */
	for (int d = 0; !operand && d < node->nr_dims; d++) {
		if (node->dims[d].limit && node->dims[d].size == 1)
			copy.dims[ir_add_dim(graph, &copy, MUNTIN_ROLE_PARALLEL, 1)].limit =
				node->dims[d].limit;
	}
	copy.operands[old] = node->operands[operand];
	copy.operands[new] = (struct ir_operand){ ir_add_buffer(graph, dtype, count), dtype, 0 };
	node->operands[operand] = copy.operands[new];
	return copy;
}
