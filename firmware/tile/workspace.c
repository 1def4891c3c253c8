/* SPDX-License-Identifier: MIT */
/* A bump allocator that may run past its end, which tells by how much the tiles must shrink. */
#include "compute/nest.h"
#include "tile/workspace.h"

static uint64_t used;

uint32_t workspace_take(uint64_t bytes)
{
	uint32_t address = nest.cmd.workspace + used;

	used += round_up(bytes, sizeof(uint64_t));
	return address;
}

struct view workspace_view(unsigned int dtype, uint32_t lanes, uint32_t rows, uint32_t planes)
{
	uint64_t unit = muntin_dtype_size(dtype), row = unit * lanes, plane = row * rows;

	return (struct view){ workspace_take(plane * planes), { unit, row, plane }, dtype };
}

void workspace_fit(uint32_t (*lay_out)(uint32_t goal), uint32_t goal)
{
	uint64_t size = nest.cmd.workspace_size;

	for (;;) {
		used = 0;
		goal = min(lay_out(goal), goal);
		if (used <= size)
			return;
		require(goal > 1);
		/* One wild guess should not cost the kernel its tiles, nor many near ones its time. */
		goal = max(min(goal * size / used, goal * 7UL / 8), max(goal / 16, 1));
	}
}
