/* SPDX-License-Identifier: MIT */
/*
 * Branch and prune. Interval arithmetic first shaves each symbol's bounds. The symbols
 * that are still open fall into groups that no condition links, and each group is
 * searched alone: in a box round the targets that doubles until it holds a solution,
 * by halving one symbol's bounds at a time, the nearer half first.
 *
 * This takes any condition that can be evaluated, products of unknowns included. No
 * method decides all of those, so the work has a budget.
 */
#include <stdlib.h>

#include "search.h"

#define SHAVING_ROUNDS 3
#define MAX_DEPTH 4096 /* of halvings, which bounds the stack */

struct bounds {
	int64_t low, high;
};

struct condition {
	struct expr *expr;
	struct expr_list symbols;
	struct condition *next; /* in its group */
	bool grouped;
};

struct search {
	struct expr_pool *pool;
	uint64_t last_step;
	struct condition *conditions;
	int nr_conditions;

	/* The group at hand. */
	struct condition *group;
	struct expr_list symbols;
	struct bounds *bounds; /* of each of those, outside any box */
};

static bool spend(struct search *search)
{
	return ++search->pool->steps <= search->last_step;
}

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
	if (value < low)
		return low;
	return value > high ? high : value;
}

static int64_t nearest_value(const struct symbol *symbol)
{
	return clamp(symbol->target, symbol->low, symbol->high);
}

/* The earliest symbol of a condition that has more than one value left, or NULL. */
static struct symbol *first_open(const struct condition *condition)
{
	struct expr *first = NULL;

	for (int i = 0; i < condition->symbols.count; i++) {
		struct expr *expr = condition->symbols.items[i];

		if (expr->symbol->low < expr->symbol->high && (!first || expr->id < first->id))
			first = expr;
	}
	return first ? first->symbol : NULL;
}

static bool rules_out(struct search *search, struct expr *condition, struct symbol *symbol,
		      int64_t low, int64_t high)
{
	symbol_bound(search->pool, symbol, low, high);
	return spend(search) && expr_truth(search->pool, condition) == TRUTH_NO;
}

/* Cuts from each end of a symbol's bounds the longest stretch that a condition rules out. */
static void shave(struct search *search, struct expr *condition, struct symbol *symbol)
{
	int64_t low = symbol->low, high = symbol->high;

	for (int64_t limit = high; low < limit;) {
		int64_t middle = low + (limit - low) / 2;

		if (rules_out(search, condition, symbol, low, middle))
			low = middle + 1;
		else
			limit = middle;
	}
	for (int64_t limit = low; limit < high;) {
		int64_t middle = high - (high - limit) / 2;

		if (rules_out(search, condition, symbol, middle, high))
			high = middle - 1;
		else
			limit = middle;
	}
	symbol_bound(search->pool, symbol, low, high);
}

static void shave_all(struct search *search)
{
	for (int i = 0; i < SHAVING_ROUNDS * search->nr_conditions && spend(search); i++) {
		struct condition *condition = &search->conditions[i % search->nr_conditions];

		if (expr_truth(search->pool, condition->expr) != TRUTH_OPEN)
			continue;
		for (int k = 0; k < condition->symbols.count; k++)
			shave(search, condition->expr, condition->symbols.items[k]->symbol);
	}
}

/* Returns false if the bounds hold no solution. Else `open` is NULL if they hold nothing else. */
static bool examine(struct search *search, struct symbol **open)
{
	*open = NULL;
	for (struct condition *condition = search->group; condition; condition = condition->next) {
		enum truth truth = expr_truth(search->pool, condition->expr);

		if (truth == TRUTH_YES)
			continue;

		struct symbol *symbol = first_open(condition);

		if (truth == TRUTH_NO || !symbol)
			return false;
		if (!*open || symbol->expr->id < (*open)->expr->id)
			*open = symbol;
	}
	return true;
}

static enum search_result descend(struct search *search, int depth)
{
	struct symbol *symbol;

	if (!spend(search) || depth == MAX_DEPTH)
		return SEARCH_GAVE_UP;
	if (!examine(search, &symbol))
		return SEARCH_IMPOSSIBLE;
	if (!symbol) {
		for (int i = 0; i < search->symbols.count; i++) {
			symbol = search->symbols.items[i]->symbol;
			symbol->value = nearest_value(symbol);
		}
		return SEARCH_FOUND;
	}

	int64_t low = symbol->low, high = symbol->high, nearest = nearest_value(symbol);
	int64_t middle = low < nearest && nearest < high ? nearest : low + (high - low) / 2;
	struct bounds halves[2] = { { low, middle }, { middle + 1, high } };
	enum search_result result = SEARCH_IMPOSSIBLE;

	for (int i = 0; i < 2 && result == SEARCH_IMPOSSIBLE; i++) {
		struct bounds half = halves[i ^ (nearest > middle)];

		symbol_bound(search->pool, symbol, half.low, half.high);
		result = descend(search, depth + 1);
	}
	symbol_bound(search->pool, symbol, low, high);
	return result;
}

