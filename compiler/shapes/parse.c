/* SPDX-License-Identifier: MIT */
/*
 * A parser for Python expressions, by precedence climbing. Sympy's srepr is Python too,
 * made of calls alone, so one grammar serves both. Nothing is executed: a call is looked
 * up in a table of arithmetic, and anything else is refused.
 */
#include <math.h>
#include <string.h>

#include "parse.h"

#define MAX_NESTING 200 /* Python's own limit on brackets */

struct parser {
	struct scanner scanner;
	struct expr_pool *pool;
	const struct scope *scope;
	int nesting;
};

/* Operations that are written with others. */
enum {
	SUBTRACT = EXPR_NR_OPS,
	SHIFT_LEFT,
	SHIFT_RIGHT,
	CEIL_DIV,
	ABSOLUTE,
	SAME,
};

/* Beside these, each operation that is printed as a call is known by its own name. */
static const struct {
	const char *name;
	int op;
} functions[] = {
	{ "Abs", ABSOLUTE },
	{ "Add", EXPR_ADD },
	{ "And", EXPR_AND },
	{ "CeilDiv", CEIL_DIV },
	{ "CeilToInt", EXPR_CEIL },
	{ "CleanDiv", EXPR_FLOOR_DIV },
	{ "Equality", EXPR_EQ },
	{ "FloatPow", EXPR_POW },
	{ "FloatTrueDiv", EXPR_TRUE_DIV },
	{ "FloorDiv", EXPR_FLOOR_DIV },
	{ "FloorToInt", EXPR_FLOOR },
	{ "GreaterThan", EXPR_GE },
	{ "Identity", SAME },
	{ "IntTrueDiv", EXPR_TRUE_DIV },
	{ "Integer", SAME },
	{ "LShift", SHIFT_LEFT },
	{ "LessThan", EXPR_LE },
	{ "Max", EXPR_MAX },
	{ "Min", EXPR_MIN },
	{ "Mod", EXPR_MOD },
	{ "Mul", EXPR_MUL },
	{ "Not", EXPR_NOT },
	{ "Or", EXPR_OR },
	{ "Pow", EXPR_POW },
	{ "PowByNatural", EXPR_POW },
	{ "PythonMod", EXPR_MOD },
	{ "RShift", SHIFT_RIGHT },
	{ "Rational", EXPR_TRUE_DIV },
	{ "RoundToInt", EXPR_ROUND },
	{ "StrictGreaterThan", EXPR_GT },
	{ "StrictLessThan", EXPR_LT },
	{ "ToFloat", EXPR_FLOAT },
	{ "TruncToInt", EXPR_TRUNC },
	{ "Unequality", EXPR_NE },
	{ "Where", EXPR_IF },
	{ "abs", ABSOLUTE },
	{ "bitwise_and", EXPR_BIT_AND },
	{ "bitwise_or", EXPR_BIT_OR },
	{ "bitwise_xor", EXPR_BIT_XOR },
	{ "cast_symbool_to_symint_guardless", SAME },
	{ "ceiling", EXPR_CEIL },
	{ "int", EXPR_TRUNC },
	{ "ite", EXPR_IF },
	{ "not", EXPR_NOT },
};

static const char *const function_prefixes[] = { "sym_", "_sym_", "OpaqueUnaryFn_", "BitwiseFn_" };

static struct expr *parse_level(struct parser *parser, enum expr_level least);

static struct expr *combine(struct expr_pool *pool, int op, struct expr *a, struct expr *b)
{
	switch (op) {
	case SUBTRACT:
		return expr_make(pool, EXPR_ADD, a, expr_negate(pool, b));
	case SHIFT_LEFT:
	case SHIFT_RIGHT:
		return expr_make(pool, op == SHIFT_LEFT ? EXPR_MUL : EXPR_FLOOR_DIV, a,
				 expr_make(pool, EXPR_POW, expr_integer(pool, 2), b));
	case CEIL_DIV:
		return expr_negate(pool, expr_make(pool, EXPR_FLOOR_DIV, expr_negate(pool, a), b));
	case ABSOLUTE:
		return expr_make(pool, EXPR_MAX, a, expr_negate(pool, a));
	case SAME:
		return a;
	default:
		return expr_make(pool, (enum expr_op)op, a, b);
	}
}

