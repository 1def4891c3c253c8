/* SPDX-License-Identifier: MIT */
/*
 * Expressions over sizes, with Python's arithmetic. A truth value is 0 or 1.
 *
 * A pool holds each distinct expression once, so equal pointers mean equal expressions
 * and whatever is computed about one can be kept in it.
 */
#ifndef SHAPES_EXPR_H
#define SHAPES_EXPR_H

#include "ir/ir.h"

/* Every walk over an expression recurses, and this bounds the stack that it needs. */
#define EXPR_MAX_DEPTH 1000

enum expr_op {
	EXPR_INTEGER,
	EXPR_REAL,
	EXPR_SYMBOL,

	EXPR_ADD,
	EXPR_MUL,
	EXPR_FLOOR_DIV,
	EXPR_MOD,
	EXPR_TRUE_DIV,
	EXPR_POW,
	EXPR_MIN,
	EXPR_MAX,
	EXPR_BIT_AND,
	EXPR_BIT_OR,
	EXPR_BIT_XOR,

	EXPR_EQ,
	EXPR_NE,
	EXPR_LT,
	EXPR_LE,
	EXPR_GT,
	EXPR_GE,

	EXPR_AND,
	EXPR_OR,
	EXPR_NOT,
	EXPR_IF, /* condition, then, else */

	/* From a real to an integer. */
	EXPR_FLOOR,
	EXPR_CEIL,
	EXPR_TRUNC,
	EXPR_ROUND,

	/* From a real to a real. */
	EXPR_FLOAT,
	EXPR_SQRT,
	EXPR_LOG2,
	EXPR_SIN,
	EXPR_COS,
	EXPR_TAN,
	EXPR_ASIN,
	EXPR_ACOS,
	EXPR_ATAN,
	EXPR_SINH,
	EXPR_COSH,
	EXPR_TANH,

	EXPR_NR_OPS,
};

/* How tightly Python binds, loosest first. */
enum expr_level {
	LEVEL_IF,
	LEVEL_OR,
	LEVEL_AND,
	LEVEL_NOT,
	LEVEL_COMPARE,
	LEVEL_BIT_OR,
	LEVEL_BIT_XOR,
	LEVEL_BIT_AND,
	LEVEL_SHIFT,
	LEVEL_SUM,
	LEVEL_PRODUCT,
	LEVEL_SIGN,
	LEVEL_POWER,
	LEVEL_CALL,
};

struct expr_op_info {
	const char *name; /* as Python writes it */
	int nr_args;
	enum expr_level level;
	double (*function)(double); /* from EXPR_FLOOR on */
};

extern const struct expr_op_info expr_ops[EXPR_NR_OPS];

#define RANGE_INFINITY INT64_MAX

/* What is known of a value while the symbols keep within their bounds. */
struct range {
	enum {
		RANGE_UNKNOWN, /* may be anything, or nothing, as after a division by zero */
		RANGE_INTEGER, /* from low to high, which may be -RANGE_INFINITY and RANGE_INFINITY */
		RANGE_REAL, /* exactly `real` */
	} kind;
	int64_t low, high;
	double real;
};

struct symbol {
	struct symbol *next; /* in the order of creation */
	struct expr *expr;
	const char *name;
	int64_t low, high; /* set by symbol_bound() */
	int64_t target; /* a search stays as near to this as it can */
	int64_t value; /* what a search found */
	struct expr *alias; /* algebra_simplify() puts this in the symbol's place */
	struct symbol *group; /* scratch, for symbol_group() */
	bool of_input; /* an input's sizes settle it, and no data does */
	bool requested; /* the user gave one of those sizes */
};

struct sum;

struct expr {
	enum expr_op op;
	unsigned int id; /* grows with the time of creation */
	int depth;
	bool has_reals; /* so the laws of integers may fail */
	struct expr *args[3];
	union {
		int64_t integer;
		double real;
	};
	struct symbol *symbol;
	struct expr *next; /* in its bucket */

	/* Kept results. Those with a stamp hold while it equals the pool's. */
	uint64_t range_stamp, visit_stamp;
	struct range range;
	struct expr *simplified;
	const struct sum *sum;
};

struct expr_pool {
	struct ir_graph *graph;
	struct expr **buckets;
	unsigned int nr_buckets, nr_exprs;
	struct symbol *symbols, *last_symbol;
	uint64_t range_stamp, visit_stamp;
	uint64_t steps; /* operations evaluated so far, by which searches measure their work */
};

struct expr_list {
	struct expr **items;
	int count, capacity;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is the name being declared */
#define expr_for_each_symbol(each, pool) \
	for (struct symbol *each = (pool)->symbols; each; each = each->next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* expr.c. These build exactly what they are asked for; algebra.h simplifies. */
struct expr_pool *expr_pool_create(struct ir_graph *graph);
struct expr *expr_integer(struct expr_pool *pool, int64_t value);
struct expr *expr_real(struct expr_pool *pool, double value);
struct expr *expr_make(struct expr_pool *pool, enum expr_op op, struct expr *a, struct expr *b);
struct expr *expr_if(struct expr_pool *pool, struct expr *condition, struct expr *then,
		     struct expr *otherwise);
struct expr *expr_negate(struct expr_pool *pool, struct expr *value);

/* Finds the symbol of that name, or makes one that may be any integer. */
struct expr *expr_symbol(struct expr_pool *pool, const char *name, size_t length);
void symbol_bound(struct expr_pool *pool, struct symbol *symbol, int64_t low, int64_t high);

/* The representative of the symbols that were joined by setting one's `group` to another. */
struct symbol *symbol_group(struct symbol *symbol);

void expr_list_add(struct expr_pool *pool, struct expr_list *list, struct expr *item);
bool expr_list_has(const struct expr_list *list, const struct expr *item);

/* The symbols that an expression mentions, each once. */
struct expr_list expr_symbols(struct expr_pool *pool, struct expr *expr);

static inline bool expr_is(const struct expr *expr, int64_t value)
{
	return expr->op == EXPR_INTEGER && expr->integer == value;
}

/* range.c */
enum truth {
	TRUTH_NO,
	TRUTH_YES,
	TRUTH_OPEN,
};

struct range expr_range(struct expr_pool *pool, struct expr *expr);
enum truth expr_truth(struct expr_pool *pool, struct expr *expr);

/* Returns false unless the symbols' bounds leave one value, and that is a whole number. */
bool expr_value(struct expr_pool *pool, struct expr *expr, int64_t *value);

/* Python's //, for operands above INT64_MIN. The divisor is not 0. */
int64_t floor_divide(int64_t a, int64_t b);

/* print.c. The expression as Python, cut short with "..." after about `limit` characters. */
const char *expr_text(struct expr_pool *pool, const struct expr *expr, size_t limit);

/* Leaves room for two expressions and their explanation in the message of an ir_fail(). */
#define EXPR_BRIEF 200

#endif
