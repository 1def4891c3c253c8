/* SPDX-License-Identifier: MIT */
/*
 * Reductions of a program's results along lines. The vector engine sums and finds
 * extremes itself. Products fold a tile in halves, and an extreme's position is the
 * least of those at which the tile equals it. Small windows go to pool.c instead.
 */
#include "kernels/kernels.h"
#include "kernels/pool.h"
#include "tile/lines.h"
#include "tile/program.h"
#include "tile/workspace.h"

static struct stream *result;
static unsigned int op, compute;
static bool pooling;
static struct per_line total, spare;
static struct view work; /* products: the tile being folded; positions: the candidates */

/* For positions. */
static struct view ramp, hits, nowhere;
static struct per_line place, best_place, improved, ordered;

static bool wants_position(void)
{
	return nest.cmd.mode >= MUNTIN_COMBINE_ARGMIN;
}

static uint32_t lay_out(uint32_t elements)
{
	elements = lines_split(elements);
	program_lay_out(STREAM_SLOTS);
	stream_lay_out(result, STREAM_SLOTS - 1);
	total = lines_values(compute);
	spare = lines_values(compute);
	if (op == MUNTIN_OP_MUL)
		work = lines_tile(compute);
	if (wants_position()) {
		work = lines_tile(MUNTIN_S32);
		hits = lines_tile(MUNTIN_U8);
		ramp = lines_tile(MUNTIN_S32);
		place = lines_values(MUNTIN_S32);
		best_place = lines_values(MUNTIN_S64);
		improved = lines_values(MUNTIN_S64);
		ordered = lines_values(MUNTIN_S64);
	}
	return elements;
}

static void reduce_plan(void)
{
	compute = nest.cmd.compute;
	require(nest.cmd.mode != MUNTIN_COMBINE_ASSIGN && is_compute_type(compute));
	op = combine_op(nest.cmd.mode);
	lines_open(wants_position());
	program_open(lines.axes, PROGRAM_NO_TYPE, PROGRAM_NO_TYPE);
	pooling = pool_suits();
	if (pooling) {
		pool_plan();
		return;
	}
	result = stream_open(0, STREAM_OUT | STREAM_LANES, &lines.across[0], &lines.across[1],
			     &axis_none);
	workspace_fit(lay_out, stream_tile_goal());
	if (wants_position())
		nowhere = constant_integer(MUNTIN_S32, INT32_MAX);
}

static void accumulate_product(const struct view *tile)
{
	lines_shape();
	vector_unary(MUNTIN_OP_COPY, compute, &work, tile);
	for (uint32_t length = lines.along.length; length > 1; length -= length / 2) {
		struct view tail = view_from(&work, lines.axis, length - length / 2);

		lines_shape_part(length / 2);
		vector_binary(MUNTIN_OP_MUL, compute, &work, &work, &tail);
	}
	lines_shape_part(1);
	if (lines.along.start)
		vector_binary(MUNTIN_OP_MUL, compute, &total.spread, &total.spread, &work);
	else
		vector_copy(&total.spread, &work);
}

/* Puts the tile's extremes in `extreme`, and where in the tile each first occurs in `place`. */
static void locate_extremes(const struct per_line *extreme, const struct view *tile)
{
	int32_t step[MUNTIN_VECTOR_DIMS] = { !lines.axis, lines.axis, 0 };

	lines_reduce(op, extreme, tile);
	vector_iota(&ramp, 0, step);
	vector_binary(MUNTIN_OP_EQ, compute, &hits, tile, &extreme->spread);
	vector_ternary(MUNTIN_OP_SELECT, MUNTIN_S32, &work, &hits, &ramp, &nowhere);
	if (muntin_dtype_is_float(compute)) {
		/* A NaN is the extreme, though it equals nothing. */
		vector_binary(MUNTIN_OP_NE, compute, &hits, tile, tile);
		vector_ternary(MUNTIN_OP_SELECT, MUNTIN_S32, &work, &hits, &ramp, &work);
	}
	lines_reduce(MUNTIN_OP_MIN, &place, &work);
}

static void accumulate_position(const struct view *tile)
{
	struct view start;

	locate_extremes(lines.along.start ? &spare : &total, tile);
	lines_shape_across();
	if (!lines.along.start) {
		vector_copy(&best_place.own, &place.own);
		return;
	}
	/* This tile wins if it changes the extreme, unless that was a NaN already. */
	vector_binary(op, compute, &spare.own, &spare.own, &total.own);
	vector_binary(MUNTIN_OP_NE, compute, &improved.own, &spare.own, &total.own);
	vector_binary(MUNTIN_OP_EQ, compute, &ordered.own, &total.own, &total.own);
	vector_binary(MUNTIN_OP_AND, MUNTIN_S64, &improved.own, &improved.own, &ordered.own);
	vector_copy(&total.own, &spare.own);

	start = passing_constant((int64_t)lines.along.start);
	vector_binary(MUNTIN_OP_ADD, MUNTIN_S64, &ordered.own, &place.own, &start);
	vector_ternary(MUNTIN_OP_SELECT, MUNTIN_S64, &best_place.own, &improved.own, &ordered.own,
		       &best_place.own);
}

static void reduce_run(void)
{
	if (pooling) {
		pool_run();
		return;
	}
	do {
		do {
			const struct view *tile = program_run(NULL, NULL);

			if (wants_position())
				accumulate_position(tile);
			else if (op == MUNTIN_OP_MUL)
				accumulate_product(tile);
			else
				lines_accumulate(op, &total, &spare, tile);
		} while (axis_next(&lines.along));

		lines_shape_across();
		vector_copy(stream_claim(result), wants_position() ? &best_place.own : &total.own);
		stream_store(result);
	} while (lines_next());
}

const struct kernel kernel_reduce = {
	.size = sizeof(struct muntin_cmd_nest),
	.min_operands = 1,
	.max_operands = MUNTIN_MAX_OPERANDS,
	.first_source = 1,
	.modes = COMBINE_MODES | BIT(MUNTIN_COMBINE_ARGMIN) | BIT(MUNTIN_COMBINE_ARGMAX),
	.has_compute = true,
	.roles = { [0] = ROLE(PARALLEL), [OPERANDS_FROM(1)] = ROLE(PARALLEL) | ROLE(K) },
	.plan = reduce_plan,
	.run = reduce_run,
};