static int find_function(struct parser *parser, struct token name)
{
	struct token bare = name;

	for (size_t i = 0; i < ARRAY_SIZE(function_prefixes); i++) {
		int length = (int)strlen(function_prefixes[i]);

		if (!strncmp(name.start, function_prefixes[i], (size_t)length))
			bare = (struct token){ name.kind, name.start + length,
					       name.length - length };
	}
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		if (token_spells(bare, functions[i].name))
			return functions[i].op;
	}
	for (int op = EXPR_ADD; op < EXPR_NR_OPS; op++) {
		if (expr_ops[op].level == LEVEL_CALL && token_spells(bare, expr_ops[op].name))
			return op;
	}
	scanner_refuse_token(&parser->scanner, name);
}

static bool takes_many(int op)
{
	return op == EXPR_ADD || op == EXPR_MUL || op == EXPR_MIN || op == EXPR_MAX ||
	       op == EXPR_AND || op == EXPR_OR;
}

static struct expr *parse_next_argument(struct parser *parser)
{
	scanner_expect(&parser->scanner, ",");
	return parse_level(parser, LEVEL_IF);
}

static struct expr *parse_arguments(struct parser *parser, int op)
{
	bool unary = op < EXPR_NR_OPS ? expr_ops[op].nr_args == 1 : op >= ABSOLUTE;
	struct expr *result = parse_level(parser, LEVEL_IF);

	if (unary)
		return combine(parser->pool, op, result, NULL);
	if (op == EXPR_IF) {
		struct expr *then = parse_next_argument(parser);

		return expr_if(parser->pool, result, then, parse_next_argument(parser));
	}
	do
		result = combine(parser->pool, op, result, parse_next_argument(parser));
	while (takes_many(op) && token_spells(parser->scanner.token, ","));
	return result;
}

/* The arguments of Symbol('s0', positive=True) and of Float('1.5', precision=53). */
static struct token parse_quoted(struct parser *parser)
{
	struct scanner *scanner = &parser->scanner;
	struct token string = scanner_take(scanner);

	if (string.kind != TOKEN_STRING)
		scanner_refuse_token(scanner, string);
	while (scanner_accept(scanner, ",")) {
		scanner_take(scanner);
		scanner_expect(scanner, "=");
		scanner_take(scanner);
	}
	return string;
}

/* Piecewise(ExprCondPair(value, condition), ..., ExprCondPair(value, true)) */
static struct expr *parse_pieces(struct parser *parser)
{
	struct scanner *scanner = &parser->scanner;
	struct expr_list pairs = { 0 };

	do {
		scanner_expect(scanner, "ExprCondPair");
		scanner_expect(scanner, "(");
		expr_list_add(parser->pool, &pairs, parse_level(parser, LEVEL_IF));
		expr_list_add(parser->pool, &pairs, parse_next_argument(parser));
		scanner_expect(scanner, ")");
	} while (scanner_accept(scanner, ","));
	if (!expr_is(pairs.items[pairs.count - 1], 1))
		scanner_refuse(scanner, "its pieces leave a case out");

	struct expr *result = pairs.items[pairs.count - 2];

	for (int i = pairs.count - 4; i >= 0; i -= 2)
		result = expr_if(parser->pool, pairs.items[i + 1], pairs.items[i], result);
	return result;
}

static struct expr *parse_call(struct parser *parser, struct token name)
{
	struct expr *result;

	if (token_spells(name, "Symbol") && !parser->scope->read_local) {
		struct token symbol = parse_quoted(parser);

		result = expr_symbol(parser->pool, symbol.start, (size_t)symbol.length);
	} else if (token_spells(name, "Float")) {
		result = scanner_number(&parser->scanner, parse_quoted(parser));
	} else if (token_spells(name, "Piecewise")) {
		result = parse_pieces(parser);
	} else {
		result = parse_arguments(parser, find_function(parser, name));
	}
	scanner_expect(&parser->scanner, ")");
	return result;
}

static struct expr *parse_name(struct parser *parser, struct token name)
{
	struct scanner *scanner = &parser->scanner;
	const struct scope *scope = parser->scope;

