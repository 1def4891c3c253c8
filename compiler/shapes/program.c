/* SPDX-License-Identifier: MIT */
/*
 * Reads an exported program's inputs and constraints. Constraints come from three places:
 * range_constraints, guards_code, and the assertions in the graph itself.
 */
#include <string.h>

#include "program.h"

#define MAX_SYMBOLS 1024
#define MAX_CONSTRAINTS 16384

static const json_t *member(const json_t *object, const char *outer, const char *inner)
{
	return json_object_get(json_object_get(object, outer), inner);
}

struct expr *shapes_parse(struct shapes *shapes, const json_t *symbolic)
{
	static const struct scope scope = { .what = "symbolic size" };
	const json_t *integer = json_object_get(symbolic, "as_int");
	const json_t *truth = json_object_get(symbolic, "as_bool");
	const char *text = json_string_value(member(symbolic, "as_expr", "expr_str"));

	if (json_is_integer(integer))
		return expr_integer(shapes->pool, json_integer_value(integer));
	if (json_is_boolean(truth))
		return expr_integer(shapes->pool, json_is_true(truth));
	if (!text)
		ir_fail(shapes->graph,
			"the graph is damaged: a size is neither a number nor a formula");
	return parse_expression(shapes->pool, &scope, text);
}

/* Whether the inputs' sizes settle an expression, so that neither data nor layout has a part. */
static bool shapes_settle(struct shapes *shapes, struct expr *expr)
{
	struct expr_list symbols = expr_symbols(shapes->pool, expr);

	for (int i = 0; i < symbols.count; i++) {
		if (!symbols.items[i]->symbol->of_input)
			return false;
	}
	return true;
}

static void read_size(struct shapes *shapes, struct input *input, const json_t *symbolic)
{
	const json_t *hint = member(json_object_get(symbolic, "as_expr"), "hint", "as_int");
	struct expr *size = shapes_parse(shapes, symbolic);
	struct expr_list symbols = expr_symbols(shapes->pool, size);
	int64_t least = input->kind == INPUT_TENSOR ? 0 : -IR_MAX_ELEMENTS;

	for (int i = 0; i < symbols.count; i++) {
		struct symbol *symbol = symbols.items[i]->symbol;

		if (!symbol->of_input || symbol->low < least)
			symbol_bound(shapes->pool, symbol, least, IR_MAX_ELEMENTS);
		symbol->of_input = true;
	}
	input->example[input->rank] = size->op == EXPR_INTEGER ? size->integer :
								 json_integer_value(hint);
	input->size[input->rank++] = size;
}

static void read_input(struct shapes *shapes, struct input *input, const json_t *graph,
		       const json_t *argument)
{
	const char *tensor = json_string_value(member(argument, "as_tensor", "name"));
	const char *integer = json_string_value(member(argument, "as_sym_int", "as_name"));

	if (integer) {
		input->kind = INPUT_INTEGER;
		input->name = integer;
		read_size(shapes, input, member(graph, "sym_int_values", integer));
	} else if (tensor) {
		input->kind = INPUT_TENSOR;
		input->name = tensor;
		input->meta = member(graph, "tensor_values", tensor);

		const json_t *sizes = json_object_get(input->meta, "sizes");

		if (!json_is_array(sizes))
			ir_fail(shapes->graph, "the graph is damaged: input %s has no sizes",
				tensor);
		if (json_array_size(sizes) > IR_MAX_DIMS)
			ir_fail(shapes->graph, "input %s has %zu dimensions, which is too many",
				tensor, json_array_size(sizes));
		for (size_t i = 0; i < json_array_size(sizes); i++)
			read_size(shapes, input, json_array_get(sizes, i));
	}
}

static void read_inputs(struct shapes *shapes, const json_t *module)
{
	const json_t *specs = member(module, "signature", "input_specs"), *spec;
	size_t i, count = 0;

	json_array_foreach(specs, i, spec)
		count += json_object_get(spec, "user_input") ||
			 json_object_get(spec, "constant_input");
	shapes->inputs = ir_alloc(shapes->graph, count, sizeof(*shapes->inputs));
	json_array_foreach(specs, i, spec) {
		if (json_object_get(spec, "user_input") || json_object_get(spec, "constant_input"))
			read_input(shapes, &shapes->inputs[shapes->nr_inputs++],
				   json_object_get(module, "graph"),
				   member(spec, "user_input", "arg"));
	}

	count = 0;
	expr_for_each_symbol(symbol, shapes->pool)
		count++;
	if (count > MAX_SYMBOLS)
		ir_fail(shapes->graph, "the inputs have %zu symbolic sizes, and the limit is %d",
			count, MAX_SYMBOLS);
}

