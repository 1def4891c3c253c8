/* SPDX-License-Identifier: MIT */
/*
 * Takes any bytes as an expression, as an exported program and as a trace. The seeds are in
 * shapes/. Simplifying an expression must keep its value.
 */
#include <stdlib.h>
#include <string.h>

#include "muntin_shapes.h"
#include "shapes/algebra.h"
#include "shapes/parse.h"
#include "shapes/shapes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void use_expression(struct ir_graph *graph, void *text)
{
	static const struct scope scope = { .what = "size" };
	struct expr_pool *pool = expr_pool_create(graph);
	struct expr *expr = parse_expression(pool, &scope, text);
	struct expr *simple = algebra_simplify(pool, expr);
	int64_t next = -2, before, after;

	expr_text(pool, simple, EXPR_BRIEF);
	expr_for_each_symbol(symbol, pool) {
		next += 5;
		symbol_bound(pool, symbol, next, next);
	}
	if (expr_value(pool, expr, &before) && expr_value(pool, simple, &after) && before != after)
		abort();
}

static void use_program(struct ir_graph *graph, void *program)
{
	const json_t *wanted = json_object_get(program, "size");
	struct shapes *shapes = shapes_read(graph, program);

	shapes_describe(shapes);
	if (wanted)
		shapes_request(shapes, "x", 2, (int64_t[]){ json_integer_value(wanted), 3 });
	shapes_bind(shapes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ir_graph *graph = ir_graph_create();
	json_t *json = json_loadb((const char *)data, size, 0, NULL);
	char *text = memcpy(ir_alloc(graph, size + 1, 1), data, size);

	ir_try(graph, json ? use_program : use_expression, json ? (void *)json : text);
	if (json_object_get(json, "nodes")) {
		muntin_shapes_infer((const char *)data, size, &text);
		free(text);
	}
	json_decref(json);
	ir_graph_destroy(graph);
	return 0;
}