	if (token_spells(name, "math") || token_spells(name, "torch")) {
		scanner_expect(scanner, ".");
		name = scanner_take(scanner);
		if (name.kind != TOKEN_NAME)
			scanner_refuse_token(scanner, name);
	}
	if (scanner_accept(scanner, "("))
		return parse_call(parser, name);
	if (token_spells(name, "True") || token_spells(name, "true"))
		return expr_integer(parser->pool, 1);
	if (token_spells(name, "False") || token_spells(name, "false"))
		return expr_integer(parser->pool, 0);
	if (token_spells(name, "inf") || token_spells(name, "oo") || token_spells(name, "int_oo"))
		return expr_real(parser->pool, INFINITY);
	if (!scope->read_local)
		return expr_symbol(parser->pool, name.start, (size_t)name.length);
	if (token_spells(name, "L"))
		return scope->read_local(scope->opaque, scanner);
	scanner_refuse_token(scanner, name);
}

static struct expr *parse_operand(struct parser *parser, enum expr_level least)
{
	struct scanner *scanner = &parser->scanner;

	if (least <= LEVEL_NOT && scanner_accept(scanner, "not"))
		return expr_make(parser->pool, EXPR_NOT, parse_level(parser, LEVEL_NOT), NULL);
	if (scanner_accept(scanner, "-"))
		return expr_negate(parser->pool, parse_level(parser, LEVEL_SIGN));
	if (scanner_accept(scanner, "(")) {
		struct expr *inner = parse_level(parser, LEVEL_IF);

		scanner_expect(scanner, ")");
		return inner;
	}

	struct token token = scanner_take(scanner);

	if (token.kind == TOKEN_NUMBER)
		return scanner_number(scanner, token);
	if (token.kind == TOKEN_NAME)
		return parse_name(parser, token);
	scanner_refuse_token(scanner, token);
}

/* Takes an infix operator that binds at least as tightly as `least`. Returns it, or -1. */
static int accept_operator(struct scanner *scanner, enum expr_level least, enum expr_level *level)
{
	*level = LEVEL_SUM;
	if (least <= LEVEL_SUM && scanner_accept(scanner, "-"))
		return SUBTRACT;
	*level = LEVEL_SHIFT;
	if (least <= LEVEL_SHIFT && scanner_accept(scanner, "<<"))
		return SHIFT_LEFT;
	if (least <= LEVEL_SHIFT && scanner_accept(scanner, ">>"))
		return SHIFT_RIGHT;
	for (int op = EXPR_ADD; op <= EXPR_OR; op++) {
		*level = expr_ops[op].level;
		if (least <= *level && *level != LEVEL_CALL &&
		    scanner_accept(scanner, expr_ops[op].name))
			return op;
	}
	return -1;
}

static struct expr *parse_operators(struct parser *parser, enum expr_level least)
{
	struct expr *left = parse_operand(parser, least), *compared = NULL;
	enum expr_level level;
	int op;

	while ((op = accept_operator(&parser->scanner, least, &level)) >= 0) {
		struct expr *right = parse_level(parser, op == EXPR_POW ? LEVEL_SIGN : level + 1);

		/* a < b < c means a < b and b < c. */
		if (level == LEVEL_COMPARE && compared)
			left = expr_make(parser->pool, EXPR_AND, left,
					 combine(parser->pool, op, compared, right));
		else
			left = combine(parser->pool, op, left, right);
		compared = level == LEVEL_COMPARE ? right : NULL;
	}
	return left;
}

static struct expr *parse_level(struct parser *parser, enum expr_level least)
{
	if (++parser->nesting > MAX_NESTING)
		scanner_refuse(&parser->scanner, "it is nested too deeply");

	struct expr *result = parse_operators(parser, least);

	if (least == LEVEL_IF && scanner_accept(&parser->scanner, "if")) {
		struct expr *condition = parse_level(parser, LEVEL_OR);

		scanner_expect(&parser->scanner, "else");
		result = expr_if(parser->pool, condition, result, parse_level(parser, LEVEL_IF));
	}
	parser->nesting--;
	return result;
}

struct expr *parse_expression(struct expr_pool *pool, const struct scope *scope, const char *text)
{
	struct parser parser = { .pool = pool, .scope = scope };

	scanner_start(&parser.scanner, pool, scope->what, text);

	struct expr *result = parse_level(&parser, LEVEL_IF);

	if (parser.scanner.token.kind != TOKEN_END)
		scanner_refuse_token(&parser.scanner, parser.scanner.token);
	return result;
}
