/* SPDX-License-Identifier: MIT */
/*
 * Rewriting rules for division, remainder and comparison, over the normal form of sum.h.
 * They prove what intervals cannot, such as (2*s + 1) // 2 == s, and they keep the size
 * after any number of strided layers down to one division.
 */
#include "algebra.h"
#include "sum.h"

void algebra_cancel(struct expr_pool *pool, struct expr **a, struct expr **b)
{
	struct product left = product_of(pool, *a), right = product_of(pool, *b);

	if (!left.coefficient || !right.coefficient)
		return;

	int64_t divisor = common_divisor(left.coefficient, right.coefficient);

	for (int i = left.count - 1; i >= 0; i--) {
		if (product_remove(&right, left.factors[i]))
			product_remove(&left, left.factors[i]);
	}
	left.coefficient /= divisor;
	right.coefficient /= divisor;
	*a = product_build(pool, &left);
	*b = product_build(pool, &right);
}

/* The value of a positive constant that the normal form can hold, or 0. */
static int64_t small_divisor(const struct expr *expr)
{
	bool small = expr->op == EXPR_INTEGER && expr->integer > 0 &&
		     expr->integer <= SUM_MAX_COEFFICIENT;

	return small ? expr->integer : 0;
}

/* Splits a into divisor*quotient + rest, where the divisor divides no coefficient of the rest. */
static struct sum split_multiples(struct expr_pool *pool, struct expr *a, int64_t divisor,
				  struct sum *rest)
{
	struct sum quotient = sum_copy(pool, a);

	*rest = sum_copy(pool, a);
	rest->constant -= floor_divide(rest->constant, divisor) * divisor;
	for (int i = 0; i < rest->count; i++)
		(rest->terms[i].coefficient % divisor ? &quotient : rest)->terms[i].coefficient = 0;
	sum_divide(&quotient, divisor);
	return quotient;
}

static struct expr *fold(struct expr_pool *pool, struct expr *expr)
{
	struct range range = expr_range(pool, expr);

	if (range.kind == RANGE_REAL)
		return expr_real(pool, range.real);
	if (range.kind == RANGE_INTEGER && range.low == range.high)
		return expr_integer(pool, range.low);
	return expr;
}

/* (x // a + y) // b is (x + a*y) // (a*b). Returns NULL for a sum of another form. */
static struct expr *merge_divisions(struct expr_pool *pool, const struct sum *sum, int64_t divisor)
{
	for (int i = 0; i < sum->count; i++) {
		struct expr *inner = sum->terms[i].product;

		if (sum->terms[i].coefficient != 1 || inner->op != EXPR_FLOOR_DIV)
			continue;

		int64_t first = small_divisor(inner->args[1]);

		if (!first || first * divisor > SUM_MAX_COEFFICIENT)
			continue;

		struct expr *others = sum_add(pool, sum_build(pool, sum), -1, inner);

		return algebra_make(pool, EXPR_FLOOR_DIV,
				    sum_add(pool, inner->args[0], first, others),
				    expr_integer(pool, first * divisor));
	}
	return NULL;
}

static struct expr *divide(struct expr_pool *pool, struct expr *a, struct expr *b)
{
	algebra_cancel(pool, &a, &b);
	if (!small_divisor(b))
		return expr_make(pool, EXPR_FLOOR_DIV, a, b);

	struct sum rest, quotient = split_multiples(pool, a, b->integer, &rest);
	int64_t shared = sum_divisor(&rest, b->integer), divisor = b->integer / shared;

	sum_divide(&rest, shared);

	struct expr *part = merge_divisions(pool, &rest, divisor);

	if (!part)
		part = fold(pool, expr_make(pool, EXPR_FLOOR_DIV, sum_build(pool, &rest),
					    expr_integer(pool, divisor)));
	return sum_add(pool, sum_build(pool, &quotient), 1, part);
}

static struct expr *modulo(struct expr_pool *pool, struct expr *a, struct expr *b)
{
	struct expr *dividend = a, *divisor = b;
	struct sum rest;

	algebra_cancel(pool, &dividend, &divisor);
	if (expr_is(divisor, 1))
		return expr_integer(pool, 0);
	if (!small_divisor(b))
		return expr_make(pool, EXPR_MOD, a, b);
	split_multiples(pool, a, b->integer, &rest);
	return expr_make(pool, EXPR_MOD, sum_build(pool, &rest), b);
}

