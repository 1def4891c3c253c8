/* SPDX-License-Identifier: MIT */
/*
 * Binding, refusing and describing the sizes of shapes/program.json, the first argument. Its
 * signature is forward(x, p, *rest, **kw), with p = {'a': [y], 3: Pair(u=flag, v=w)},
 * rest = (n,) and kw = {'z': z}.
 */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "shapes/shapes.h"

static const char *program_path;

struct attempt {
	const char *requests; /* "x=9x3 y=4" */
	const char *guard; /* one more, or NULL */
	const char *size; /* to evaluate after binding, or NULL */
	const char *outcome; /* that size, or the note, or the message */
	json_t *program, *symbolic;
};

static void request_all(struct ir_graph *graph, struct shapes *shapes, const char *requests)
{
	char *at = ir_format(graph, "%s", requests);

	while (*at) {
		const char *name = strsep(&at, "=");
		int64_t size[IR_MAX_DIMS];
		int rank = 0;

		do
			size[rank++] = strtoll(at + (*at == 'x'), &at, 10);
		while (*at == 'x');
		shapes_request(shapes, name, rank, size);
		at += *at == ' ';
	}
}

static void bind(struct ir_graph *graph, void *opaque)
{
	struct attempt *attempt = opaque;
	struct shapes *shapes = shapes_read(graph, attempt->program);
	int64_t value;

	if (!attempt->requests) {
		attempt->outcome = shapes_describe(shapes);
		return;
	}
	request_all(graph, shapes, attempt->requests);
	attempt->outcome = shapes_bind(shapes);
	if (attempt->size)
		attempt->outcome = shapes_evaluate(shapes, attempt->symbolic, &value) ?
					   ir_format(graph, "%" PRId64, value) :
					   "open";
}

/* Compares the whole outcome, or only looks for the expected text in it. */
static void check(struct attempt expected, bool whole)
{
	struct ir_graph *graph = ir_graph_create();
	struct attempt attempt = expected;

	attempt.program = json_load_file(program_path, 0, NULL);
	attempt.symbolic = json_pack("{s{ss?}}", "as_expr", "expr_str", attempt.size);
	assert_non_null(attempt.program);
	if (attempt.guard)
		json_array_append_new(json_object_get(attempt.program, "guards_code"),
				      json_string(attempt.guard));

	const char *outcome = ir_try(graph, bind, &attempt) ? attempt.outcome : graph->error;

	if (whole || !outcome || !strstr(outcome, expected.outcome))
		assert_string_equal(outcome ? outcome : "", expected.outcome);
	json_decref(attempt.program);
	json_decref(attempt.symbolic);
	ir_graph_destroy(graph);
}

#define CHECK(...) check((struct attempt){ __VA_ARGS__ }, true)
#define CHECK_PART(...) check((struct attempt){ __VA_ARGS__ }, false)

static void test_binds(void **state)
{
	CHECK("x=21x3", .size = "Symbol('s0')", .outcome = "10");
	CHECK("y=7 n=3", .size = "Mul(Symbol('s0'), Symbol('s4'))", .outcome = "21");
	CHECK("", .size = "Add(Symbol('s0'), Symbol('s1'))", .outcome = "12");
	CHECK("", .size = "Add(Symbol('s0'), Symbol('u0'))", .outcome = "open");
	CHECK("x=9x3 w=4 n=3 z=2x2", .outcome = "");
	CHECK_PART("", .size = "Pow(Symbol('s0'), Integer(40))", .outcome = "too large");
}

static void test_notes(void **state)
{
	/* The example's w=8 is too small for this z. */
	CHECK_PART("y=5 z=2x13", .outcome = "compiling for w=16 n=5,");
	CHECK_PART("y=5 w=8 n=5 z=1x2", .outcome = "traced for z.size(0) >= 2");
}

