/* SPDX-License-Identifier: MIT */
/* The pool of expressions: a chained hash table that gives each distinct one a single node. */
#include <math.h>
#include <string.h>

#include <xxhash.h>

#include "expr.h"

#define FIRST_NR_BUCKETS 64
#define MAX_EXPRS 1000000

static double identity(double value)
{
	return value;
}

const struct expr_op_info expr_ops[EXPR_NR_OPS] = {
	[EXPR_INTEGER] = { "", 0, LEVEL_CALL, NULL },
	[EXPR_REAL] = { "", 0, LEVEL_CALL, NULL },
	[EXPR_SYMBOL] = { "", 0, LEVEL_CALL, NULL },
	[EXPR_ADD] = { "+", 2, LEVEL_SUM, NULL },
	[EXPR_MUL] = { "*", 2, LEVEL_PRODUCT, NULL },
	[EXPR_FLOOR_DIV] = { "//", 2, LEVEL_PRODUCT, NULL },
	[EXPR_MOD] = { "%", 2, LEVEL_PRODUCT, NULL },
	[EXPR_TRUE_DIV] = { "/", 2, LEVEL_PRODUCT, NULL },
	[EXPR_POW] = { "**", 2, LEVEL_POWER, NULL },
	[EXPR_MIN] = { "min", 2, LEVEL_CALL, NULL },
	[EXPR_MAX] = { "max", 2, LEVEL_CALL, NULL },
	[EXPR_BIT_AND] = { "&", 2, LEVEL_BIT_AND, NULL },
	[EXPR_BIT_OR] = { "|", 2, LEVEL_BIT_OR, NULL },
	[EXPR_BIT_XOR] = { "^", 2, LEVEL_BIT_XOR, NULL },
	[EXPR_EQ] = { "==", 2, LEVEL_COMPARE, NULL },
	[EXPR_NE] = { "!=", 2, LEVEL_COMPARE, NULL },
	[EXPR_LT] = { "<", 2, LEVEL_COMPARE, NULL },
	[EXPR_LE] = { "<=", 2, LEVEL_COMPARE, NULL },
	[EXPR_GT] = { ">", 2, LEVEL_COMPARE, NULL },
	[EXPR_GE] = { ">=", 2, LEVEL_COMPARE, NULL },
	[EXPR_AND] = { "and", 2, LEVEL_AND, NULL },
	[EXPR_OR] = { "or", 2, LEVEL_OR, NULL },
	[EXPR_NOT] = { "not", 1, LEVEL_NOT, NULL },
	[EXPR_IF] = { "if", 3, LEVEL_IF, NULL },
	[EXPR_FLOOR] = { "floor", 1, LEVEL_CALL, floor },
	[EXPR_CEIL] = { "ceil", 1, LEVEL_CALL, ceil },
	[EXPR_TRUNC] = { "trunc", 1, LEVEL_CALL, trunc },
	[EXPR_ROUND] = { "round", 1, LEVEL_CALL, roundeven },
	[EXPR_FLOAT] = { "float", 1, LEVEL_CALL, identity },
	[EXPR_SQRT] = { "sqrt", 1, LEVEL_CALL, sqrt },
	[EXPR_LOG2] = { "log2", 1, LEVEL_CALL, log2 },
	[EXPR_SIN] = { "sin", 1, LEVEL_CALL, sin },
	[EXPR_COS] = { "cos", 1, LEVEL_CALL, cos },
	[EXPR_TAN] = { "tan", 1, LEVEL_CALL, tan },
	[EXPR_ASIN] = { "asin", 1, LEVEL_CALL, asin },
	[EXPR_ACOS] = { "acos", 1, LEVEL_CALL, acos },
	[EXPR_ATAN] = { "atan", 1, LEVEL_CALL, atan },
	[EXPR_SINH] = { "sinh", 1, LEVEL_CALL, sinh },
	[EXPR_COSH] = { "cosh", 1, LEVEL_CALL, cosh },
	[EXPR_TANH] = { "tanh", 1, LEVEL_CALL, tanh },
};

struct expr_pool *expr_pool_create(struct ir_graph *graph)
{
	struct expr_pool *pool = ir_alloc(graph, 1, sizeof(*pool));

	pool->graph = graph;
	pool->nr_buckets = FIRST_NR_BUCKETS;
	pool->buckets = ir_alloc(graph, pool->nr_buckets, sizeof(struct expr *));
	pool->range_stamp = 1;
	return pool;
}

/* A symbol's `integer` is the hash of its name, so one key serves every kind of node. */
static struct expr **bucket_of(const struct expr_pool *pool, const struct expr *expr)
{
	uint64_t key[5] = { expr->op, (uint64_t)expr->integer };

	for (size_t i = 0; i < ARRAY_SIZE(expr->args) && expr->args[i]; i++)
		key[2 + i] = expr->args[i]->id;
	return &pool->buckets[XXH3_64bits(key, sizeof(key)) % pool->nr_buckets];
}

static void insert(struct expr_pool *pool, struct expr *expr)
{
	struct expr **bucket = bucket_of(pool, expr);

	expr->next = *bucket;
	*bucket = expr;
}

static void grow(struct expr_pool *pool)
{
	struct expr **old = pool->buckets;
	unsigned int nr_old = pool->nr_buckets;

	pool->buckets = ir_alloc(pool->graph, 4 * (size_t)nr_old, sizeof(struct expr *));
	pool->nr_buckets = 4 * nr_old;
	for (unsigned int i = 0; i < nr_old; i++) {
		for (struct expr *expr = old[i], *next; expr; expr = next) {
			next = expr->next;
			insert(pool, expr);
		}
	}
}

