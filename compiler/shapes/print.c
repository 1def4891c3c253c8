/* SPDX-License-Identifier: MIT */
/*
 * Expressions as Python text, with the brackets that a reader needs. Shared terms are
 * written out each time, so the walk stops at a limit on the length.
 */
#include <inttypes.h>
#include <string.h>

#include "expr.h"
#include "text.h"

struct printer {
	struct expr_pool *pool;
	struct text text;
	size_t limit;
};

static void print(struct printer *printer, const struct expr *expr, enum expr_level least);

static bool is_negative(const struct expr *expr)
{
	return expr->op == EXPR_INTEGER && expr->integer < 0 && expr->integer != INT64_MIN;
}

/* Returns the opposite of a term that starts with a minus sign, or NULL for any other. */
static const struct expr *subtracted(struct expr_pool *pool, const struct expr *term)
{
	if (is_negative(term))
		return expr_integer(pool, -term->integer);
	if (term->op != EXPR_MUL || !is_negative(term->args[0]))
		return NULL;
	if (expr_is(term->args[0], -1))
		return term->args[1];
	return expr_make(pool, EXPR_MUL, expr_negate(pool, term->args[0]), term->args[1]);
}

static void print_infix(struct printer *printer, const struct expr *expr)
{
	const struct expr *left = expr->args[0], *right = expr->args[1];
	const char *sign = expr_ops[expr->op].name, *space = expr->op == EXPR_MUL ? "" : " ";
	enum expr_level level = expr_ops[expr->op].level;
	/* Python needs no brackets in a // b*c, but a reader does. */
	bool chains = level == LEVEL_PRODUCT ? left->op == EXPR_MUL :
					       level != LEVEL_COMPARE && level != LEVEL_POWER;
	bool associates = expr->op == EXPR_MUL && right->op == EXPR_MUL && !expr->has_reals;

	if (expr->op == EXPR_ADD && subtracted(printer->pool, right)) {
		right = subtracted(printer->pool, right);
		sign = "-";
	}
	print(printer, left, level + !chains);
	text_add(&printer->text, "%s%s%s", space, sign, space);
	print(printer, right, level + !associates);
}

static void print_call(struct printer *printer, const struct expr *expr)
{
	text_add(&printer->text, "%s(", expr_ops[expr->op].name);
	for (int i = 0; i < expr_ops[expr->op].nr_args; i++) {
		text_add(&printer->text, "%s", i ? ", " : "");
		print(printer, expr->args[i], LEVEL_IF);
	}
	text_add(&printer->text, ")");
}

static void print_real(struct text *text, double value)
{
	size_t start = text->length;

	text_add(text, "%.16g", value);
	if (!text->data[start + strspn(text->data + start, "-0123456789")])
		text_add(text, ".0");
}

static void print_bare(struct printer *printer, const struct expr *expr)
{
	struct text *text = &printer->text;

	if (expr->op == EXPR_INTEGER) {
		text_add(text, "%" PRId64, expr->integer);
	} else if (expr->op == EXPR_REAL) {
		print_real(text, expr->real);
	} else if (expr->op == EXPR_SYMBOL) {
		text_add(text, "%s", expr->symbol->name);
	} else if (expr->op == EXPR_NOT) {
		text_add(text, "not ");
		print(printer, expr->args[0], LEVEL_CALL);
	} else if (expr->op == EXPR_IF) {
		print(printer, expr->args[1], LEVEL_OR);
		text_add(text, " if ");
		print(printer, expr->args[0], LEVEL_OR);
		text_add(text, " else ");
		print(printer, expr->args[2], LEVEL_IF);
	} else if (expr_ops[expr->op].level == LEVEL_CALL) {
		print_call(printer, expr);
	} else {
		print_infix(printer, expr);
	}
}

/* Brackets the expression if it binds less tightly than `least`. */
static void print(struct printer *printer, const struct expr *expr, enum expr_level least)
{
	bool has_sign = is_negative(expr) || (expr->op == EXPR_REAL && expr->real < 0);
	bool brackets = (has_sign ? LEVEL_SIGN : expr_ops[expr->op].level) < least;

	if (printer->text.length > printer->limit)
		return;
	text_add(&printer->text, "%s", brackets ? "(" : "");
	print_bare(printer, expr);
	text_add(&printer->text, "%s", brackets ? ")" : "");
}

const char *expr_text(struct expr_pool *pool, const struct expr *expr, size_t limit)
{
	struct printer printer = { pool, text_create(pool->graph), limit };

	print(&printer, expr, LEVEL_IF);
	if (printer.text.length > limit) {
		printer.text.length = limit;
		text_add(&printer.text, "...");
	}
	return printer.text.data;
}