/* Compares a - b with zero, written with the positive terms on the left and the rest on the right. */
static struct expr *compare(struct expr_pool *pool, enum expr_op op, struct expr *a, struct expr *b)
{
	bool equality = op == EXPR_EQ || op == EXPR_NE, any_positive = false;

	if (equality && a->op == EXPR_MOD && expr_is(b, 0)) {
		struct expr *dividend = a->args[0], *modulus = a->args[1];

		algebra_cancel(pool, &dividend, &modulus);
		a = modulo(pool, dividend, modulus);
	}

	struct expr *difference = sum_add(pool, a, -1, b);
	struct sum left = sum_copy(pool, difference), right = sum_copy(pool, difference);
	int64_t divisor = sum_divisor(&left, 0);

	if (equality && divisor && left.constant % divisor)
		return expr_integer(pool, op == EXPR_NE);
	for (int i = 0; i < left.count; i++) {
		any_positive |= left.terms[i].coefficient > 0;
		(left.terms[i].coefficient > 0 ? &right : &left)->terms[i].coefficient = 0;
	}
	(any_positive ? &left : &right)->constant = 0;
	sum_divide(&right, -1);
	if (equality && divisor) {
		sum_divide(&left, divisor);
		sum_divide(&right, divisor);
	}
	if (equality && !any_positive)
		return expr_make(pool, op, sum_build(pool, &right), sum_build(pool, &left));
	return expr_make(pool, op, sum_build(pool, &left), sum_build(pool, &right));
}

static struct expr *extreme(struct expr_pool *pool, enum expr_op op, struct expr *a, struct expr *b)
{
	if (expr_truth(pool, compare(pool, EXPR_LE, a, b)) == TRUTH_YES)
		return op == EXPR_MIN ? a : b;
	if (expr_truth(pool, compare(pool, EXPR_GE, a, b)) == TRUTH_YES)
		return op == EXPR_MIN ? b : a;
	return a->id < b->id ? expr_make(pool, op, b, a) : expr_make(pool, op, a, b);
}

static struct expr *rewrite(struct expr_pool *pool, enum expr_op op, struct expr *a, struct expr *b)
{
	switch (op) {
	case EXPR_ADD:
		return sum_add(pool, a, 1, b);
	case EXPR_MUL:
		return sum_multiply(pool, a, b);
	case EXPR_FLOOR_DIV:
		return divide(pool, a, b);
	case EXPR_MOD:
		return modulo(pool, a, b);
	case EXPR_MIN:
	case EXPR_MAX:
		return extreme(pool, op, a, b);
	case EXPR_EQ ... EXPR_GE:
		return compare(pool, op, a, b);
	default:
		return expr_make(pool, op, a, b);
	}
}

struct expr *algebra_make(struct expr_pool *pool, enum expr_op op, struct expr *a, struct expr *b)
{
	if (!b || a->has_reals || b->has_reals)
		return fold(pool, expr_make(pool, op, a, b));
	return fold(pool, rewrite(pool, op, a, b));
}

static struct expr *simplify(struct expr_pool *pool, struct expr *expr)
{
	if (!expr->args[0])
		return fold(pool, expr->symbol && expr->symbol->alias ? expr->symbol->alias : expr);
	if (expr->visit_stamp == pool->visit_stamp)
		return expr->simplified;

	struct expr *args[3] = { simplify(pool, expr->args[0]) };

	for (size_t i = 1; i < ARRAY_SIZE(args) && expr->args[i]; i++)
		args[i] = simplify(pool, expr->args[i]);
	if (expr->op == EXPR_IF && args[0]->op == EXPR_INTEGER)
		expr->simplified = args[0]->integer ? args[1] : args[2];
	else if (expr->op == EXPR_IF)
		expr->simplified = fold(pool, expr_if(pool, args[0], args[1], args[2]));
	else
		expr->simplified = algebra_make(pool, expr->op, args[0], args[1]);
	expr->visit_stamp = pool->visit_stamp;
	return expr->simplified;
}

struct expr *algebra_simplify(struct expr_pool *pool, struct expr *expr)
{
	pool->visit_stamp++;
	return simplify(pool, expr);
}