static struct expr *create(struct expr_pool *pool, const struct expr *key)
{
	if (pool->nr_exprs == MAX_EXPRS)
		ir_fail(pool->graph, "the symbolic sizes have more than %d terms", MAX_EXPRS);
	if (pool->nr_exprs == pool->nr_buckets)
		grow(pool);

	struct expr *expr = ir_alloc(pool->graph, 1, sizeof(*expr));

	*expr = *key;
	expr->id = pool->nr_exprs++;
	expr->has_reals = key->op == EXPR_REAL || key->op == EXPR_TRUE_DIV || key->op == EXPR_POW ||
			  key->op >= EXPR_FLOAT;
	for (size_t i = 0; i < ARRAY_SIZE(key->args) && key->args[i]; i++) {
		if (expr->depth <= key->args[i]->depth)
			expr->depth = key->args[i]->depth + 1;
		if (key->op < EXPR_FLOOR)
			expr->has_reals |= key->args[i]->has_reals;
	}
	if (expr->depth > EXPR_MAX_DEPTH)
		ir_fail(pool->graph, "a symbolic size is more than %d operations deep",
			EXPR_MAX_DEPTH);
	insert(pool, expr);
	return expr;
}

static struct expr *intern(struct expr_pool *pool, const struct expr *key)
{
	for (struct expr *expr = *bucket_of(pool, key); expr; expr = expr->next) {
		if (expr->op == key->op && expr->integer == key->integer &&
		    expr->args[0] == key->args[0] && expr->args[1] == key->args[1] &&
		    expr->args[2] == key->args[2])
			return expr;
	}
	return create(pool, key);
}

struct expr *expr_integer(struct expr_pool *pool, int64_t value)
{
	return intern(pool, &(struct expr){ .op = EXPR_INTEGER, .integer = value });
}

struct expr *expr_real(struct expr_pool *pool, double value)
{
	return intern(pool, &(struct expr){ .op = EXPR_REAL, .real = value });
}

struct expr *expr_make(struct expr_pool *pool, enum expr_op op, struct expr *a, struct expr *b)
{
	return intern(pool, &(struct expr){ .op = op, .args = { a, b } });
}

struct expr *expr_if(struct expr_pool *pool, struct expr *condition, struct expr *then,
		     struct expr *otherwise)
{
	return intern(pool,
		      &(struct expr){ .op = EXPR_IF, .args = { condition, then, otherwise } });
}

struct expr *expr_negate(struct expr_pool *pool, struct expr *value)
{
	if (value->op == EXPR_INTEGER && value->integer != INT64_MIN)
		return expr_integer(pool, -value->integer);
	if (value->op == EXPR_REAL)
		return expr_real(pool, -value->real);
	return expr_make(pool, EXPR_MUL, expr_integer(pool, -1), value);
}

struct expr *expr_symbol(struct expr_pool *pool, const char *name, size_t length)
{
	struct expr key = { .op = EXPR_SYMBOL, .integer = (int64_t)XXH3_64bits(name, length) };

	for (struct expr *expr = *bucket_of(pool, &key); expr; expr = expr->next) {
		if (expr->symbol && !strncmp(expr->symbol->name, name, length) &&
		    !expr->symbol->name[length])
			return expr;
	}

	struct symbol *symbol = ir_alloc(pool->graph, 1, sizeof(*symbol));

	symbol->name = ir_format(pool->graph, "%.*s", (int)length, name);
	symbol->low = -RANGE_INFINITY;
	symbol->high = RANGE_INFINITY;
	key.symbol = symbol;
	symbol->expr = create(pool, &key);
	*(pool->symbols ? &pool->last_symbol->next : &pool->symbols) = symbol;
	pool->last_symbol = symbol;
	return symbol->expr;
}

void symbol_bound(struct expr_pool *pool, struct symbol *symbol, int64_t low, int64_t high)
{
	symbol->low = low;
	symbol->high = high;
	pool->range_stamp++;
}

struct symbol *symbol_group(struct symbol *symbol)
{
	struct symbol *root = symbol;

	while (root->group)
		root = root->group;
	if (root != symbol)
		symbol->group = root;
	return root;
}

void expr_list_add(struct expr_pool *pool, struct expr_list *list, struct expr *item)
{
	if (list->count == list->capacity) {
		struct expr **old = list->items;

		list->capacity = 2 * list->capacity + 4;
		list->items = ir_alloc(pool->graph, (size_t)list->capacity, sizeof(struct expr *));
		for (int i = 0; i < list->count; i++)
			list->items[i] = old[i];
	}
	list->items[list->count++] = item;
}

bool expr_list_has(const struct expr_list *list, const struct expr *item)
{
	for (int i = 0; i < list->count; i++) {
		if (list->items[i] == item)
			return true;
	}
	return false;
}

static void collect_symbols(struct expr_pool *pool, struct expr *expr, struct expr_list *list)
{
	if (expr->visit_stamp == pool->visit_stamp)
		return;
	expr->visit_stamp = pool->visit_stamp;
	if (expr->symbol)
		expr_list_add(pool, list, expr);
	for (int i = 0; i < expr_ops[expr->op].nr_args; i++)
		collect_symbols(pool, expr->args[i], list);
}

struct expr_list expr_symbols(struct expr_pool *pool, struct expr *expr)
{
	struct expr_list list = { 0 };

	pool->visit_stamp++;
	collect_symbols(pool, expr, &list);
	return list;
}
