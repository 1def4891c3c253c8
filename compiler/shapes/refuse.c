/* SPDX-License-Identifier: MIT */
/*
 * Says why requested sizes do not fit: the first constraint that they break, what its
 * symbols stand for, and the nearest sizes below and above that keep every constraint.
 */
#include <inttypes.h>
#include <string.h>

#include "program.h"
#include "search.h"

/* The requested inputs at the nearest sizes that meet the conditions, or "". */
static const char *nearest_sizes(struct shapes *shapes, struct expr_list conditions)
{
	struct text text = text_create(shapes->graph);

	if (search_nearest(shapes->pool, &conditions, SEARCH_THOROUGH) != SEARCH_FOUND)
		return "";
	for (int i = 0; i < shapes->nr_inputs; i++) {
		if (shapes->inputs[i].requested)
			shapes_add_found_sizes(shapes, &text, &shapes->inputs[i]);
	}
	return text.data;
}

static const char *advice(struct shapes *shapes)
{
	const char *below = nearest_sizes(shapes, shapes_conditions(shapes, EXPR_LE));
	const char *above = nearest_sizes(shapes, shapes_conditions(shapes, EXPR_GE));

	if (*below && *above && strcmp(below, above) != 0)
		return ir_format(shapes->graph, "\nthe nearest sizes that fit: %s, or %s", below,
				 above);

	const char *only = *below ? below : above;

	if (!*only)
		only = nearest_sizes(shapes, shapes->constraints);
	return *only ? ir_format(shapes->graph, "\nthe nearest sizes that fit: %s", only) : "";
}

/* Says where each symbol of an expression got its value, unless that was at `skipped`. */
static void add_legend(struct shapes *shapes, struct text *text, struct expr *broken,
		       const int64_t *skipped)
{
	struct expr_list symbols = expr_symbols(shapes->pool, broken);
	size_t start = text->length;

	for (int i = 0; i < symbols.count && text->length - start < EXPR_BRIEF; i++) {
		int dim;
		const struct input *input = shapes_source(shapes, symbols.items[i]->symbol, &dim);

		if (!input || &input->request[dim] == skipped)
			continue;
		text_add(text, "%s %s = %s", text->length > start ? " and" : ", where",
			 expr_text(shapes->pool, input->size[dim], EXPR_BRIEF),
			 shapes_size_name(shapes, input, dim));
		if (input->requested)
			text_add(text, " = %" PRId64, input->request[dim]);
	}
}

/* The index of the first condition that cannot hold with those before it. */
static int first_broken(struct shapes *shapes, struct expr_list conditions)
{
	int good = 0, bad = conditions.count;

	while (bad - good > 1) {
		conditions.count = good + (bad - good) / 2;
		if (search_nearest(shapes->pool, &conditions, SEARCH_BRIEF) == SEARCH_FOUND)
			good = conditions.count;
		else
			bad = conditions.count;
	}
	return good;
}

/* `index` counts the dimensions of the requested inputs. */
static void explain_request(struct shapes *shapes, struct text *text, int index)
{
	const struct input *input = shapes->inputs;

	for (; !input->requested || index >= input->rank; input++)
		index -= input->requested ? input->rank : 0;
	shapes_add_sizes(text, input, input->request);
	text_add(text, " breaks the constraint %s == %s", shapes_size_name(shapes, input, index),
		 expr_text(shapes->pool, input->size[index], EXPR_BRIEF));
	if (input->size[index]->op == EXPR_INTEGER)
		text_add(text, ": that dimension is not dynamic in the exported file");
	add_legend(shapes, text, input->size[index], &input->request[index]);
}

static void explain_constraint(struct shapes *shapes, struct text *text,
			       struct expr_list conditions, int index)
{
	struct expr *written = conditions.items[index], *shown = shapes_plainest(shapes, written);

	/* Simplifying may have cancelled the very factor that divides by zero. */
	conditions.items[index] = shown;
	conditions.count = index + 1;
	if (search_nearest(shapes->pool, &conditions, SEARCH_BRIEF) == SEARCH_FOUND)
		shown = written;
	conditions.items[index] = written;
	text_add(text, "the sizes break the constraint %s",
		 expr_text(shapes->pool, shown, EXPR_BRIEF));
	add_legend(shapes, text, shown, NULL);
}

void shapes_refuse(struct shapes *shapes, const struct expr_list *conditions)
{
	int nr_requests = conditions->count - shapes->constraints.count;
	int index = first_broken(shapes, *conditions);
	struct text text = text_create(shapes->graph);

	if (index < nr_requests) {
		explain_request(shapes, &text, index);
	} else {
		explain_constraint(shapes, &text, *conditions, index);
	}
	ir_fail(shapes->graph, "%s%s", text.data, nr_requests ? advice(shapes) : "");
}
