/* SPDX-License-Identifier: MIT */
/* Runs the nest's elementwise program over a tile. */
#ifndef FIRMWARE_PROGRAM_H
#define FIRMWARE_PROGRAM_H

#include "tile/stream.h"

/* In place of VALUE's type: it is operand 1. In place of the result's: any will do. */
#define PROGRAM_NO_TYPE MUNTIN_NR_DTYPES

/*
 * Checks and compiles the program, for tiles over the three axes, and opens a stream for each
 * operand that it reads. With no result type, the result stays where it falls.
 */
void program_open(const struct axis *const axes[MUNTIN_VECTOR_DIMS], unsigned int value_type,
		  unsigned int result_type);

bool program_reads(unsigned int operand);

/* Takes the program's share of the workspace, with `nr_slots` for each staged operand. */
void program_lay_out(unsigned int nr_slots);

/*
 * Runs it on the current tile, and returns the result's view. It may overwrite `value`, which
 * may also be `result`. Either is NULL if it has no type. The vector engine's shape changes.
 */
const struct view *program_run(const struct view *value, const struct view *result);

#endif
