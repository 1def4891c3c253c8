/* SPDX-License-Identifier: MIT */
/*
 * Scalars for the vector engine, which reads nothing but the scratchpad. They go round
 * rings in the reserved bytes, so that storing one never waits for an earlier reader.
 */
#ifndef FIRMWARE_CONSTANTS_H
#define FIRMWARE_CONSTANTS_H

#include "compute/vector.h"

/* For a nest: an immediate for each instruction, and a few of the kernel's own. */
#define MAX_CONSTANTS (MUNTIN_MAX_INSNS + 4)

/* Begins a nest's constants. */
void constants_begin(void);

/* These are for planning, and last until the nest has run. */
struct view constant_float(unsigned int compute, double value);
struct view constant_integer(unsigned int compute, int64_t value);

/* An S64 that lasts only for the next few operations, and so may be made for each tile. */
struct view passing_constant(int64_t value);

/* Copy out this nest's constants, and make them again for another. Both return the address. */
uint32_t constants_save(uint64_t *words, size_t *count);
uint32_t constants_restore(const uint64_t *words, size_t count);

#endif
