/* SPDX-License-Identifier: MIT */
/*
 * Elementwise programs. The lanes follow the result's densest dimension. If some
 * operand is contiguous along another, the rows follow that one, and the tiles are
 * square: both sides then move long runs, and the vector engine transposes.
 */
#include "kernels/kernels.h"
#include "tile/program.h"
#include "tile/workspace.h"

static struct axis lanes, rows, planes, outer;
static const struct axis *const axes[] = { &lanes, &rows, &planes };
static struct stream *result;
static bool transposing;

/* An operand that is strided along the lanes and contiguous on one of `dims`, or else 0. */
static unsigned int crossing_operand(dim_set dims)
{
	for (unsigned int operand = 1; dims && operand < nest.cmd.nr_operands; operand++) {
		if ((uint32_t)lanes.dims[0]->stride[operand] > 1 && !operand_is_position(operand) &&
		    nest.dims[nest_densest(dims, operand)].stride[operand] == 1)
			return operand;
	}
	return 0;
}

static uint32_t lay_out(uint32_t elements)
{
	uint32_t width = elements;

	if (transposing) {
		for (width = MUNTIN_LANES; 4 * width * width <= elements;)
			width *= 2;
		width = min(max(width, elements / rows.span), elements);
	}
	axis_split(&lanes, width, MUNTIN_LANES);
	axis_split(&rows, elements / lanes.tile, transposing ? MUNTIN_LANES : 1);
	axis_split(&planes, elements / (lanes.tile * rows.tile), 1);
	program_lay_out(STREAM_SLOTS);
	stream_lay_out(result, STREAM_SLOTS);
	return lanes.tile * rows.tile * planes.tile;
}

static void map_plan(void)
{
	dim_set dims = axis_take(&lanes, nest.dims_of[MUNTIN_ROLE_PARALLEL], 0);
	unsigned int crossing = crossing_operand(dims);

	transposing = crossing;
	dims = axis_take(&rows, dims, crossing);
	dims = axis_take(&planes, dims, 0);
	axis_by_stride(&outer, dims, 0);

	result = stream_open(0, STREAM_OUT, &lanes, &rows, &planes);
	program_open(axes, PROGRAM_NO_TYPE, operand_type(0));
	workspace_fit(lay_out, stream_tile_goal());
}

static void map_run(void)
{
	do {
		program_run(NULL, stream_claim(result));
		stream_store(result);
	} while (axis_next(&lanes) || axis_next(&rows) || axis_next(&planes) || axis_next(&outer));
}

const struct kernel kernel_map = {
	.size = sizeof(struct muntin_cmd_nest),
	.min_operands = 1,
	.max_operands = MUNTIN_MAX_OPERANDS,
	.first_source = 1,
	.roles = { [OPERANDS_FROM(0)] = ROLE(PARALLEL) },
	.plan = map_plan,
	.run = map_run,
};
