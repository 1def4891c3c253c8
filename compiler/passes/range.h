/* SPDX-License-Identifier: MIT */
/* Arithmetic on the ranges that hold all the values of a tensor, or of a part of one. */
#ifndef PASSES_RANGE_H
#define PASSES_RANGE_H

#include "ir/program.h"

/* A float is known only as one number, which spares thinking of NaN and of the sign of zero. */
struct range {
	enum {
		UNSEEN,
		KNOWN,
		UNKNOWN
	} state;
	double low, high;
};

#define RANGE_UNKNOWN ((struct range){ .state = UNKNOWN })

/* A program's ranges are listed by source. */
#define RANGE_SOURCES (MUNTIN_SRC_RESULT + MUNTIN_MAX_INSNS)

bool range_is_point(struct range r);

/* The least that holds both. Only the first may be UNSEEN. */
struct range range_hull(struct range a, struct range b);

/* What a conversion makes of it. */
struct range range_as(struct range r, enum muntin_dtype dtype);

/* Of a weight's element i, and of an operand with no buffer. */
struct range range_of_element(const struct ir_buffer *weight, int64_t i);
struct range range_of_positions(const struct ir_node *node, int operand);

/* Of an instruction's sources, in its compute type, given those of the program's sources. */
void range_of_sources(const struct muntin_insn *insn, const struct range *of, struct range in[3]);

/* Of its result, still in that type. */
struct range range_of_result(const struct muntin_insn *insn, const struct range in[3]);

#endif
