/* SPDX-License-Identifier: MIT */
/* Seeded random operations for the engines' arithmetic, with operands that sit on edges. */
#ifndef TEST_SAMPLES_H
#define TEST_SAMPLES_H

#include "compute/arithmetic.h"

#define SAMPLE_BYTES (2U << 20)

struct sample {
	uint64_t seed;
	size_t used; /* bytes of the scratchpad, with a margin round each operand */
	uint8_t scratchpad[SAMPLE_BYTES + M1_SCRATCHPAD_SLACK];
};

struct m1_matrix_op sample_matrix(struct sample *sample);
struct m1_vector_op sample_vector(struct sample *sample);

#endif
