/* SPDX-License-Identifier: MIT */
/*
 * Evaluation, by interval arithmetic. When every symbol has one value it is exact, so the
 * same code computes a size, checks a guard, and rules out a region of a search.
 *
 * Nothing wraps round: a bound past 64 bits becomes infinite, and the value is then no
 * longer exact. Reals are computed only from exact operands.
 */
#include <math.h>

#include "expr.h"

/* Stands for RANGE_INFINITY in 128 bits, where it is beyond any product of finite bounds. */
#define WIDE_INFINITY ((__int128)1 << 126)

static const struct range unknown = { .kind = RANGE_UNKNOWN };

int64_t floor_divide(int64_t a, int64_t b)
{
	return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static __int128 lesser(__int128 a, __int128 b)
{
	return a < b ? a : b;
}

static __int128 greater(__int128 a, __int128 b)
{
	return a > b ? a : b;
}

static struct range between(__int128 low, __int128 high)
{
	return (struct range){
		.kind = RANGE_INTEGER,
		.low = (int64_t)greater(-RANGE_INFINITY, lesser(low, RANGE_INFINITY - 1)),
		.high = (int64_t)lesser(RANGE_INFINITY, greater(high, 1 - RANGE_INFINITY)),
	};
}

static struct range exactly(__int128 value)
{
	return between(value, value);
}

static struct range real(double value)
{
	return (struct range){ .kind = RANGE_REAL, .real = value };
}

static bool is_exact(struct range range)
{
	return range.kind == RANGE_REAL || (range.kind == RANGE_INTEGER && range.low == range.high);
}

static double as_real(struct range exact)
{
	return exact.kind == RANGE_REAL ? exact.real : (double)exact.low;
}

static bool is_infinite(int64_t bound)
{
	return bound == RANGE_INFINITY || bound == -RANGE_INFINITY;
}

static __int128 infinity_times(int64_t a, int64_t b)
{
	if (!a || !b)
		return 0;
	return (a < 0) == (b < 0) ? WIDE_INFINITY : -WIDE_INFINITY;
}

static __int128 multiply_bounds(int64_t a, int64_t b)
{
	return is_infinite(a) || is_infinite(b) ? infinity_times(a, b) : (__int128)a * b;
}

static __int128 divide_bounds(int64_t a, int64_t b)
{
	return is_infinite(a) ? infinity_times(a, b) : floor_divide(a, b);
}

/* For an operation that is monotonic in each operand. */
static struct range corners(__int128 (*apply)(int64_t, int64_t), struct range a, struct range b)
{
	__int128 p = apply(a.low, b.low), q = apply(a.low, b.high);
	__int128 r = apply(a.high, b.low), s = apply(a.high, b.high);

	return between(lesser(lesser(p, q), lesser(r, s)), greater(greater(p, q), greater(r, s)));
}

static struct range add(struct range a, struct range b)
{
	bool no_low = is_infinite(a.low) || is_infinite(b.low);
	bool no_high = is_infinite(a.high) || is_infinite(b.high);

	return between(no_low ? -WIDE_INFINITY : (__int128)a.low + b.low,
		       no_high ? WIDE_INFINITY : (__int128)a.high + b.high);
}

static struct range modulo(struct range a, struct range b)
{
	struct range quotient = corners(divide_bounds, a, b);

	if (is_exact(quotient) && is_exact(b))
		return add(a, exactly(-(__int128)quotient.low * b.low));
	if (is_exact(quotient) && !quotient.low)
		return a;
	if (b.low > 0)
		return between(0, b.high - !is_infinite(b.high));
	return between(b.low + !is_infinite(b.low), 0);
}

static struct range power(struct range base, struct range exponent)
{
	struct range result = exactly(1);

	if (!is_exact(exponent) || exponent.low < 0)
		return unknown;
	for (int64_t bits = exponent.low; bits; bits >>= 1) {
		if (bits & 1)
			result = corners(multiply_bounds, result, base);
		base = corners(multiply_bounds, base, base);
	}
	return result;
}

static struct range verdict(bool always, bool never)
{
	return between(always, !never);
}

static struct range apply_to_integers(enum expr_op op, struct range a, struct range b)
{
	bool exact = is_exact(a) && is_exact(b);
	bool same = exact && a.low == b.low, apart = a.high < b.low || b.high < a.low;
	bool may_be_zero = b.low <= 0 && b.high >= 0;

	switch (op) {
	case EXPR_ADD:
		return add(a, b);
	case EXPR_MUL:
		return corners(multiply_bounds, a, b);
	case EXPR_FLOOR_DIV:
		return may_be_zero ? unknown : corners(divide_bounds, a, b);
	case EXPR_MOD:
		return may_be_zero ? unknown : modulo(a, b);
	case EXPR_POW:
		return power(a, b);
	case EXPR_MIN:
		return between(lesser(a.low, b.low), lesser(a.high, b.high));
	case EXPR_MAX:
		return between(greater(a.low, b.low), greater(a.high, b.high));
	case EXPR_BIT_AND:
		return exact ? exactly(a.low & b.low) : unknown;
	case EXPR_BIT_OR:
		return exact ? exactly(a.low | b.low) : unknown;
	case EXPR_BIT_XOR:
		return exact ? exactly(a.low ^ b.low) : unknown;
	case EXPR_EQ:
		return verdict(same, apart);
	case EXPR_NE:
		return verdict(apart, same);
	case EXPR_LT:
		return verdict(a.high < b.low, a.low >= b.high);
	case EXPR_LE:
		return verdict(a.high <= b.low, a.low > b.high);
	case EXPR_GT:
		return verdict(a.low > b.high, a.high <= b.low);
	case EXPR_GE:
		return verdict(a.low >= b.high, a.high < b.low);
	default:
		return unknown;
	}
}

static double real_modulo(double a, double b)
{
	double rest = fmod(a, b);

	return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static struct range apply_to_reals(enum expr_op op, double a, double b)
{
	switch (op) {
	case EXPR_ADD:
		return real(a + b);
	case EXPR_MUL:
		return real(a * b);
	case EXPR_FLOOR_DIV:
		return b == 0 ? unknown : real(round((a - real_modulo(a, b)) / b));
	case EXPR_MOD:
		return b == 0 ? unknown : real(real_modulo(a, b));
	case EXPR_TRUE_DIV:
		return b == 0 ? unknown : real(a / b);
	case EXPR_POW:
		return isfinite(pow(a, b)) ? real(pow(a, b)) : unknown;
	case EXPR_MIN:
		return real(b < a ? b : a);
	case EXPR_MAX:
		return real(b > a ? b : a);
	case EXPR_EQ:
		return exactly(a == b);
	case EXPR_NE:
		return exactly(a != b);
	case EXPR_LT:
		return exactly(a < b);
	case EXPR_LE:
		return exactly(a <= b);
	case EXPR_GT:
		return exactly(a > b);
	case EXPR_GE:
		return exactly(a >= b);
	default:
		return unknown;
	}
}

static struct range apply_binary(enum expr_op op, struct range a, struct range b)
{
	bool gives_real = op == EXPR_TRUE_DIV || (op == EXPR_POW && b.high < 0);

	if (a.kind == RANGE_INTEGER && b.kind == RANGE_INTEGER && !gives_real)
		return apply_to_integers(op, a, b);
	if (is_exact(a) && is_exact(b))
		return apply_to_reals(op, as_real(a), as_real(b));
	return unknown;
}

static struct range whole(double value)
{
	return fabs(value) < 0x1p63 && value == trunc(value) ? exactly((int64_t)value) : unknown;
}

static struct range apply_function(enum expr_op op, struct range a)
{
	if (op < EXPR_FLOAT && a.kind == RANGE_INTEGER)
		return a;
	if (!is_exact(a))
		return unknown;

	double result = expr_ops[op].function(as_real(a));

	if (op < EXPR_FLOAT)
		return whole(result);
	return isfinite(result) || op == EXPR_FLOAT ? real(result) : unknown;
}

static enum truth truth_of(struct range range)
{
	if (range.kind == RANGE_UNKNOWN)
		return TRUTH_OPEN;
	if (is_exact(range))
		return as_real(range) != 0 ? TRUTH_YES : TRUTH_NO;
	return range.low > 0 || range.high < 0 ? TRUTH_YES : TRUTH_OPEN;
}

/* As in Python, the branch not taken may divide by zero. */
static struct range choose(struct range condition, struct range then, struct range otherwise)
{
	enum truth truth = truth_of(condition);

	if (truth != TRUTH_OPEN)
		return truth == TRUTH_YES ? then : otherwise;
	if (condition.kind != RANGE_INTEGER || then.kind != RANGE_INTEGER ||
	    otherwise.kind != RANGE_INTEGER)
		return unknown;
	return between(lesser(then.low, otherwise.low), greater(then.high, otherwise.high));
}

static struct range apply(const struct expr *expr, const struct range *args)
{
	switch (expr->op) {
	case EXPR_INTEGER:
		return exactly(expr->integer);
	case EXPR_REAL:
		return real(expr->real);
	case EXPR_SYMBOL:
		return between(expr->symbol->low, expr->symbol->high);
	case EXPR_AND:
		return choose(args[0], args[1], exactly(0));
	case EXPR_OR:
		if (args[0].kind == RANGE_INTEGER && args[0].low == 0 && args[0].high == 1)
			return choose(args[0], exactly(1), args[1]);
		return choose(args[0], args[0], args[1]);
	case EXPR_NOT:
		return choose(args[0], exactly(0), exactly(1));
	case EXPR_IF:
		return choose(args[0], args[1], args[2]);
	default:
		if (expr_ops[expr->op].function)
			return apply_function(expr->op, args[0]);
		return apply_binary(expr->op, args[0], args[1]);
	}
}

struct range expr_range(struct expr_pool *pool, struct expr *expr)
{
	if (expr->range_stamp != pool->range_stamp) {
		struct range args[3] = { 0 };

		for (int i = 0; i < expr_ops[expr->op].nr_args; i++)
			args[i] = expr_range(pool, expr->args[i]);
		expr->range = apply(expr, args);
		expr->range_stamp = pool->range_stamp;
		pool->steps++;
	}
	return expr->range;
}

enum truth expr_truth(struct expr_pool *pool, struct expr *expr)
{
	return truth_of(expr_range(pool, expr));
}

bool expr_value(struct expr_pool *pool, struct expr *expr, int64_t *value)
{
	struct range range = expr_range(pool, expr);

	if (range.kind == RANGE_REAL)
		range = whole(range.real);
	if (!is_exact(range))
		return false;
	*value = range.low;
	return true;
}
