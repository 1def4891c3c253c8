// SPDX-License-Identifier: MIT
/* Operators for test graphs. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "graphs.h"

int64_t draw(struct builder *b, int64_t limit)
{
	return nrand48(b->seed) % limit;
}

static tensor like(struct builder *b, tensor x)
{
	return ir_add_temporary(b->graph, MUNTIN_F32, x.rank, x.size);
}

tensor input(struct builder *b, int rank, const int64_t *size)
{
	return ir_add_input(b->graph, "x", MUNTIN_F32, rank, size);
}

/* Scaled so that a sum over the last dimension keeps its inputs' magnitude. */
static void *random_values(struct builder *b, tensor x)
{
	float *values = ir_alloc(b->graph, ir_tensor_count(&x), sizeof(float));

	for (int64_t i = 0; i < ir_tensor_count(&x); i++)
		values[i] =
			(float)((erand48(b->seed) - 0.5) * 3 / sqrt((double)x.size[x.rank - 1]));
	return values;
}

tensor weight(struct builder *b, int rank, const int64_t *size)
{
	tensor x = ir_add_temporary(b->graph, MUNTIN_F32, rank, size);

	x.buffer = ir_add_weight(b->graph, "w", MUNTIN_F32, x.buffer->count, random_values(b, x));
	return x;
}

tensor state(struct builder *b, int rank, const int64_t *size)
{
	tensor shape = ir_add_temporary(b->graph, MUNTIN_F32, rank, size);

	return ir_add_state(b->graph, "s", MUNTIN_F32, rank, size, random_values(b, shape));
}

tensor positions(struct builder *b, int count, const int64_t *values)
{
	tensor x = ir_add_temporary(b->graph, MUNTIN_S64, LIST(count));
	void *data = ir_alloc(b->graph, count, sizeof(*values));

	x.buffer = ir_add_weight(b->graph, "i", MUNTIN_S64, count,
				 memcpy(data, values, count * sizeof(*values)));
	return x;
}

void output(struct builder *b, tensor x)
{
	ir_add_output(b->graph, "y", &x, NULL);
}

tensor permute(tensor x, int rank, const int64_t *order)
{
	tensor y = x;

	for (int d = 0; d < rank; d++) {
		y.size[d] = x.size[order[d]];
		y.stride[d] = x.stride[order[d]];
	}
	return y;
}

tensor transpose(tensor x, int first, int second)
{
	int64_t order[IR_MAX_DIMS];

	for (int d = 0; d < x.rank; d++)
		order[d] = d == first ? second : d == second ? first : d;
	return permute(x, x.rank, order);
}

tensor slice(tensor x, int d, int64_t start, int64_t size, int64_t step)
{
	x.offset += start * x.stride[d];
	x.size[d] = size;
	x.stride[d] *= step;
	return x;
}

tensor expand(tensor x, int rank, const int64_t *size)
{
	tensor y = x;

	y.rank = rank;
	for (int d = 0; d < rank; d++) {
		int old = d - (rank - x.rank);

		y.size[d] = size[d];
		y.stride[d] = old < 0 || x.size[old] == 1 ? 0 : x.stride[old];
	}
	return y;
}

tensor reshape(struct builder *b, tensor x, int rank, const int64_t *size)
{
	tensor y = ir_add_temporary(b->graph, MUNTIN_F32, rank, size), dense = like(b, x);

	if (memcmp(x.stride, dense.stride, x.rank * sizeof(x.stride[0])) != 0)
		x = clone_of(b, x);
	y.buffer = x.buffer;
	y.offset = x.offset;
	return y;
}

tensor clone_of(struct builder *b, tensor x)
{
	tensor y = like(b, x);

	assign(b, y, x);
	return y;
}

void assign(struct builder *b, tensor to, tensor from)
{
	from = expand(from, to.rank, to.size);
	ir_add_copy(b->graph, &to, &from);
}

/* A node over all of its result's dimensions. */
static struct ir_node *node_over(struct builder *b, unsigned int kind, tensor result)
{
	struct ir_node *node = ir_add_node(b->graph, kind);

	for (int d = 0; d < result.rank; d++)
		ir_add_dim(b->graph, node, MUNTIN_ROLE_PARALLEL, result.size[d]);
	ir_add_operand(b->graph, node, &result, NULL);
	return node;
}

static void add_insn(struct builder *b, struct ir_node *node, enum muntin_op op, int first,
		     int second, double number)
{
	struct muntin_insn insn = {
		.op = op, .compute = MUNTIN_F32, .dtype = MUNTIN_F32, .src = { first, second }
	};

	memcpy(&insn.immediate, &number, sizeof(number));
	ir_add_insn(b->graph, node, insn);
}

