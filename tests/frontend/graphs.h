/* SPDX-License-Identifier: MIT */
/* Writes PyTorch's graph JSON and .pt2 archives without PyTorch, and runs what they compile to. */
#ifndef TESTS_FRONTEND_GRAPHS_H
#define TESTS_FRONTEND_GRAPHS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <jansson.h>
#include <stdbool.h>

#include "muntin_compiler.h"

/* The schema's ScalarType. */
enum {
	INT64 = 5,
	FLOAT32 = 7,
	COMPLEX64 = 10
};

/* A dense TensorMeta, of a shape such as "[2, 3]". */
json_t *meta(int dtype, const char *shape);

/* Arguments. `json` is the list's text. */
json_t *tensor(const char *name);
json_t *integer(json_int_t value);
json_t *integers(const char *json);

/* An ExportedProgram with no node. These all take over the JSON that they are given. */
json_t *program_create(void);
json_t *program_graph(json_t *program);
void add_input(json_t *program, const char *name, json_t *type);
void add_parameter(json_t *program, const char *name, json_t *type);
void add_output(json_t *program, const char *name);

/* `op` is as in "aten.add.Tensor". Pairs of a name and an argument follow, and then NULL. */
json_t *add_node(json_t *program, const char *result, json_t *type, const char *op, ...);

struct entry {
	const char *name; /* NULL ends a list */
	const void *data;
	size_t size; /* 0 for a string */
};

/* Replaces the file. */
void write_zip(const char *path, const char *folder, const struct entry *entries, bool compressed);

/* A new compiler that has parsed the program, which it takes over. */
struct muntin_compiler *parse_program(json_t *program);

/* Compiles to nowhere, and returns the status. */
int try_compile(struct muntin_compiler *compiler);

void assert_error_has(const struct muntin_compiler *compiler, const char *text);

/* Compiles a model of one float32 input, runs it on the sim, and checks its first output. */
void assert_computes(struct muntin_compiler *compiler, const float *input, const float *expected,
		     size_t count);

#endif
