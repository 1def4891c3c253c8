/* SPDX-License-Identifier: MIT */
/*
 * Reads guards_code. A guard names a size by a path from forward()'s arguments, such as
 * L['batch']['ids'].size()[1], while the graph has a flat list of inputs. The pytree in the
 * program's in_spec leads from one to the other.
 */
#include <string.h>

#include "program.h"

struct guard_reader {
	struct shapes *shapes;
	const json_t *program;
	const json_t *argument_names; /* the positional ones, and then the keywords */
	json_t *spec; /* [version, tree], parsed from in_spec */
	struct expr_list guards;
};

/* A subtree of the arguments. With no tree, it is the one input at `first`. */
struct place {
	json_t *tree;
	int first; /* its first leaf's index among the inputs */
};

static json_t *children_of(const json_t *tree)
{
	return json_object_get(tree, "children_spec");
}

static bool is_leaf(const json_t *tree)
{
	return !json_is_string(json_object_get(tree, "type"));
}

/* Counts once, and keeps the count in the tree. */
static int count_leaves(json_t *tree)
{
	const json_t *known = json_object_get(tree, "leaves");
	json_t *child;
	size_t i;
	int count = 0;

	if (is_leaf(tree))
		return 1;
	if (known)
		return (int)json_integer_value(known);
	json_array_foreach(children_of(tree), i, child)
		count += count_leaves(child);
	json_object_set_new(tree, "leaves", json_integer(count));
	return count;
}

static bool enter(struct place *place, int64_t index)
{
	const json_t *children = children_of(place->tree);

	if (index < 0 || (size_t)index >= json_array_size(children))
		return false;
	for (int64_t i = 0; i < index; i++)
		place->first += count_leaves(json_array_get(children, (size_t)i));
	place->tree = json_array_get(children, (size_t)index);
	return true;
}

/* The keys of a dictionary, or the fields of a dataclass or named tuple. NULL for a sequence. */
static const json_t *keys_of(const struct guard_reader *reader, json_t *tree)
{
	const json_t *module = json_object_get(reader->program, "graph_module");
	const json_t *context = json_object_get(tree, "context");
	const char *text = json_string_value(context);

	if (!text)
		return json_object_get(context, "dict_context"); /* of a defaultdict */

	const json_t *named =
		json_object_get(json_object_get(module, "treespec_namedtuple_fields"), text);

	if (named)
		return json_object_get(named, "field_names");
	if (!json_object_get(tree, "keys"))
		json_object_set_new(tree, "keys", json_loads(text, 0, NULL));

	const json_t *keys = json_object_get(tree, "keys");

	/* A dataclass lists the fields that hold something, and then those that are None. */
	return json_is_array(json_array_get(keys, 0)) ? json_array_get(keys, 0) : keys;
}

static int64_t index_of(struct scanner *scanner, struct token token)
{
	struct expr *index = token.kind == TOKEN_NUMBER ? scanner_number(scanner, token) : NULL;

	if (!index || index->op != EXPR_INTEGER)
		scanner_refuse_token(scanner, token);
	return index->integer;
}

static int64_t find_key(struct scanner *scanner, const json_t *keys, struct token key)
{
	const json_t *item;
	size_t i;

	json_array_foreach(keys, i, item) {
		if (key.kind != TOKEN_NUMBER ?
			    token_spells(key, json_string_value(item)) :
			    json_is_integer(item) &&
				    json_integer_value(item) == index_of(scanner, key))
			return (int64_t)i;
	}
	return -1;
}

static struct token read_subscript(struct scanner *scanner)
{
	scanner_expect(scanner, "[");

	struct token key = scanner_take(scanner);

	scanner_expect(scanner, "]");
	return key;
}

/* Finds one of forward()'s arguments by its name. */
static bool find_argument(struct guard_reader *reader, struct scanner *scanner, struct token name,
			  struct place *place)
{
	struct place root = { json_array_get(reader->spec, 1), 0 };

	*place = root;
	if (enter(place, 1) && enter(place, find_key(scanner, keys_of(reader, place->tree), name)))
		return true;
	*place = root;
	return enter(place, 0) && enter(place, find_key(scanner, reader->argument_names, name));
}

static struct place read_argument(struct guard_reader *reader, struct scanner *scanner)
{
	struct token name = read_subscript(scanner);
	struct place place;

	if (find_argument(reader, scanner, name, &place))
		return place;
	if (!token_spells(scanner->token, "["))
		scanner_refuse_token(scanner, name);

	/* What is left is **kwargs, *args, whose members are named args_0 and so on, or flat_args. */
	struct token key = read_subscript(scanner);

	if (key.kind == TOKEN_NUMBER) {
		const char *joined = ir_format(reader->shapes->graph, "%.*s_%.*s", name.length,
					       name.start, key.length, key.start);

		if (token_spells(name, "flat_args") && index_of(scanner, key) < INT32_MAX)
			return (struct place){ NULL, (int)index_of(scanner, key) };
		key = (struct token){ TOKEN_STRING, joined, (int)strlen(joined) };
	}
	if (!find_argument(reader, scanner, key, &place))
		scanner_refuse_token(scanner, name);
	return place;
}

