/* SPDX-License-Identifier: MIT */
/* Sizes in words: the parts of messages, and the text of `muntin shapes`. */
#include <inttypes.h>
#include <string.h>

#include "algebra.h"
#include "program.h"

#define MAX_LINE 2000

const char *shapes_size_name(const struct shapes *shapes, const struct input *input, int dim)
{
	if (input->kind == INPUT_INTEGER)
		return input->name;
	return ir_format(shapes->graph, "%s.size(%d)", input->name, dim);
}

void shapes_add_sizes(struct text *text, const struct input *input, const int64_t *size)
{
	text_add(text, "%s=%s", input->name, input->rank ? "" : "()");
	for (int dim = 0; dim < input->rank; dim++)
		text_add(text, "%s%" PRId64, dim ? "x" : "", size[dim]);
}

/* The value of a size at the last search's solution, which leaves the bounds as they are. */
static int64_t found_size(struct shapes *shapes, struct expr *size)
{
	struct expr_list symbols = expr_symbols(shapes->pool, size);
	struct symbol *saved = ir_alloc(shapes->graph, (size_t)symbols.count, sizeof(*saved));
	int64_t value = 0;

	for (int i = 0; i < symbols.count; i++) {
		saved[i] = *symbols.items[i]->symbol;
		symbol_bound(shapes->pool, symbols.items[i]->symbol, saved[i].value,
			     saved[i].value);
	}
	expr_value(shapes->pool, size, &value);
	for (int i = 0; i < symbols.count; i++)
		symbol_bound(shapes->pool, symbols.items[i]->symbol, saved[i].low, saved[i].high);
	return value;
}

void shapes_add_found_sizes(struct shapes *shapes, struct text *text, const struct input *input)
{
	int64_t size[IR_MAX_DIMS];

	for (int dim = 0; dim < input->rank; dim++)
		size[dim] = found_size(shapes, input->size[dim]);
	text_add(text, "%s", text->length ? " " : "");
	shapes_add_sizes(text, input, size);
}

static const struct input *find_size(struct shapes *shapes, const struct symbol *symbol, bool bare,
				     int *dim)
{
	for (int i = 0; i < shapes->nr_inputs; i++) {
		const struct input *input = &shapes->inputs[i];

		if (symbol->requested && !input->requested)
			continue;
		for (*dim = 0; *dim < input->rank; ++*dim) {
			struct expr *size = input->size[*dim];
			struct expr_list symbols = { 0 };

			if (!bare && size->depth)
				symbols = expr_symbols(shapes->pool, size);
			if (size == symbol->expr || expr_list_has(&symbols, symbol->expr))
				return input;
		}
	}
	return NULL;
}

const struct input *shapes_source(struct shapes *shapes, const struct symbol *symbol, int *dim)
{
	const struct input *input = symbol->requested ? NULL : find_size(shapes, symbol, true, dim);

	return input ? input : find_size(shapes, symbol, false, dim);
}

struct expr *shapes_plainest(struct shapes *shapes, struct expr *constraint)
{
	struct expr *simple = algebra_simplify(shapes->pool, constraint);
	size_t before = strlen(expr_text(shapes->pool, constraint, MAX_LINE));

	return simple->depth && strlen(expr_text(shapes->pool, simple, MAX_LINE)) < before ?
		       simple :
		       constraint;
}

static void describe_input(struct shapes *shapes, struct text *text, const struct input *input)
{
	text_add(text, "  %s: %s", input->name, input->kind == INPUT_TENSOR ? "[" : "the integer ");
	for (int dim = 0; dim < input->rank; dim++)
		text_add(text, "%s%s", dim ? ", " : "",
			 expr_text(shapes->pool, input->size[dim], MAX_LINE));
	text_add(text, "%s\n", input->kind == INPUT_TENSOR ? "]" : "");
}

static void describe_symbol(struct shapes *shapes, struct text *text, const struct symbol *symbol)
{
	int dim = 0;
	const struct input *input = shapes_source(shapes, symbol, &dim);

	text_add(text, "  %s: %s", symbol->name, shapes_size_name(shapes, input, dim));
	if (input->size[dim] != symbol->expr)
		text_add(text, " is %s", expr_text(shapes->pool, input->size[dim], MAX_LINE));
	text_add(text, ", which was %" PRId64 " in the example", input->example[dim]);
	if (expr_list_has(&shapes->traced_from_two, symbol->expr))
		text_add(text, "; traced for %s >= 2", symbol->name);
	text_add(text, "\n");
}

static void describe_constraints(struct shapes *shapes, struct text *text)
{
	struct expr_pool *pool = shapes->pool;
	struct expr_list shown = { 0 };

	text_add(text, "constraints:\n");
	for (int i = 0; i < shapes->constraints.count; i++) {
		struct expr *constraint = shapes->constraints.items[i];
		struct expr *simple = algebra_simplify(pool, constraint);

		/* Many guards only repeat that two inputs share a symbol. */
		if (expr_is(simple, 1) || expr_list_has(&shown, simple))
			continue;
		expr_list_add(pool, &shown, simple);
		text_add(text, "  %s\n",
			 expr_text(pool, shapes_plainest(shapes, constraint), MAX_LINE));
	}
	if (!shown.count)
		text_add(text, "  none\n");
}

const char *shapes_describe(struct shapes *shapes)
{
	struct text text = text_create(shapes->graph);
	bool dynamic = false;

	text_add(&text, "inputs:\n");
	for (int i = 0; i < shapes->nr_inputs; i++) {
		if (shapes->inputs[i].kind != INPUT_OTHER)
			describe_input(shapes, &text, &shapes->inputs[i]);
	}
	expr_for_each_symbol(symbol, shapes->pool) {
		if (!symbol->of_input)
			continue;
		text_add(&text, "%s", dynamic ? "" : "symbols:\n");
		describe_symbol(shapes, &text, symbol);
		dynamic = true;
	}
	if (dynamic)
		describe_constraints(shapes, &text);
	else
		text_add(&text, "every size is fixed\n");
	return text.data;
}