static void add_constraint(struct shapes *shapes, struct expr *condition)
{
	if (condition->op == EXPR_AND) {
		add_constraint(shapes, condition->args[0]);
		add_constraint(shapes, condition->args[1]);
	} else if (!expr_list_has(&shapes->constraints, condition)) {
		if (shapes->constraints.count == MAX_CONSTRAINTS)
			ir_fail(shapes->graph, "the inputs' sizes have more than %d constraints",
				MAX_CONSTRAINTS);
		expr_list_add(shapes->pool, &shapes->constraints, condition);
	}
}

static struct expr *read_bound(struct shapes *shapes, const json_t *range, const char *name)
{
	const json_t *bound = json_object_get(range, name);

	if (json_is_null(bound))
		return NULL;
	if (!json_is_integer(bound))
		ir_fail(shapes->graph, "the graph is damaged: a range constraint has no %s", name);
	return expr_integer(shapes->pool, json_integer_value(bound));
}

static void read_range(struct shapes *shapes, const char *key, const json_t *range)
{
	static const struct scope scope = { .what = "range constraint" };
	struct expr_pool *pool = shapes->pool;
	struct expr *size = parse_expression(pool, &scope, key);
	struct expr *low = read_bound(shapes, range, "min_val");
	struct expr *high = read_bound(shapes, range, "max_val");

	if (!shapes_settle(shapes, size))
		return;
	/* Tracing takes a size to be 2 or more, whatever its bound. PyTorch then lets 1 through. */
	if (low && low->integer <= 2 && expr_range(pool, size).low >= 0) {
		expr_list_add(pool, &shapes->traced_from_two, size);
		low = expr_is(low, 2) ? expr_integer(pool, 1) : low;
	}
	if (low)
		add_constraint(shapes, expr_make(pool, EXPR_GE, size, low));
	if (high && high->integer < IR_MAX_ELEMENTS)
		add_constraint(shapes, expr_make(pool, EXPR_LE, size, high));
}

static void read_assertion(struct shapes *shapes, const json_t *graph, const json_t *node)
{
	const char *target = json_string_value(json_object_get(node, "target"));

	if (!target || strcmp(target, "torch.ops.aten._assert_scalar.default") != 0)
		return;

	const json_t *first = json_array_get(json_object_get(node, "inputs"), 0);
	const char *name =
		json_string_value(member(json_object_get(first, "arg"), "as_sym_bool", "as_name"));

	if (!name)
		return;

	struct expr *condition = shapes_parse(shapes, member(graph, "sym_bool_values", name));

	if (shapes_settle(shapes, condition))
		add_constraint(shapes, condition);
}

struct shapes *shapes_read(struct ir_graph *graph, const json_t *program)
{
	struct shapes *shapes = ir_alloc(graph, 1, sizeof(*shapes));
	const json_t *body = member(program, "graph_module", "graph"), *item;
	json_t *ranges = json_object_get(program, "range_constraints");
	const char *key;
	size_t i;

	shapes->graph = graph;
	shapes->pool = expr_pool_create(graph);
	read_inputs(shapes, json_object_get(program, "graph_module"));

	if (ranges && !json_is_object(ranges))
		ir_fail(graph, "the graph is damaged: range_constraints is no object");
	json_object_foreach(ranges, key, item)
		read_range(shapes, key, item);

	struct expr_list guards = shapes_read_guards(shapes, program);

	for (int k = 0; k < guards.count; k++)
		add_constraint(shapes, guards.items[k]);
	json_array_foreach(json_object_get(body, "nodes"), i, item)
		read_assertion(shapes, body, item);
	return shapes;
}

bool shapes_evaluate(struct shapes *shapes, const json_t *symbolic, int64_t *value)
{
	const json_t *integer = json_object_get(symbolic, "as_int");

	if (json_is_integer(integer)) {
		*value = json_integer_value(integer);
		return true;
	}

	struct expr *expr = shapes_parse(shapes, symbolic);

	if (expr_value(shapes->pool, expr, value))
		return true;
	if (shapes_settle(shapes, expr))
		ir_fail(shapes->graph,
			"the size %s has no value for these inputs: it is too large, is a fraction or divides by zero",
			expr_text(shapes->pool, expr, EXPR_BRIEF));
	return false;
}