void fill(struct builder *b, tensor to, double value)
{
	add_insn(b, node_over(b, MUNTIN_CMD_MAP, to), MUNTIN_OP_COPY, MUNTIN_SRC_IMMEDIATE, 0,
		 value);
}

tensor cat(struct builder *b, int d, int count, const tensor *parts)
{
	tensor y = parts[0];
	int64_t start = 0;

	for (int i = 1; i < count; i++)
		y.size[d] += parts[i].size[d];
	y = like(b, y);
	for (int i = 0; i < count; start += parts[i++].size[d])
		assign(b, slice(y, d, start, parts[i].size[d], 1), parts[i]);
	return y;
}

tensor roll(struct builder *b, tensor x, int rank, const int64_t *shifts)
{
	tensor y = like(b, x);
	struct ir_node *node = node_over(b, IR_ROLL, y);

	ir_add_operand(b->graph, node, &x, NULL);
	for (int d = 0; d < rank; d++)
		node->dims[d].shift = (-shifts[d] % x.size[d] + x.size[d]) % x.size[d];
	return y;
}

void index_copy(struct builder *b, tensor to, tensor rows, tensor from)
{
	struct ir_node *node = ir_add_node(b->graph, MUNTIN_CMD_SCATTER);
	int dims[IR_MAX_DIMS] = { 0 };

	for (int d = 0; d < from.rank; d++)
		dims[d] = ir_add_dim(b->graph, node, MUNTIN_ROLE_PARALLEL, from.size[d]);
	dims[0] = ir_add_dim(b->graph, node, MUNTIN_ROLE_INDEXED, to.size[0]);
	ir_add_operand(b->graph, node, &to, dims);
	ir_add_operand(b->graph, node, &from, NULL);
	ir_add_operand(b->graph, node, &rows, NULL);
}

tensor apply(struct builder *b, enum muntin_op op, tensor x, double number)
{
	tensor y = like(b, x);

	add_insn(b, ir_add_copy(b->graph, &y, &x), op, 1,
		 muntin_op_sources(op) > 1 ? MUNTIN_SRC_IMMEDIATE : 0, number);
	return y;
}

tensor combine(struct builder *b, enum muntin_op op, tensor x, tensor y)
{
	tensor z = like(b, x);
	struct ir_node *node = ir_add_copy(b->graph, &z, &x);

	y = expand(y, x.rank, x.size);
	add_insn(b, node, op, 1, ir_add_operand(b->graph, node, &y, NULL), 0);
	return z;
}

tensor normalize(struct builder *b, enum muntin_norm_mode mode, tensor x)
{
	tensor y = like(b, x);
	struct ir_node *node = node_over(b, MUNTIN_CMD_NORM, y);

	ir_add_operand(b->graph, node, &x, NULL);
	node->dims[x.rank - 1].role = MUNTIN_ROLE_K;
	node->mode = mode;
	node->epsilon = 0.01;
	return y;
}

static tensor add_bias(struct builder *b, tensor x)
{
	return combine(b, MUNTIN_OP_ADD, x, weight(b, LIST(x.size[x.rank - 1])));
}

tensor layer_norm(struct builder *b, tensor x)
{
	tensor gain = apply(b, MUNTIN_OP_ADD, weight(b, LIST(x.size[x.rank - 1])), 1);

	return add_bias(b, combine(b, MUNTIN_OP_MUL, normalize(b, MUNTIN_NORM_LAYER, x), gain));
}

tensor sum(struct builder *b, tensor x)
{
	tensor y = like(b, slice(x, x.rank - 1, 0, 1, 1));
	struct ir_node *node = node_over(b, MUNTIN_CMD_REDUCE, expand(y, x.rank, x.size));

	ir_add_operand(b->graph, node, &x, NULL);
	node->dims[x.rank - 1].role = MUNTIN_ROLE_K;
	node->mode = MUNTIN_COMBINE_SUM;
	return y;
}

tensor matmul(struct builder *b, tensor x, tensor y)
{
	int m = x.rank - 2, n = x.rank - 1, dims[IR_MAX_DIMS];
	tensor z = x, shape = x;
	struct ir_node *node;

	z.size[n] = y.size[y.rank - 1];
	z = like(b, z);
	node = node_over(b, MUNTIN_CMD_MATMUL, z);
	node->dims[m].role = MUNTIN_ROLE_M;
	node->dims[n].role = MUNTIN_ROLE_N;
	for (int d = 0; d < x.rank; d++)
		dims[d] = d;
	dims[n] = ir_add_dim(b->graph, node, MUNTIN_ROLE_K, x.size[n]);
	ir_add_operand(b->graph, node, &x, dims);

	shape.size[m] = x.size[n];
	shape.size[n] = z.size[n];
	y = expand(y, shape.rank, shape.size);
	dims[m] = dims[n];
	dims[n] = n;
	ir_add_operand(b->graph, node, &y, dims);
	return z;
}

