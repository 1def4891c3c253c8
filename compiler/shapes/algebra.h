/* SPDX-License-Identifier: MIT */
/*
 * Simplification of integer expressions. The results hold while the symbols keep within the
 * bounds that they have now. Where the original divides by zero, the result may have a value.
 */
#ifndef SHAPES_ALGEBRA_H
#define SHAPES_ALGEBRA_H

#include "expr.h"

/* As expr_make(), for operands that are simplified already. */
struct expr *algebra_make(struct expr_pool *pool, enum expr_op op, struct expr *a, struct expr *b);

/* Simplifies from the leaves up, and puts each symbol's alias, if it has one, in its place. */
struct expr *algebra_simplify(struct expr_pool *pool, struct expr *expr);

/* Divides two simplified expressions by the factors that they share, which must not be zero. */
void algebra_cancel(struct expr_pool *pool, struct expr **a, struct expr **b);

#endif
