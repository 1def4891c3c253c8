/* SPDX-License-Identifier: MIT */
/*
 * Layer norm, RMS norm, softmax and its logarithm, in three passes over each line:
 * find its centre, find its scale, and apply both. A line that fits a tile is read
 * once, and the third pass reuses the second's work. A longer one is read three times.
 */
#include <float.h>

#include "kernels/kernels.h"
#include "tile/lines.h"
#include "tile/program.h"
#include "tile/workspace.h"

static struct stream *input, *result;
static unsigned int mode, compute;
static struct view work, terms;
static struct per_line centre, scale, spare;
static struct view count, negated_count, epsilon; /* constants of LAYER and RMS */
static struct view lowest, least_sum; /* constants of MUNTIN_NEST_EMPTY_ROWS */

static bool is_softmax(void)
{
	return mode >= MUNTIN_NORM_SOFTMAX;
}

static bool by_moments(void)
{
	return mode == MUNTIN_NORM_LAYER && operand_type(1) == MUNTIN_BF16 &&
	       operand_type(0) == MUNTIN_BF16 && lines.along.whole && !lines.axis;
}

static uint32_t lay_out(uint32_t elements)
{
	elements = lines_split(elements);
	/* The program may read the input too, and then lays it out with its own operands. */
	if (!nest.cmd.nr_insns || !program_reads(1))
		stream_lay_out(input, STREAM_SLOTS);
	if (nest.cmd.nr_insns)
		program_lay_out(STREAM_SLOTS);
	stream_lay_out(result, STREAM_SLOTS - 1);

	terms = work = lines_tile(compute);
	if ((mode == MUNTIN_NORM_LAYER && !by_moments()) || mode == MUNTIN_NORM_LOG_SOFTMAX)
		terms = lines_tile(compute);
	centre = lines_values(compute);
	scale = lines_values(compute);
	if (!lines.along.whole)
		spare = lines_values(compute);
	return elements;
}

static void norm_plan(void)
{
	mode = nest.cmd.mode;
	compute = nest.cmd.compute;
	require(compute == MUNTIN_F32 || compute == MUNTIN_F64);
	lines_open(false);
	input = lines_stream(1, 0);
	result = lines_stream(0, STREAM_OUT);
	if (nest.cmd.nr_insns)
		program_open(lines.axes, compute, operand_type(0));
	workspace_fit(lay_out, lines_goal());

	if (!is_softmax()) {
		count = constant_float(compute, axis_elements(&lines.along));
		negated_count = constant_float(compute, -axis_elements(&lines.along));
		epsilon = constant_float(compute, double_from_bits(nest.norm.epsilon));
	} else if (nest.cmd.flags & MUNTIN_NEST_EMPTY_ROWS) {
		lowest = constant_float(compute, compute == MUNTIN_F32 ? -FLT_MAX : -DBL_MAX);
		least_sum = constant_float(compute, SOFTMAX_LEAST_SUM);
	}
}

static void adjust(const struct per_line *values, unsigned int op, const struct view *constant)
{
	vector_binary(op, compute, &values->own, &values->own, constant);
}

/* The mean, or the maximum. */
static void find_centre(void)
{
	do
		lines_accumulate(is_softmax() ? MUNTIN_OP_MAX : MUNTIN_OP_ADD, &centre, &spare,
				 stream_load(input));
	while (axis_next(&lines.along));

	lines_shape_across();
	if (!is_softmax())
		adjust(&centre, MUNTIN_OP_DIV, &count);
	else if (nest.cmd.flags & MUNTIN_NEST_EMPTY_ROWS)
		adjust(&centre, MUNTIN_OP_MAX, &lowest);
}

/* The current tile of what the scale will be applied to. */
static const struct view *centred(void)
{
	const struct view *tile = stream_load(input);

	lines_shape();
	if (mode == MUNTIN_NORM_RMS)
		return tile;
	vector_binary(MUNTIN_OP_SUB, compute, &work, tile, &centre.spread);
	if (mode == MUNTIN_NORM_SOFTMAX)
		vector_unary(MUNTIN_OP_EXP, compute, &work, &work);
	return &work;
}

