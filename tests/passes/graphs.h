/* SPDX-License-Identifier: MIT */
/* Builds float32 graphs as the front end would: one plain node an operator, nothing fused. */
#ifndef TESTS_GRAPHS_H
#define TESTS_GRAPHS_H

#include "ir/ir.h"

typedef struct ir_tensor tensor;

struct builder {
	struct ir_graph *graph;
	unsigned short seed[3]; /* for nrand48() and its kin */
};

/* A list of numbers, as its length and its elements. */
#define LIST(...) (int)ARRAY_SIZE(((int64_t[]){ __VA_ARGS__ })), ((int64_t[]){ __VA_ARGS__ })

/* From 0 to limit - 1. */
int64_t draw(struct builder *b, int64_t limit);

tensor input(struct builder *b, int rank, const int64_t *size);
tensor weight(struct builder *b, int rank, const int64_t *size);
tensor state(struct builder *b, int rank, const int64_t *size);
tensor positions(struct builder *b, int count, const int64_t *values);
void output(struct builder *b, tensor x);

/* Views. reshape() first copies what is not dense, and expand() adds leading dimensions. */
tensor permute(tensor x, int rank, const int64_t *order);
tensor transpose(tensor x, int first, int second);
tensor slice(tensor x, int d, int64_t start, int64_t size, int64_t step);
tensor expand(tensor x, int rank, const int64_t *size);
tensor reshape(struct builder *b, tensor x, int rank, const int64_t *size);

tensor clone_of(struct builder *b, tensor x);
void assign(struct builder *b, tensor to, tensor from);
void fill(struct builder *b, tensor to, double value);
tensor cat(struct builder *b, int d, int count, const tensor *parts);
tensor roll(struct builder *b, tensor x, int rank, const int64_t *shifts);
void index_copy(struct builder *b, tensor to, tensor rows, tensor from);

/* y, or the number, is the second source where the operation has one. y broadcasts. */
tensor apply(struct builder *b, enum muntin_op op, tensor x, double number);
tensor combine(struct builder *b, enum muntin_op op, tensor x, tensor y);

/* Over the last dimension. */
tensor normalize(struct builder *b, enum muntin_norm_mode mode, tensor x);
tensor layer_norm(struct builder *b, tensor x);
tensor sum(struct builder *b, tensor x);

tensor matmul(struct builder *b, tensor x, tensor y);
tensor linear(struct builder *b, tensor x, int64_t columns);
tensor conv2d(struct builder *b, tensor x, int64_t channels, int size, int stride, int padding);

/* Of [..., tokens, size] tensors, written out as matmul, softmax and matmul. */
tensor attention(struct builder *b, tensor q, tensor k, tensor v, const tensor *bias);

/* A transformer block on [batch, height, width, channels], attending within shifted windows. */
tensor window_block(struct builder *b, tensor x, int64_t window, int64_t shift, int64_t heads);
tensor mlp(struct builder *b, tensor x, int64_t hidden);

#endif
