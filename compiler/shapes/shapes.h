/* SPDX-License-Identifier: MIT */
/*
 * The symbolic sizes of an exported program, and the constraints on them.
 *
 * Read the program, request the sizes that the user gave, and bind. After that every
 * size that does not depend on data is a number. A program with no dynamic dimension
 * goes the same way. Everything lives in the graph's arena and fails by ir_fail().
 */
#ifndef SHAPES_H
#define SHAPES_H

#include <jansson.h>

#include "ir/ir.h"

struct shapes;

/*
 * `program` is the root of model.json, and must outlive the result. This reads the user's
 * inputs with their sizes, range_constraints and guards_code; the last two may be missing.
 */
struct shapes *shapes_read(struct ir_graph *graph, const json_t *program);

/* Asks for an input's sizes, as --shape does. An integer input takes its value as one size. */
void shapes_request(struct shapes *shapes, const char *name, int rank, const int64_t *size);

/*
 * Gives every symbol of the inputs a value: from the requests, or else from the example
 * that the program was exported with. Fails with the broken constraint and the nearest
 * sizes that fit. Returns a note for the user if an example's size was taken, or NULL.
 */
const char *shapes_bind(struct shapes *shapes);

/*
 * Evaluates a SymInt or SymBool of the schema: {"as_int": 3}, {"as_bool": true} or
 * {"as_expr": {...}}. Returns false if it depends on data, as the size of nonzero() does.
 */
bool shapes_evaluate(struct shapes *shapes, const json_t *symbolic, int64_t *value);

/* What `muntin shapes` prints: inputs, symbols and constraints. Needs no binding. */
const char *shapes_describe(struct shapes *shapes);

#endif