static void test_refuses_sizes(void **state)
{
	CHECK("x=10x3", .outcome = "x=10x3 breaks the constraint x.size(0) == 2*s0 + 1\n"
				   "the nearest sizes that fit: x=9x3, or x=11x3");
	CHECK("x=9x3 y=6",
	      .outcome =
		      "y=6 breaks the constraint y.size(0) == s0, where 2*s0 + 1 = x.size(0) = 9\n"
		      "the nearest sizes that fit: x=9x3 y=4, or x=13x3 y=6");
	CHECK("w=18",
	      .outcome = "the sizes break the constraint s1 % 4 == 0, where s1 = w.size(0) = 18\n"
			 "the nearest sizes that fit: w=16, or w=20");
	CHECK_PART("x=9x4", .outcome = "x.size(1) == 3: that dimension is not dynamic");
	CHECK_PART("y=101", .outcome = "s0 <= 100, where s0 = y.size(0) = 101");
	CHECK_PART("y=101 n=2", .outcome = "the nearest sizes that fit: y=100 n=3");
	CHECK_PART("z=3x5", "(L['z'].size()[0]*L['z'].size()[1]) % (2*L['z'].size()[0]) == 0",
		   .outcome = "constraint s3 % 2 == 0, where s3 = z.size(1) = 5\n");
	CHECK_PART("z=3x0", "(L['z'].size()[0]*L['z'].size()[1]) % (3*L['z'].size()[1]) == 0",
		   .outcome = "constraint s2*s3 % (3*s3) == 0");
	CHECK_PART("n=13", .outcome = "s4 != 13");
	CHECK_PART("z=0x1", .outcome = "s2 >= 1");
	CHECK_PART("n=3", "1 // (L['rest'][0] - 3) < 9", .outcome = "fit: n=4");
	CHECK_PART("y=-1", .outcome = "y.size(0) must be from 0");
	CHECK_PART("x=9", .outcome = "x has 2 dimensions, as in x=9x3, and not 1");
	CHECK_PART("q=9", .outcome = "no input named \"q\"; it has x, y, w, n, z");
}

static void test_refuses_guards(void **state)
{
	static const char *const guards[] = {
		"L['q'].size()[0] == 1",
		"L['x'].size()[2] == 1",
		"L['x'].is_cuda",
		"L['x']._base.is_cuda",
		"L['p']['b'][0].size()[0] == 1",
		"L['p']['a'][1].size()[0] == 1",
		"L['p'][3].u == 1",
		"L['p'][3].v.stride()[1] == 2",
		"L['flat_args'][6].size()[0] == 1",
		"s0 == 4",
		"Symbol('s0') == 4",
		"print('hello')",
		"True; True",
	};

	for (size_t i = 0; i < ARRAY_SIZE(guards); i++)
		CHECK_PART("", guards[i], .outcome = "cannot read the guard");
}

static void test_guards_on_layout_hold_if_any_layout_fits(void **state)
{
	CHECK("x=21x3", "L['x']._base.size()[0] > L['x'].size()[0]", .size = "Symbol('s0')",
	      .outcome = "10");
	CHECK("", "L['p'][3].v.stride()[0] == 2", .size = "Symbol('s9')", .outcome = "open");
	CHECK_PART("w=12", "8*L['p'][3].v.stride()[0] == L['p'][3].v.size()[0]",
		   .outcome = "fit: w=8, or w=16");
}

static void test_describes(void **state)
{
	CHECK(NULL, .outcome = "inputs:\n"
			       "  x: [2*s0 + 1, 3]\n"
			       "  y: [s0]\n"
			       "  w: [s1]\n"
			       "  n: the integer s4\n"
			       "  z: [s2, s3]\n"
			       "symbols:\n"
			       "  s0: y.size(0), which was 4 in the example\n"
			       "  s1: w.size(0), which was 8 in the example; traced for s1 >= 2\n"
			       "  s4: n, which was 5 in the example\n"
			       "  s2: z.size(0), which was 6 in the example; traced for s2 >= 2\n"
			       "  s3: z.size(1), which was 6 in the example\n"
			       "constraints:\n"
			       "  s0 >= 3\n"
			       "  s0 <= 100\n"
			       "  s1 >= 1\n"
			       "  s2 >= 1\n"
			       "  s1 % 4 == 0\n"
			       "  s4 > 2\n"
			       "  s3 <= s1\n"
			       "  s4 != 13\n");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_binds),
		cmocka_unit_test(test_notes),
		cmocka_unit_test(test_refuses_sizes),
		cmocka_unit_test(test_refuses_guards),
		cmocka_unit_test(test_guards_on_layout_hold_if_any_layout_fits),
		cmocka_unit_test(test_describes),
	};

	program_path = argv[1];
	return cmocka_run_group_tests(tests, NULL, NULL);
}