tensor linear(struct builder *b, tensor x, int64_t columns)
{
	return add_bias(b, matmul(b, x,
				  transpose(weight(b, LIST(columns, x.size[x.rank - 1])), 0, 1)));
}

static tensor pad(struct builder *b, tensor x, int64_t padding)
{
	tensor y = ir_add_temporary(b->graph, MUNTIN_F32,
				    LIST(x.size[0], x.size[1], x.size[2] + 2 * padding,
					 x.size[3] + 2 * padding));
	tensor inside = y;

	for (int d = 2; d < 4; d++) {
		fill(b, slice(inside, d, 0, padding, 1), 0);
		fill(b, slice(inside, d, padding + x.size[d], padding, 1), 0);
		inside = slice(inside, d, padding, x.size[d], 1);
	}
	assign(b, inside, x);
	return y;
}

tensor conv2d(struct builder *b, tensor x, int64_t channels, int size, int stride, int padding)
{
	tensor w = reshape(b, weight(b, LIST(channels, x.size[1] * size * size)),
			   LIST(channels, x.size[1], size, size));
	struct ir_node *node;
	tensor y;

	if (padding)
		x = pad(b, x, padding);
	y = ir_add_temporary(b->graph, MUNTIN_F32,
			     LIST(x.size[0], channels, (x.size[2] - size) / stride + 1,
				  (x.size[3] - size) / stride + 1));
	node = node_over(b, MUNTIN_CMD_MATMUL, y);
	for (int d = 0; d < 4; d++)
		node->dims[d].role = d == 1 ? MUNTIN_ROLE_N : MUNTIN_ROLE_M;

	x.rank = 6;
	for (int d = 2; d < 4; d++) {
		x.size[d + 2] = size;
		x.stride[d + 2] = x.stride[d];
		x = slice(x, d, 0, y.size[d], stride);
		ir_add_dim(b->graph, node, MUNTIN_ROLE_K, size);
	}
	ir_add_dim(b->graph, node, MUNTIN_ROLE_K, x.size[1]);
	ir_add_operand(b->graph, node, &x, (int[]){ 0, 6, 2, 3, 4, 5 });
	ir_add_operand(b->graph, node, &w, (int[]){ 1, 6, 4, 5 });
	return y;
}

tensor attention(struct builder *b, tensor q, tensor k, tensor v, const tensor *bias)
{
	tensor scores = matmul(b, q, transpose(k, k.rank - 2, k.rank - 1));

	scores = apply(b, MUNTIN_OP_MUL, scores, 1 / sqrt((double)q.size[q.rank - 1]));
	if (bias)
		scores = combine(b, MUNTIN_OP_ADD, scores, *bias);
	return matmul(b, normalize(b, MUNTIN_NORM_SOFTMAX, scores), v);
}

tensor mlp(struct builder *b, tensor x, int64_t hidden)
{
	tensor y = apply(b, MUNTIN_OP_GELU, linear(b, layer_norm(b, x), hidden), 0);

	return combine(b, MUNTIN_OP_ADD, x, linear(b, y, x.size[x.rank - 1]));
}

tensor window_block(struct builder *b, tensor x, int64_t window, int64_t shift, int64_t heads)
{
	int64_t n = x.size[0], rows = x.size[1] / window, columns = x.size[2] / window;
	int64_t channels = x.size[3], tokens = window * window;
	tensor bias = weight(b, LIST(rows * columns, heads, tokens, tokens)), qkv[3];
	tensor y = roll(b, layer_norm(b, x), LIST(0, -shift, -shift));

	y = transpose(reshape(b, y, LIST(n, rows, window, columns, window, channels)), 2, 3);
	y = reshape(b, y, LIST(n, rows * columns, tokens, channels));
	for (int i = 0; i < 3; i++)
		qkv[i] =
			transpose(reshape(b, linear(b, y, channels),
					  LIST(n, rows * columns, tokens, heads, channels / heads)),
				  2, 3);
	y = transpose(attention(b, qkv[0], qkv[1], qkv[2], &bias), 2, 3);
	y = linear(b, reshape(b, y, LIST(n, rows, columns, window, window, channels)), channels);
	y = roll(b, reshape(b, transpose(y, 2, 3), x.rank, x.size), LIST(0, shift, shift));
	return mlp(b, combine(b, MUNTIN_OP_ADD, x, y), 2 * channels);
}
