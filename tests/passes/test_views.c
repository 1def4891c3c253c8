// SPDX-License-Identifier: MIT
/* The arithmetic of views, against listing their elements one by one. */
#include <string.h>

#include "ir/locate.h"
#include "ir/program.h"
#include "run.h"

#define ELEMENTS 720
#define TRIALS 4000

static struct ir_buffer buffer = { .count = ELEMENTS };

/* A shuffled, sliced and flipped view of the buffer in some shape. Operand 1 numbers its elements. */
static struct ir_node random_view(struct builder *b, int slices)
{
	struct ir_node node = { .kind = MUNTIN_CMD_MAP,
				.nr_operands = 2,
				.operands = { { .buffer = &buffer } } };
	int64_t count = 1;

	while (count < ELEMENTS) {
		int64_t size = 2 + draw(b, 12);
		int d = (int)draw(b, node.nr_dims + 1);

		if (ELEMENTS / count % size)
			continue;
		node.dims[node.nr_dims++] = node.dims[d];
		node.dims[d] = (struct ir_dim){ .size = size, .stride = { count } };
		count *= size;
	}
	while (slices--) {
		int d = (int)draw(b, node.nr_dims);
		int64_t start = draw(b, node.dims[d].size);

		if (draw(b, 4)) {
			ir_narrow(&node, d, start, 1 + draw(b, node.dims[d].size - start));
		} else {
			node.operands[0].offset += (node.dims[d].size - 1) * node.dims[d].stride[0];
			node.dims[d].stride[0] *= -1;
		}
	}
	count = 1;
	for (int d = node.nr_dims - 1; d >= 0; count *= node.dims[d--].size)
		node.dims[d].stride[1] = count;
	return node;
}

static int64_t element(const struct ir_node *node, int operand, int64_t iteration)
{
	int64_t offset = node->operands[operand].offset;

	for (int d = node->nr_dims - 1; d >= 0; iteration /= node->dims[d--].size)
		offset += iteration % node->dims[d].size * node->dims[d].stride[operand];
	return offset;
}

static void located_views_meet_the_same_elements(void **unused)
{
	struct builder b = { .seed = { 1 } };
	int found = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		struct ir_node frame = random_view(&b, trial % 2),
			       view = random_view(&b, trial % 7);
		struct ir_node located = view;
		struct ir_path path;

		if (!ir_locate(&located, 0, &frame, 0, &path))
			continue;
		found++;
		ir_carry(&located, 1, &frame, 1, &path);
		for (int64_t i = 0; i < ir_nest_count(&view); i++) {
			assert_in_range(element(&located, 1, i), 0, ir_nest_count(&frame) - 1);
			assert_int_equal(element(&frame, 0, element(&located, 1, i)),
					 element(&view, 0, i));
		}
	}
	assert_in_range(found, TRIALS / 50, TRIALS - 1);
}

static void views_said_to_be_apart_are(void **unused)
{
	struct builder b = { .seed = { 2 } };
	int interleaved = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		struct ir_node x = random_view(&b, 6), y = random_view(&b, 6);
		bool touched[ELEMENTS] = { false };

		if (ir_may_overlap(&x, 0, &y, 0))
			continue;
		interleaved += ir_spans_meet(ir_operand_span(&x, 0), ir_operand_span(&y, 0));
		for (int64_t i = 0; i < ir_nest_count(&x); i++)
			touched[element(&x, 0, i)] = true;
		for (int64_t i = 0; i < ir_nest_count(&y); i++)
			assert_false(touched[element(&y, 0, i)]);
	}
	assert_true(interleaved > TRIALS / 100);
}

static void simplifying_keeps_the_pairs_of_elements(void **unused)
{
	struct builder b = { .seed = { 3 } };

	for (int trial = 0; trial < TRIALS / 10; trial++) {
		struct ir_node view = random_view(&b, trial % 4), simple = view;

		assert_true(ir_simplify(&simple));
		assert_int_equal(ir_nest_count(&simple), ir_nest_count(&view));
		for (int64_t i = 0; i < ir_nest_count(&view); i++)
			assert_int_equal(element(&view, 0, element(&simple, 1, i)),
					 element(&simple, 0, i));
	}
}

static void leave_the_buffer(struct ir_graph *graph, void *unused)
{
	struct builder b = { .graph = graph };

	output(&b, slice(input(&b, LIST(4, 6)), 0, 2, 3, 1));
	ir_verify(graph);
}

static void the_verifier_refuses_a_view_past_the_end(void **unused)
{
	struct ir_graph *graph = ir_graph_create();

	assert_false(ir_try(graph, leave_the_buffer, NULL));
	assert_non_null(strstr(graph->error, "leaves its buffer"));
	ir_graph_destroy(graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(located_views_meet_the_same_elements),
		cmocka_unit_test(views_said_to_be_apart_are),
		cmocka_unit_test(simplifying_keeps_the_pairs_of_elements),
		cmocka_unit_test(the_verifier_refuses_a_view_past_the_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
