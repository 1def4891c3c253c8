/* SPDX-License-Identifier: MIT */
/* Finding values for symbols, such that some conditions hold. */
#ifndef SHAPES_SEARCH_H
#define SHAPES_SEARCH_H

#include "expr.h"

/* Budgets, in operations evaluated. They are counts, so every machine gives the same answer. */
#define SEARCH_THOROUGH 10000000
#define SEARCH_BRIEF 500000

enum search_result {
	SEARCH_FOUND,
	SEARCH_IMPOSSIBLE,
	SEARCH_GAVE_UP,
};

/*
 * Sets every symbol's `value`, within its bounds and as near to its target as the
 * conditions allow. Among symbols that conditions link, the largest distance is made as
 * small as it can be, and then each distance in the order of the symbols. The symbols
 * in the conditions have finite bounds, which are left as they were.
 */
enum search_result search_nearest(struct expr_pool *pool, const struct expr_list *conditions,
				  uint64_t budget);

#endif
