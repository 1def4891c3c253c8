/* SPDX-License-Identifier: MIT */
/*
 * The normal form of an integer expression: a constant, and products with coefficients.
 * A factor is a symbol, an operation other than + and *, or a sum. Products of sums are not
 * multiplied out, so the form stays small and shared factors stay in sight.
 */
#ifndef SHAPES_SUM_H
#define SHAPES_SUM_H

#include "expr.h"

/* Past these, an expression is left as it is. They keep all arithmetic within 64 bits. */
#define SUM_MAX_COEFFICIENT INT32_MAX
#define SUM_MAX_TERMS 64
#define SUM_MAX_FACTORS 32

struct term {
	int64_t coefficient; /* never 0 */
	struct expr *product;
};

struct sum {
	int64_t constant;
	int count;
	struct term *terms; /* in the order of their products' ids */
};

struct product {
	int64_t coefficient;
	int count;
	struct expr *factors[SUM_MAX_FACTORS]; /* in the order of their ids */
};

const struct sum *sum_of(struct expr_pool *pool, struct expr *expr);
struct expr *sum_build(struct expr_pool *pool, const struct sum *sum);

/* A copy, for the caller to change. sum_build() drops the terms that become zero. */
struct sum sum_copy(struct expr_pool *pool, struct expr *expr);

/* a + scale*b, and a*b. */
struct expr *sum_add(struct expr_pool *pool, struct expr *a, int64_t scale, struct expr *b);
struct expr *sum_multiply(struct expr_pool *pool, struct expr *a, struct expr *b);

/* The greatest common divisor of `start` and the coefficients. */
int64_t sum_divisor(const struct sum *sum, int64_t start);

/* Divides the coefficients exactly, and the constant rounding down. */
void sum_divide(struct sum *sum, int64_t divisor);

/* An expression as a coefficient and factors, with all that its terms share taken out. */
struct product product_of(struct expr_pool *pool, struct expr *expr);
struct expr *product_build(struct expr_pool *pool, const struct product *product);

/* Takes one factor out, if it is there. */
bool product_remove(struct product *product, const struct expr *factor);

int64_t common_divisor(int64_t a, int64_t b);

#endif
