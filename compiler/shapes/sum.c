/* SPDX-License-Identifier: MIT */
/*
 * Sums and products in normal form. sum_build() turns a form into an expression and notes
 * the form in it. Any expression that was not built so counts as one opaque factor.
 */
#include <assert.h>
#include <stdlib.h>

#include "sum.h"

int64_t common_divisor(int64_t a, int64_t b)
{
	while (b) {
		int64_t rest = a % b;

		a = b;
		b = rest;
	}
	return llabs(a);
}

static bool is_small(int64_t value)
{
	return value >= -SUM_MAX_COEFFICIENT && value <= SUM_MAX_COEFFICIENT;
}

static struct sum create(struct expr_pool *pool, int64_t constant, int room)
{
	return (struct sum){ constant, 0,
			     ir_alloc(pool->graph, (size_t)room, sizeof(struct term)) };
}

static const struct sum *keep(struct expr_pool *pool, struct sum sum)
{
	struct sum *kept = ir_alloc(pool->graph, 1, sizeof(*kept));

	*kept = sum;
	return kept;
}

const struct sum *sum_of(struct expr_pool *pool, struct expr *expr)
{
	if (!expr->sum) {
		bool constant = expr->op == EXPR_INTEGER && is_small(expr->integer);
		struct sum sum = create(pool, constant ? expr->integer : 0, 1);

		if (!constant)
			sum.terms[sum.count++] = (struct term){ 1, expr };
		expr->sum = keep(pool, sum);
	}
	return expr->sum;
}

static struct sum without_zeros(struct expr_pool *pool, const struct sum *sum)
{
	struct sum copy = create(pool, sum->constant, sum->count);

	for (int i = 0; i < sum->count; i++) {
		if (sum->terms[i].coefficient)
			copy.terms[copy.count++] = sum->terms[i];
	}
	return copy;
}

struct sum sum_copy(struct expr_pool *pool, struct expr *expr)
{
	return without_zeros(pool, sum_of(pool, expr));
}

struct expr *sum_build(struct expr_pool *pool, const struct sum *sum)
{
	bool small = is_small(sum->constant) && sum->count <= SUM_MAX_TERMS;
	struct expr *result = NULL;

	for (int i = 0; i < sum->count; i++) {
		int64_t coefficient = sum->terms[i].coefficient;
		struct expr *term = sum->terms[i].product;

		if (!coefficient)
			continue;
		if (coefficient != 1)
			term = expr_make(pool, EXPR_MUL, expr_integer(pool, coefficient), term);
		result = result ? expr_make(pool, EXPR_ADD, result, term) : term;
		small = small && is_small(coefficient);
	}
	if (!result)
		return expr_integer(pool, sum->constant);
	if (sum->constant)
		result = expr_make(pool, EXPR_ADD, result, expr_integer(pool, sum->constant));
	if (small && !result->sum)
		result->sum = keep(pool, without_zeros(pool, sum));
	return result;
}

struct expr *sum_add(struct expr_pool *pool, struct expr *a, int64_t scale, struct expr *b)
{
	const struct sum *left = sum_of(pool, a), *right = sum_of(pool, b);
	struct sum sum =
		create(pool, left->constant + scale * right->constant, left->count + right->count);

	for (int i = 0, k = 0; i < left->count || k < right->count; sum.count++) {
		struct term *term = &sum.terms[sum.count];

		if (k == right->count ||
		    (i < left->count && left->terms[i].product->id <= right->terms[k].product->id))
			*term = left->terms[i++];
		else
			term->product = right->terms[k].product;
		if (k < right->count && right->terms[k].product == term->product)
			term->coefficient += scale * right->terms[k++].coefficient;
	}
	return sum_build(pool, &sum);
}

int64_t sum_divisor(const struct sum *sum, int64_t start)
{
	for (int i = 0; i < sum->count; i++)
		start = common_divisor(start, sum->terms[i].coefficient);
	return start;
}

void sum_divide(struct sum *sum, int64_t divisor)
{
	sum->constant = floor_divide(sum->constant, divisor);
	for (int i = 0; i < sum->count; i++)
		sum->terms[i].coefficient /= divisor;
}

static bool product_insert(struct product *product, struct expr *factor)
{
	int at = product->count;

	if (at == SUM_MAX_FACTORS)
		return false;
	for (; at > 0 && product->factors[at - 1]->id > factor->id; at--)
		product->factors[at] = product->factors[at - 1];
	product->factors[at] = factor;
	product->count++;
	return true;
}

bool product_remove(struct product *product, const struct expr *factor)
{
	int at = 0;

	while (at < product->count && product->factors[at] != factor)
		at++;
	if (at == product->count)
		return false;
	for (product->count--; at < product->count; at++)
		product->factors[at] = product->factors[at + 1];
	return true;
}

/* Leaves room for one more factor. */
static struct product factors_of(struct term term)
{
	struct product product = { .coefficient = term.coefficient };
	struct expr *rest = term.product;

	for (; rest->op == EXPR_MUL && product.count < SUM_MAX_FACTORS - 2; rest = rest->args[0])
		product_insert(&product, rest->args[1]);
	product_insert(&product, rest);
	return product;
}

struct expr *product_build(struct expr_pool *pool, const struct product *product)
{
	struct expr *result = product->count ? product->factors[0] : expr_integer(pool, 1);

	for (int i = 1; i < product->count; i++)
		result = expr_make(pool, EXPR_MUL, result, product->factors[i]);
	if (!is_small(product->coefficient) && product->count)
		return expr_make(pool, EXPR_MUL, expr_integer(pool, product->coefficient), result);
	return sum_add(pool, expr_integer(pool, 0), product->coefficient, result);
}

/* The factors that every term has. */
static struct product shared_factors(const struct sum *sum)
{
	struct product shared = factors_of(sum->terms[0]);

	if (sum->constant)
		shared.count = 0;
	for (int i = 1; i < sum->count; i++) {
		struct product own = factors_of(sum->terms[i]);

		for (int k = shared.count - 1; k >= 0; k--) {
			if (!product_remove(&own, shared.factors[k]))
				product_remove(&shared, shared.factors[k]);
		}
	}
	return shared;
}

struct product product_of(struct expr_pool *pool, struct expr *expr)
{
	const struct sum *sum = sum_of(pool, expr);

	if (!sum->count)
		return (struct product){ .coefficient = sum->constant };
	if (sum->count == 1 && !sum->constant)
		return factors_of(sum->terms[0]);

	struct product shared = shared_factors(sum);

	shared.coefficient = sum_divisor(sum, sum->constant);
	assert(shared.coefficient > 0); /* no term's coefficient is 0 */

	struct expr *rest = expr_integer(pool, sum->constant / shared.coefficient);

	for (int i = 0; i < sum->count; i++) {
		struct product own = factors_of(sum->terms[i]);

		own.coefficient /= shared.coefficient;
		for (int k = 0; k < shared.count; k++)
			product_remove(&own, shared.factors[k]);
		rest = sum_add(pool, rest, 1, product_build(pool, &own));
	}
	product_insert(&shared, rest);
	return shared;
}

struct expr *sum_multiply(struct expr_pool *pool, struct expr *a, struct expr *b)
{
	struct product product = product_of(pool, a), other = product_of(pool, b);

	product.coefficient *= other.coefficient;
	for (int i = 0; i < other.count; i++) {
		if (!product_insert(&product, other.factors[i]))
			return expr_make(pool, EXPR_MUL, a, b);
	}
	return product_build(pool, &product);
}
