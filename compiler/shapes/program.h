/* SPDX-License-Identifier: MIT */
/* What shapes_read() takes from an exported program, for the files behind shapes.h. */
#ifndef SHAPES_PROGRAM_H
#define SHAPES_PROGRAM_H

#include "parse.h"
#include "shapes.h"
#include "text.h"

/* One of the user's flattened arguments. */
struct input {
	enum {
		INPUT_OTHER, /* a constant, None or the like, which has no sizes */
		INPUT_TENSOR,
		INPUT_INTEGER, /* its value is its one size */
	} kind;
	const char *name;
	const json_t *meta; /* a tensor's TensorMeta */
	int rank;
	struct expr *size[IR_MAX_DIMS];
	int64_t example[IR_MAX_DIMS]; /* the size that was traced */
	int64_t request[IR_MAX_DIMS];
	bool requested;
};

struct shapes {
	struct ir_graph *graph;
	struct expr_pool *pool;
	struct input *inputs;
	int nr_inputs;
	struct expr_list constraints; /* over the inputs' symbols, each once */
	struct expr_list traced_from_two; /* sizes that may be less, though tracing assumed not */
};

/* program.c. Parses a SymInt or SymBool. */
struct expr *shapes_parse(struct shapes *shapes, const json_t *symbolic);

/* guards.c. Returns the conditions in the program's guards_code. */
struct expr_list shapes_read_guards(struct shapes *shapes, const json_t *program);

/* bind.c. `size op request` for each requested size, fixed ones under == alone; then the constraints. */
struct expr_list shapes_conditions(struct shapes *shapes, enum expr_op op);

/* refuse.c. `conditions` are those for ==, which cannot all hold. */
_Noreturn void shapes_refuse(struct shapes *shapes, const struct expr_list *conditions);

/* describe.c. "x.size(1)", or an integer input's name. */
const char *shapes_size_name(const struct shapes *shapes, const struct input *input, int dim);

/* These write "x=2x3", as --shape takes it: for given sizes, and for what a search last found. */
void shapes_add_sizes(struct text *text, const struct input *input, const int64_t *size);
void shapes_add_found_sizes(struct shapes *shapes, struct text *text, const struct input *input);

/* A constraint's simplified form if that is shorter, and else the file's. */
struct expr *shapes_plainest(struct shapes *shapes, struct expr *constraint);

/* The input and dimension that a symbol takes its value from. NULL for a symbol of layout. */
const struct input *shapes_source(struct shapes *shapes, const struct symbol *symbol, int *dim);

#endif