static enum search_result search_box(struct search *search, int64_t radius)
{
	for (int i = 0; i < search->symbols.count; i++) {
		struct symbol *symbol = search->symbols.items[i]->symbol;
		struct bounds outer = search->bounds[i];

		if (symbol->target + radius < outer.low || symbol->target - radius > outer.high)
			return SEARCH_IMPOSSIBLE;
		symbol_bound(search->pool, symbol,
			     clamp(symbol->target - radius, outer.low, outer.high),
			     clamp(symbol->target + radius, outer.low, outer.high));
	}
	return descend(search, 0);
}

/* The radius of the box that leaves nothing out. */
static int64_t full_radius(const struct search *search)
{
	int64_t radius = 0;

	for (int i = 0; i < search->symbols.count; i++) {
		const struct symbol *symbol = search->symbols.items[i]->symbol;

		radius = clamp(symbol->target - symbol->low, radius, INT64_MAX);
		radius = clamp(symbol->high - symbol->target, radius, INT64_MAX);
	}
	return radius;
}

static enum search_result search_group(struct search *search)
{
	int64_t empty = -1, radius = 0, full = full_radius(search);
	enum search_result result;

	while ((result = search_box(search, radius)) == SEARCH_IMPOSSIBLE && radius < full) {
		empty = radius;
		radius = 2 * radius + 1;
	}
	if (result != SEARCH_FOUND)
		return result;

	/* A search that fails leaves the values alone, so they stay those of the best box. */
	while (radius - empty > 1) {
		int64_t middle = empty + (radius - empty) / 2;

		if (search_box(search, middle) == SEARCH_FOUND)
			radius = middle;
		else
			empty = middle;
	}
	return SEARCH_FOUND;
}

/* Joins the open symbols of each open condition. Returns false if a condition has failed. */
static bool join_groups(struct search *search)
{
	for (int i = 0; i < search->nr_conditions; i++) {
		struct condition *condition = &search->conditions[i];
		enum truth truth = expr_truth(search->pool, condition->expr);
		struct symbol *first = first_open(condition);

		condition->grouped = truth == TRUTH_YES;
		if (truth == TRUTH_YES)
			continue;
		if (truth == TRUTH_NO || !first)
			return false;
		for (int k = 0; k < condition->symbols.count; k++) {
			struct symbol *symbol = condition->symbols.items[k]->symbol;

			if (symbol->low < symbol->high &&
			    symbol_group(symbol) != symbol_group(first))
				symbol_group(symbol)->group = symbol_group(first);
		}
	}
	return true;
}

static void select_group(struct search *search, struct symbol *root)
{
	search->group = NULL;
	for (int i = search->nr_conditions - 1; i >= 0; i--) {
		struct condition *condition = &search->conditions[i];

		if (!condition->grouped && symbol_group(first_open(condition)) == root) {
			condition->grouped = true;
			condition->next = search->group;
			search->group = condition;
		}
	}
	search->symbols.count = 0;
	expr_for_each_symbol(symbol, search->pool) {
		if (symbol_group(symbol) != root)
			continue;
		search->bounds[search->symbols.count] =
			(struct bounds){ symbol->low, symbol->high };
		expr_list_add(search->pool, &search->symbols, symbol->expr);
	}
}

static enum search_result search_groups(struct search *search)
{
	shave_all(search);
	expr_for_each_symbol(symbol, search->pool) {
		symbol->value = nearest_value(symbol);
		symbol->group = NULL;
	}
	if (!join_groups(search))
		return SEARCH_IMPOSSIBLE;

	for (int i = 0; i < search->nr_conditions; i++) {
		if (search->conditions[i].grouped)
			continue;
		select_group(search, symbol_group(first_open(&search->conditions[i])));

		enum search_result result = search_group(search);

		if (result != SEARCH_FOUND)
			return result;
	}
	return SEARCH_FOUND;
}

enum search_result search_nearest(struct expr_pool *pool, const struct expr_list *conditions,
				  uint64_t budget)
{
	struct search search = { pool, pool->steps + budget, .nr_conditions = conditions->count };
	size_t count = 0;

	search.conditions =
		ir_alloc(pool->graph, (size_t)conditions->count, sizeof(*search.conditions));
	for (int i = 0; i < conditions->count; i++) {
		search.conditions[i].expr = conditions->items[i];
		search.conditions[i].symbols = expr_symbols(pool, conditions->items[i]);
	}

	expr_for_each_symbol(symbol, pool)
		count++;
	search.bounds = ir_alloc(pool->graph, count, sizeof(*search.bounds));

	struct bounds *saved = ir_alloc(pool->graph, count, sizeof(*saved)), *slot = saved;

	expr_for_each_symbol(symbol, pool)
		*slot++ = (struct bounds){ symbol->low, symbol->high };

	enum search_result result = search_groups(&search);

	expr_for_each_symbol(symbol, pool) {
		symbol_bound(pool, symbol, saved->low, saved->high);
		saved++;
	}
	return result;
}
