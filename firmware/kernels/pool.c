/* SPDX-License-Identifier: MIT */
/*
 * A tile is all PARALLEL, and K is taken one tap at a time. The program is extended to
 * combine its result into a running total, so a tap of a convolution is a single FMA.
 * Host operands come on chip as halos, once for all the taps.
 */
#include <math.h>

#include "kernels/pool.h"
#include "tile/halo.h"
#include "tile/program.h"
#include "tile/workspace.h"

#define MAX_TAPS 128
/* Less than this, and a tap is over before the next can be issued. */
#define MIN_POSITIONS 2048
/* A tile's sides stay short, so that its halo is not much larger than itself. */
#define TILE_GOAL (16U << 10)
#define LANES_GOAL (2 * MUNTIN_LANES)
#define ROWS_GOAL 32

static struct axis lanes, rows, planes, outer, taps;
static const struct axis *const axes[] = { &lanes, &rows, &planes };
static struct stream *result;
static struct halo halos[MUNTIN_MAX_OPERANDS / 2], *halos_end;
static unsigned int total; /* the operand that is the running total */
static struct view totals, identity;

static double count_of(dim_set dims)
{
	axis_of(&outer, dims);
	return axis_elements(&outer);
}

bool pool_suits(void)
{
	dim_set parallel = nest.dims_of[MUNTIN_ROLE_PARALLEL];
	const struct muntin_dim *densest = &nest.dims[nest_densest(parallel, 1)];

	/* It adds an instruction, the total, and at most one operand for each input. */
	if (nest.cmd.mode > MUNTIN_COMBINE_MAX || nest.cmd.nr_insns == MUNTIN_MAX_INSNS ||
	    nest.cmd.nr_operands < 2 || 2 * nest.cmd.nr_operands > MUNTIN_MAX_OPERANDS)
		return false;
	return count_of(parallel) >= MIN_POSITIONS &&
	       count_of(nest.dims_of[MUNTIN_ROLE_K]) <= MAX_TAPS && densest->stride[1] == 1 &&
	       densest->size >= MUNTIN_LANES / 4;
}

static void extend_program(void)
{
	unsigned int compute = nest.cmd.compute, count = nest.cmd.nr_insns;
	struct muntin_insn *last = &nest.insns[count ? count - 1 : 0];

	if (count && nest.cmd.mode == MUNTIN_COMBINE_SUM && last->op == MUNTIN_OP_MUL &&
	    last->compute == compute && last->dtype == compute) {
		last->op = MUNTIN_OP_FMA;
		last->src[2] = total;
		return;
	}
	nest.insns[nest.cmd.nr_insns++] = (struct muntin_insn){
		combine_op(nest.cmd.mode),
		compute,
		compute,
		.src = { total, count ? MUNTIN_SRC_RESULT + count - 1 : MUNTIN_SRC_VALUE },
	};
}

static struct view identity_of(unsigned int mode, unsigned int compute)
{
	int64_t most = compute == MUNTIN_S32 ? INT32_MAX : INT64_MAX;

	if (muntin_dtype_is_float(compute))
		return constant_float(compute,
				      mode == MUNTIN_COMBINE_MIN ? INFINITY :
				      mode == MUNTIN_COMBINE_MAX ? -INFINITY :
								   mode == MUNTIN_COMBINE_PRODUCT);
	return constant_integer(compute,
				mode == MUNTIN_COMBINE_MIN ? most :
				mode == MUNTIN_COMBINE_MAX ? -most - 1 :
							     mode == MUNTIN_COMBINE_PRODUCT);
}

static uint32_t lay_out(uint32_t elements)
{
	uint32_t others = min((uint64_t)rows.span * planes.span, MAX_TILE);

	axis_split(&lanes, min(max(elements / others, LANES_GOAL), elements), MUNTIN_LANES);
	axis_split(&rows,
		   min(max(elements / lanes.tile / planes.span, ROWS_GOAL), elements / lanes.tile),
		   1);
	axis_split(&planes, elements / (lanes.tile * rows.tile), 1);

	for (struct halo *halo = halos; halo < halos_end; halo++)
		halo_lay_out(halo);
	totals = workspace_view(nest.cmd.compute, lanes.tile, rows.tile, planes.tile);
	for (unsigned int i = 0; i < MUNTIN_VECTOR_DIMS && axes[i]->nr_dims; i++)
		nest_set_stride(total, axes[i]->dims[0], totals.stride[i] / totals.stride[0]);

	/* Only now are the strides known that the program's streams must have. */
	constants_begin();
	program_open(axes, PROGRAM_NO_TYPE, nest.cmd.compute);
	program_lay_out(STREAM_SLOTS);
	stream_lay_out(result, STREAM_SLOTS - 1);
	return lanes.tile * rows.tile * planes.tile;
}

/* Gives the axis one dimension, and returns the others. */
static dim_set take_one(struct axis *axis, dim_set dims)
{
	dim_set taken = dims & BIT(nest_densest(dims, 1));

	axis_of(axis, taken);
	return dims & ~taken;
}

void pool_plan(void)
{
	dim_set dims = nest.dims_of[MUNTIN_ROLE_PARALLEL];
	unsigned int nr_operands = nest.cmd.nr_operands;

	axis_by_stride(&outer, take_one(&planes, take_one(&rows, take_one(&lanes, dims))), 1);
	axis_of(&taps, nest.dims_of[MUNTIN_ROLE_K]);
	nest.staging = false;
	result = stream_open(0, STREAM_OUT | STREAM_LANES, &lanes, &rows, &planes);

	halos_end = halos;
	for (unsigned int operand = 1; operand < nr_operands; operand++)
		halos_end += halo_open(halos_end, operand, axes, &taps);
	total = nest_repeat_operand(0);
	nest_lend_operand(total, nest.cmd.compute);
	extend_program();
	workspace_fit(lay_out, TILE_GOAL);
	identity = identity_of(nest.cmd.mode, nest.cmd.compute);
}

static void shape_tile(void)
{
	vector_shape(lanes.length, rows.length, planes.length);
}

void pool_run(void)
{
	do {
		for (struct halo *halo = halos; halo < halos_end; halo++)
			halo_load(halo);
		nest_place_operand(total, totals.address);
		shape_tile();
		vector_copy(&totals, &identity);
		do
			program_run(NULL, &totals);
		while (axis_next(&taps));

		shape_tile();
		vector_copy(stream_claim(result), &totals);
		stream_store(result);
	} while (axis_next(&rows) || axis_next(&planes) || axis_next(&lanes) || axis_next(&outer));
}
