/* SPDX-License-Identifier: MIT */
/* Shares out the scratchpad bytes that a descriptor lends its kernel. */
#ifndef FIRMWARE_WORKSPACE_H
#define FIRMWARE_WORKSPACE_H

#include "compute/vector.h"

/*
 * Calls `lay_out` with smaller and smaller goals until what it takes fits. It chooses tiles
 * for the goal, takes their buffers, and returns how much of the goal it found a use for.
 * So no kernel needs a formula for its size, and none can be wrong.
 */
void workspace_fit(uint32_t (*lay_out)(uint32_t goal), uint32_t goal);

/* These are for `lay_out` alone. */
uint32_t workspace_take(uint64_t bytes);
struct view workspace_view(unsigned int dtype, uint32_t lanes, uint32_t rows, uint32_t planes);

#endif
