/* SPDX-License-Identifier: MIT */
/* Reads rows or elements by run-time indices. Listed DMA lands them in the result's tile. */
#include "kernels/indexed.h"
#include "kernels/kernels.h"
#include "tile/workspace.h"

static struct stream *result;

static uint32_t lay_out(uint32_t elements)
{
	elements = indexed_lay_out(elements);
	stream_lay_out(result, STREAM_SLOTS);
	return elements;
}

static void gather_plan(void)
{
	indexed_open(1);
	result = stream_open(0, STREAM_OUT | STREAM_ROWS, &indexed.run, &indexed.rows, &axis_none);
	workspace_fit(lay_out, indexed_goal());
}

static void gather_run(void)
{
	do {
		indexed_load();
		indexed_list();
		indexed_read(stream_claim(result));
		stream_store(result);
	} while (indexed_next());
}

const struct kernel kernel_gather = {
	.size = sizeof(struct muntin_cmd_nest),
	.min_operands = 2,
	.max_operands = MUNTIN_MAX_OPERANDS,
	.flags = MUNTIN_NEST_NEGATIVE_INDICES,
	.roles = {
		[0] = ROLE(PARALLEL),
		[1] = ROLE(PARALLEL) | ROLE(INDEXED),
		[OPERANDS_FROM(2)] = ROLE(PARALLEL),
	},
	.plan = gather_plan,
	.run = gather_run,
};
