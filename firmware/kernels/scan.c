/* SPDX-License-Identifier: MIT */
/*
 * Running sums, products and extremes. Within a tile each element is combined with the
 * one 1, 2, 4 and so on before it, and then with the carry from the tile before.
 */
#include "kernels/kernels.h"
#include "tile/lines.h"
#include "tile/workspace.h"

static struct stream *input, *result;
static unsigned int op, compute;
static struct view buffers[2];
static struct per_line carry;

static uint32_t lay_out(uint32_t elements)
{
	elements = lines_split(elements);
	stream_lay_out(input, STREAM_SLOTS - 1);
	stream_lay_out(result, STREAM_SLOTS - 1);
	buffers[0] = lines_tile(compute);
	buffers[1] = lines_tile(compute);
	carry = lines_values(compute);
	return elements;
}

static void scan_plan(void)
{
	compute = nest.cmd.compute;
	require(nest.cmd.mode != MUNTIN_COMBINE_ASSIGN && is_compute_type(compute));
	require(at_most_one(nest.dims_of[MUNTIN_ROLE_K]));
	op = combine_op(nest.cmd.mode);
	lines_open(true);
	input = lines_stream(1, 0);
	result = lines_stream(0, STREAM_OUT);
	workspace_fit(lay_out, stream_tile_goal());
}

/* Returns the buffer in which the tile's own scan ends up. */
static const struct view *scan_tile(const struct view *tile)
{
	uint32_t length = lines.along.length;
	unsigned int turn = 0;

	lines_shape();
	vector_unary(MUNTIN_OP_COPY, compute, &buffers[0], tile);
	for (uint32_t reach = 1; reach < length; reach *= 2, turn = !turn) {
		const struct view *from = &buffers[turn], *to = &buffers[!turn];
		struct view from_tail = view_from(from, lines.axis, reach);
		struct view to_tail = view_from(to, lines.axis, reach);

		lines_shape_part(reach);
		vector_copy(to, from);
		lines_shape_part(length - reach);
		vector_binary(op, compute, &to_tail, from, &from_tail);
	}
	return &buffers[turn];
}

static void scan_run(void)
{
	do {
		const struct view *tile = scan_tile(stream_load(input));
		struct view last = view_from(tile, lines.axis, lines.along.length - 1);

		lines_shape();
		if (lines.along.start)
			vector_binary(op, compute, tile, &carry.spread, tile);
		vector_copy(stream_claim(result), tile);
		lines_shape_part(1);
		if (!lines.along.whole)
			vector_copy(&carry.spread, &last);
		stream_store(result);
	} while (axis_next(&lines.along) || lines_next());
}

const struct kernel kernel_scan = {
	.size = sizeof(struct muntin_cmd_nest),
	.min_operands = 2,
	.max_operands = 2,
	.modes = COMBINE_MODES,
	.has_compute = true,
	.roles = { [OPERANDS_FROM(0)] = ROLE(PARALLEL) | ROLE(K) },
	.plan = scan_plan,
	.run = scan_run,
};