/* Returns the last tile's centred(). */
static const struct view *find_scale(void)
{
	static const uint8_t last_ops[] = {
		[MUNTIN_NORM_LAYER] = MUNTIN_OP_RSQRT,
		[MUNTIN_NORM_RMS] = MUNTIN_OP_RSQRT,
		[MUNTIN_NORM_SOFTMAX] = MUNTIN_OP_RECIP,
		[MUNTIN_NORM_LOG_SOFTMAX] = MUNTIN_OP_LOG,
	};
	const struct view *tile;

	do {
		tile = centred();
		if (!is_softmax())
			vector_binary(MUNTIN_OP_MUL, compute, &terms, tile, tile);
		else if (mode == MUNTIN_NORM_LOG_SOFTMAX)
			vector_unary(MUNTIN_OP_EXP, compute, &terms, tile);
		lines_accumulate(MUNTIN_OP_ADD, &scale, &spare, &terms);
	} while (axis_next(&lines.along));

	lines_shape_across();
	if (!is_softmax()) {
		adjust(&scale, MUNTIN_OP_DIV, &count);
		adjust(&scale, MUNTIN_OP_ADD, &epsilon);
	} else if (nest.cmd.flags & MUNTIN_NEST_EMPTY_ROWS) {
		adjust(&scale, MUNTIN_OP_MAX, &least_sum);
	}
	vector_unary(last_ops[mode], compute, &scale.own, &scale.own);
	return tile;
}

static void finish_tile(const struct view *out)
{
	if (nest.cmd.nr_insns)
		program_run(&work, out);
	stream_store(result);
}

static void apply_scale(const struct view *tile)
{
	const struct view *out = stream_claim(result);

	lines_shape();
	vector_binary(mode == MUNTIN_NORM_LOG_SOFTMAX ? MUNTIN_OP_SUB : MUNTIN_OP_MUL, compute,
		      nest.cmd.nr_insns ? &work : out, tile, &scale.spread);
	finish_tile(out);
}

/*
 * Layer norm with one pass fewer, from the mean of the squares. That cancels when the
 * mean is large, but loses less than rounding the input to BF16 already has.
 */
static void normalise_by_moments(void)
{
	const struct view *tile = stream_load(input), *out = stream_claim(result);

	lines_reduce(MUNTIN_OP_ADD, &centre, tile);
	vector_binary(MUNTIN_OP_MUL, compute, &work, tile, tile);
	lines_reduce(MUNTIN_OP_ADD, &scale, &work);

	lines_shape_across();
	adjust(&centre, MUNTIN_OP_DIV, &negated_count);
	adjust(&scale, MUNTIN_OP_DIV, &negated_count);
	vector_ternary(MUNTIN_OP_FMA, compute, &scale.own, &centre.own, &centre.own, &scale.own);
	/* That is minus the variance, but for a rounding error of either sign. */
	vector_unary(MUNTIN_OP_ABS, compute, &scale.own, &scale.own);
	adjust(&scale, MUNTIN_OP_ADD, &epsilon);
	vector_unary(MUNTIN_OP_RSQRT, compute, &scale.own, &scale.own);
	adjust(&centre, MUNTIN_OP_MUL, &scale.own);

	lines_shape();
	vector_ternary(MUNTIN_OP_FMA, compute, nest.cmd.nr_insns ? &work : out, tile, &scale.spread,
		       &centre.spread);
	finish_tile(out);
}

static void norm_run(void)
{
	do {
		const struct view *tile;

		if (by_moments()) {
			normalise_by_moments();
			continue;
		}

		if (mode != MUNTIN_NORM_RMS)
			find_centre();
		tile = find_scale();
		do
			apply_scale(lines.along.whole ? tile : centred());
		while (axis_next(&lines.along));
	} while (lines_next());
}

const struct kernel kernel_norm = {
	.size = sizeof(struct muntin_cmd_norm),
	.min_operands = 2,
	.max_operands = MUNTIN_MAX_OPERANDS,
	.first_source = 1,
	.modes = BIT(MUNTIN_NORM_RMS) | BIT(MUNTIN_NORM_SOFTMAX) | BIT(MUNTIN_NORM_LOG_SOFTMAX),
	.flags = MUNTIN_NEST_EMPTY_ROWS,
	.has_compute = true,
	.roles = { [OPERANDS_FROM(0)] = ROLE(PARALLEL) | ROLE(K) },
	.plan = norm_plan,
	.run = norm_run,
};
