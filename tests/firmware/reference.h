/* SPDX-License-Identifier: MIT */
/*
 * What muntin_cmd.h's nests compute, one element at a time, with no tiles and no engines.
 * Programs round as the device does. Sums, norms and attention are worked out in double.
 */
#ifndef REFERENCE_H
#define REFERENCE_H

#include <stdbool.h>
#include <stdint.h>

#include "muntin_cmd.h"

#define REFERENCE_MAX_DIMS 24

struct reference_operand {
	void *data; /* NULL for MUNTIN_SPACE_POSITION */
	int64_t offset; /* elements */
	unsigned int dtype;
};

struct reference_dim {
	int64_t size;
	unsigned int role;
	int64_t stride[MUNTIN_MAX_OPERANDS];
};

/* It must be legal: nothing here checks. */
struct reference_nest {
	unsigned int kind, mode, flags, compute;
	double epsilon;
	struct muntin_window_axis axes[MUNTIN_WINDOW_AXES];
	int nr_operands, nr_dims, nr_insns;
	struct reference_operand operands[MUNTIN_MAX_OPERANDS];
	struct reference_dim dims[REFERENCE_MAX_DIMS];
	struct muntin_insn insns[MUNTIN_MAX_INSNS];
};

/* Returns false on meeting an index out of range. */
bool reference_run(const struct reference_nest *nest);

/* An element of an array of any type. Storing rounds, or truncates and saturates. */
double reference_load(const void *data, unsigned int dtype, int64_t index);
void reference_store(void *data, unsigned int dtype, int64_t index, double value);

#endif