static const struct input *read_path(struct guard_reader *reader, struct scanner *scanner)
{
	struct place place = read_argument(reader, scanner);

	while (!is_leaf(place.tree)) {
		struct token key = scanner_accept(scanner, ".") ? scanner_take(scanner) :
								  read_subscript(scanner);
		int64_t index = find_key(scanner, keys_of(reader, place.tree), key);

		if (!enter(&place, index < 0 ? index_of(scanner, key) : index))
			scanner_refuse_token(scanner, key);
	}
	if (place.first < 0 || place.first >= reader->shapes->nr_inputs ||
	    reader->shapes->inputs[place.first].kind == INPUT_OTHER)
		scanner_refuse(scanner, "it names something that is no tensor or integer input");
	return &reader->shapes->inputs[place.first];
}

/*
 * An example that was a view leaves guards on its strides and on the tensor that it was a view
 * of. A compiled model's inputs are values, with no layout, so such a guard holds if any does.
 */
static struct expr *of_any_layout(struct shapes *shapes, struct expr *expr)
{
	struct expr_list symbols = expr_symbols(shapes->pool, expr);

	for (int i = 0; i < symbols.count; i++) {
		if (!symbols.items[i]->symbol->of_input)
			symbol_bound(shapes->pool, symbols.items[i]->symbol, 0, IR_MAX_ELEMENTS);
	}
	return expr;
}

/* Reads size()[i], stride()[i] or storage_offset(), of an input or of its _base. */
static struct expr *read_property(struct shapes *shapes, struct scanner *scanner,
				  const struct input *input)
{
	bool of_base = scanner_accept(scanner, "_base");

	if (of_base)
		scanner_expect(scanner, ".");

	struct token name = scanner_take(scanner), index = { TOKEN_NUMBER, "", 0 };
	bool is_size = token_spells(name, "size"), is_offset = token_spells(name, "storage_offset");
	int64_t dim = 0;

	if (!is_size && !is_offset && !token_spells(name, "stride"))
		scanner_refuse_token(scanner, name);
	scanner_expect(scanner, "(");
	scanner_expect(scanner, ")");
	if (!is_offset) {
		index = read_subscript(scanner);
		dim = index_of(scanner, index);
		if (dim >= (of_base ? IR_MAX_DIMS : input->rank))
			scanner_refuse_token(scanner, index);
	}
	if (of_base) {
		const char *text = ir_format(shapes->graph, "%s._base.%.*s(%.*s)", input->name,
					     name.length, name.start, index.length, index.start);

		return of_any_layout(shapes, expr_symbol(shapes->pool, text, strlen(text)));
	}
	if (is_size)
		return input->size[dim];

	const json_t *layout =
		json_object_get(input->meta, is_offset ? "storage_offset" : "strides");

	if (!is_offset)
		layout = json_array_get(layout, (size_t)dim);
	return of_any_layout(shapes, shapes_parse(shapes, layout));
}

static struct expr *read_local(void *opaque, struct scanner *scanner)
{
	struct guard_reader *reader = opaque;
	const struct input *input = read_path(reader, scanner);

	if (input->kind == INPUT_INTEGER)
		return input->size[0];
	scanner_expect(scanner, ".");
	return read_property(reader->shapes, scanner, input);
}

static void read_all(struct ir_graph *graph, void *opaque)
{
	struct guard_reader *reader = opaque;
	const struct scope scope = { "guard", read_local, reader };
	struct expr_pool *pool = reader->shapes->pool;
	const json_t *codes = json_object_get(reader->program, "guards_code"), *code;
	size_t i;

	if (codes && !json_is_array(codes))
		ir_fail(graph, "the graph is damaged: guards_code is no list");
	json_array_foreach(codes, i, code) {
		if (!json_is_string(code))
			ir_fail(graph, "the graph is damaged: a guard is no text");
		expr_list_add(pool, &reader->guards,
			      parse_expression(pool, &scope, json_string_value(code)));
	}
}

struct expr_list shapes_read_guards(struct shapes *shapes, const json_t *program)
{
	const json_t *calls =
		json_object_get(json_object_get(program, "graph_module"), "module_call_graph");
	const json_t *signature = json_object_get(json_array_get(calls, 0), "signature");
	const char *in_spec = json_string_value(json_object_get(signature, "in_spec"));
	struct guard_reader reader = {
		.shapes = shapes,
		.program = program,
		.argument_names = json_object_get(signature, "forward_arg_names"),
		.spec = in_spec ? json_loads(in_spec, 0, NULL) : NULL,
	};
	bool done = ir_try(shapes->graph, read_all, &reader);

	json_decref(reader.spec);
	if (!done)
		ir_fail(shapes->graph, "%s", ir_format(shapes->graph, "%s", shapes->graph->error));
	return reader.guards;
}
