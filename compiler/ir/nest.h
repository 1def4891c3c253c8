/* SPDX-License-Identifier: MIT */
/* Questions about one loop nest, and edits that keep its meaning. */
#ifndef IR_NEST_H
#define IR_NEST_H

#include "kinds.h"

static inline int64_t div_up(int64_t a, int64_t b)
{
	return (a + b - 1) / b;
}

static inline int64_t round_up(int64_t a, int64_t b)
{
	return div_up(a, b) * b;
}

/* First and last, both included. */
struct ir_span {
	int64_t first, last;
};

static inline bool ir_spans_meet(struct ir_span a, struct ir_span b)
{
	return a.first <= b.last && b.first <= a.last;
}

static inline bool ir_is_steered_dim(const struct ir_dim *dim)
{
	return dim->limit || dim->pick;
}

/* Whether a dimension is limited or picked at run time, and whether the operand has a picked one. */
bool ir_is_steered(const struct ir_node *node);
bool ir_is_picked(const struct ir_node *node, int operand);

/* How many dimensions have a role, the product of their sizes, and the innermost or -1. */
int ir_role_dims(const struct ir_node *node, enum muntin_role role);
int64_t ir_role_size(const struct ir_node *node, enum muntin_role role);
int ir_role_last(const struct ir_node *node, enum muntin_role role);

/* Whether an operand moves along any dimension of a role. */
bool ir_has_role(const struct ir_node *node, int operand, enum muntin_role role);

/* The product of the sizes that an operand moves along, and of all sizes. Both saturate. */
int64_t ir_operand_count(const struct ir_node *node, int operand);
int64_t ir_nest_count(const struct ir_node *node);

/* The scores of an attention. */
double ir_score_count(const struct ir_node *node);

/* The elements that an operand may touch. */
struct ir_span ir_operand_span(const struct ir_node *node, int operand);

/* An operand's dimension of unit stride, or -1; and the elements of its contiguous runs. */
int ir_unit_dim(const struct ir_node *node, int operand);
int64_t ir_run_length(const struct ir_node *node, int operand);

/* These list the dimensions that an operand moves along, and return how many. */
int ir_nest_order(const struct ir_node *node, int operand, int *dims);
int ir_memory_order(const struct ir_node *node, int operand, int *dims); /* largest stride first */

/* Whether each stride passes all that the smaller ones reach, so that no element comes twice. */
bool ir_is_nested(const struct ir_node *node, int operand);

/* Whether an operand touches each element of its buffer, whatever any indices hold. */
bool ir_covers(const struct ir_node *node, int operand);

bool ir_same_view(const struct ir_node *node, int a, int b);

/* Whether two nests surely have the same sizes and strides. */
bool ir_same_dims(const struct ir_node *a, const struct ir_node *b);

/* False only if the two operands surely share no byte. */
bool ir_may_overlap(const struct ir_node *a, int operand_a, const struct ir_node *b, int operand_b);

/* A map with no program; ir_is_copy() also wants one type, and memory on both sides. */
bool ir_is_move(const struct ir_node *node);
bool ir_is_copy(const struct ir_node *node);

/* For a gather of whole rows by one index, as in an embedding: the dimension along a row. Or -1. */
int ir_table_row(const struct ir_node *node);

bool ir_has_windows(const struct ir_node *node);

/* Whether a dimension's positions can be computed apart, in any order. */
bool ir_is_free_dim(const struct ir_node *node, int d);

/* Makes dimension d into (size / inner, inner). Returns false if the kernel cannot have that. */
bool ir_split_dim(struct ir_node *node, int d, int64_t inner);
void ir_remove_dim(struct ir_node *node, int d);

/* Keeps positions start to start + size - 1 of a dimension. */
void ir_narrow(struct ir_node *node, int d, int64_t start, int64_t size);

/* Gives `to` the view that `from` has. The two nodes have the same dimensions. */
void ir_copy_operand(struct ir_node *to, int to_operand, const struct ir_node *from,
		     int from_operand);
void ir_swap_operands(struct ir_node *node, int a, int b);
/* Swaps a matmul's factors, and so its M and N. */
void ir_transpose_product(struct ir_node *node);

/*
 * Points an operand at a new dense temporary, whose dimensions lie in the order given,
 * and returns the copy from the old view to the new, or back if it is the result.
 * The copy is steered as the node is, unless it can take the whole of a constant.
 */
struct ir_node ir_detach(struct ir_graph *graph, struct ir_node *node, int operand,
			 enum muntin_dtype dtype, const int *dims, int nr_dims);

#endif
