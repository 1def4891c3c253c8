/* SPDX-License-Identifier: MIT */
/*
 * Gives the inputs' symbols their values. A requested size is one more condition, so
 * inverting 2*s + 1, completing the inputs that were left out and finding the nearest
 * sizes that fit are all the same search, with different bounds and targets.
 */
#include <inttypes.h>
#include <string.h>

#include "program.h"
#include "search.h"

static _Noreturn void refuse_name(struct shapes *shapes, const char *name)
{
	struct text names = text_create(shapes->graph);

	for (int i = 0; i < shapes->nr_inputs; i++) {
		if (shapes->inputs[i].kind != INPUT_OTHER)
			text_add(&names, "%s%s", names.length ? ", " : "", shapes->inputs[i].name);
	}
	ir_fail(shapes->graph, "the model has no input named \"%s\"; it has %s", name,
		names.length ? names.data : "none");
}

void shapes_request(struct shapes *shapes, const char *name, int rank, const int64_t *size)
{
	struct input *input = shapes->inputs, *end = input + shapes->nr_inputs;

	while (input < end && (input->kind == INPUT_OTHER || strcmp(input->name, name) != 0))
		input++;
	if (input == end)
		refuse_name(shapes, name);
	if (rank != input->rank && input->kind == INPUT_INTEGER)
		ir_fail(shapes->graph, "input %s is an integer, and takes one number", name);
	if (rank != input->rank) {
		struct text example = text_create(shapes->graph);

		shapes_add_sizes(&example, input, input->example);
		ir_fail(shapes->graph, "input %s has %d dimension%s, as in %s, and not %d", name,
			input->rank, input->rank == 1 ? "" : "s", example.data, rank);
	}
	for (int dim = 0; dim < rank; dim++) {
		int64_t least = input->kind == INPUT_TENSOR ? 0 : -IR_MAX_ELEMENTS;

		if (size[dim] < least || size[dim] > IR_MAX_ELEMENTS)
			ir_fail(shapes->graph,
				"%s must be from %" PRId64 " to %d, and not %" PRId64,
				shapes_size_name(shapes, input, dim), least, IR_MAX_ELEMENTS,
				size[dim]);
		input->request[dim] = size[dim];

		struct expr_list symbols = expr_symbols(shapes->pool, input->size[dim]);

		for (int i = 0; i < symbols.count; i++)
			symbols.items[i]->symbol->requested = true;
	}
	input->requested = true;
}

static struct expr *relate(struct shapes *shapes, enum expr_op op, struct expr *size, int64_t value)
{
	return expr_make(shapes->pool, op, size, expr_integer(shapes->pool, value));
}

struct expr_list shapes_conditions(struct shapes *shapes, enum expr_op op)
{
	struct expr_list conditions = { 0 };

	for (int i = 0; i < shapes->nr_inputs; i++) {
		const struct input *input = &shapes->inputs[i];

		for (int dim = 0; input->requested && dim < input->rank; dim++) {
			if (op == EXPR_EQ || input->size[dim]->op != EXPR_INTEGER)
				expr_list_add(shapes->pool, &conditions,
					      relate(shapes, op, input->size[dim],
						     input->request[dim]));
		}
	}
	for (int i = 0; i < shapes->constraints.count; i++)
		expr_list_add(shapes->pool, &conditions, shapes->constraints.items[i]);
	return conditions;
}

/* Moves the targets of the symbols in `size` to where it is `value`, or as near as it comes. */
static void aim(struct shapes *shapes, struct expr *size, int64_t value)
{
	if (value < -IR_MAX_ELEMENTS || value > IR_MAX_ELEMENTS || size->op == EXPR_INTEGER)
		return;
	if (size->symbol) {
		size->symbol->target = value;
		return;
	}

	struct expr *reaches = relate(shapes, EXPR_GE, size, value);
	struct expr_list symbols = expr_symbols(shapes->pool, size),
			 conditions = { &reaches, 1, 1 };

	for (int i = 0; i < symbols.count; i++)
		symbols.items[i]->symbol->target = 0;
	if (search_nearest(shapes->pool, &conditions, SEARCH_BRIEF) != SEARCH_FOUND)
		return;
	for (int i = 0; i < symbols.count; i++)
		symbols.items[i]->symbol->target = symbols.items[i]->symbol->value;
}

/* A request outranks an example, and an earlier size a later one. */
static void aim_all(struct shapes *shapes)
{
	for (int requests = 0; requests < 2; requests++) {
		for (int i = shapes->nr_inputs - 1; i >= 0; i--) {
			const struct input *input = &shapes->inputs[i];
			const int64_t *size = requests ? input->request : input->example;

			for (int dim = input->rank - 1; dim >= 0; dim--) {
				if (input->requested == requests)
					aim(shapes, input->size[dim], size[dim]);
			}
		}
	}
}

static bool has_unrequested_symbol(struct shapes *shapes, const struct input *input)
{
	for (int dim = 0; !input->requested && dim < input->rank; dim++) {
		struct expr_list symbols = expr_symbols(shapes->pool, input->size[dim]);

		for (int i = 0; i < symbols.count; i++) {
			if (!symbols.items[i]->symbol->requested)
				return true;
		}
	}
	return false;
}

static void note_examples(struct shapes *shapes, struct text *note)
{
	struct text chosen = text_create(shapes->graph);

	for (int i = 0; i < shapes->nr_inputs; i++) {
		if (has_unrequested_symbol(shapes, &shapes->inputs[i]))
			shapes_add_found_sizes(shapes, &chosen, &shapes->inputs[i]);
	}
	if (chosen.length)
		text_add(
			note,
			"compiling for %s, after the example that was exported; --shape chooses other sizes",
			chosen.data);
}

static void note_small_size(struct shapes *shapes, struct text *note)
{
	for (int i = 0; i < shapes->traced_from_two.count; i++) {
		const struct symbol *symbol = shapes->traced_from_two.items[i]->symbol;
		int dim;

		if (!symbol || symbol->value > 1)
			continue;

		const struct input *input = shapes_source(shapes, symbol, &dim);
		bool bare = input->size[dim] == symbol->expr;

		text_add(
			note,
			"%sthe model was traced for %s >= 2, so the file lacks any branch that it takes only at %" PRId64,
			note->length ? "\n" : "",
			bare ? shapes_size_name(shapes, input, dim) : symbol->name, symbol->value);
		return;
	}
}

const char *shapes_bind(struct shapes *shapes)
{
	struct expr_list conditions = shapes_conditions(shapes, EXPR_EQ);
	struct text note = text_create(shapes->graph);

	aim_all(shapes);
	if (search_nearest(shapes->pool, &conditions, SEARCH_THOROUGH) != SEARCH_FOUND)
		shapes_refuse(shapes, &conditions);
	expr_for_each_symbol(symbol, shapes->pool) {
		if (symbol->of_input)
			symbol_bound(shapes->pool, symbol, symbol->value, symbol->value);
	}
	note_examples(shapes, &note);
	note_small_size(shapes, &note);
	return note.length ? note.data : NULL;
}
