/* SPDX-License-Identifier: MIT */
/*
 * Matrix products, with the program fused.
 *
 * A result tile is summed over all of K in one of two buffers, so the matrix engine
 * starts on the next while the vector engine runs the program on this one. With no
 * program, or with MUNTIN_NEST_PARTIAL_SUMS, the sums form in an operand instead.
 */
#include "compute/matrix.h"
#include "kernels/kernels.h"
#include "kernels/matmul_tiling.h"
#include "tile/program.h"
#include "tile/workspace.h"

static struct axis m, n, k, batch;
static const struct axis *const axes[] = { &n, &m, &axis_none };
static struct axis *inner, *outer;
static struct stream *a, *b, *result;
static struct stream *partial; /* or NULL */
static bool direct; /* the sums are the result */
static unsigned int sum_type;
static struct view buffers[2];

static void lay_out_results(void)
{
	stream_lay_out(result, direct ? STREAM_SLOTS : 1);
	if (direct)
		return;
	/* A program's operands and result are idle for most of a tile, so one slot serves. */
	program_lay_out(1);
	if (partial)
		return;
	buffers[0] = buffers[1] = workspace_view(sum_type, n.tile, m.tile, 1);
	if (!(n.whole && m.whole && batch.whole))
		buffers[1] = workspace_view(sum_type, n.tile, m.tile, 1);
}

static uint32_t lay_out_in_place(uint32_t elements)
{
	axis_split(&n, elements / min(m.span, 2 * MUNTIN_LANES), MUNTIN_LANES);
	axis_split(&m, elements / n.tile, 1);
	axis_split(&k, MAX_TILE, MUNTIN_LANES);
	inner = &n;
	outer = &m;
	lay_out_results();
	return n.tile * m.tile;
}

/* What moving one element costs this core, which has only its share of the bus. */
static float staging_cycles(const struct stream *stream)
{
	float bytes = stream->staged ? nest.unit[stream->operand] : 0;

	if (operand_in_host(stream->operand))
		return bytes * (float)CORE->nr_cores / (float)CORE->bandwidth;
	return bytes / MUNTIN_LINE_SIZE;
}

static void describe_side(struct matmul_problem *problem, unsigned int side,
			  const struct axis *axis, const struct stream *stream)
{
	problem->sides[side].size = (float)axis_elements(axis);
	problem->sides[side].span = axis->span;
	problem->sides[side].bytes = stream->staged ? nest.unit[stream->operand] : 0;
	problem->sides[side].cycles = staging_cycles(stream);
}

static unsigned int slots_for(enum residence keep, const struct axis *axis)
{
	double tiles = axis_tiles(&k) * (keep == KEEP_ALL ? axis_tiles(axis) : 1);

	return keep != KEEP_TILE && tiles < STREAM_MAX_SLOTS ? (unsigned int)tiles + 1 :
							       STREAM_SLOTS;
}

static uint32_t lay_out_staged(uint32_t bytes)
{
	struct matmul_problem problem = {
		.depth = (float)axis_elements(&k),
		.batch = (float)axis_elements(&batch),
		.rate = muntin_matrix_rate(a->view.dtype),
		/* Two tiles of sums, the result, and a residual; or else three of the result. */
		.result_bytes = 2 * sizeof(float) + (direct ? 1 : 2) * nest.unit[0],
		.result_cycles = staging_cycles(result),
		.program_cycles = (float)nest.cmd.nr_insns / MUNTIN_LANES,
	};
	struct matmul_tiling tiling;

	describe_side(&problem, SIDE_M, &m, a);
	describe_side(&problem, SIDE_N, &n, b);
	matmul_choose_tiling(&problem, bytes, &tiling);

	axis_split(&m, tiling.tile[SIDE_M], 1);
	axis_split(&n, tiling.tile[SIDE_N], MUNTIN_LANES);
	axis_split(&k, a->staged || b->staged ? tiling.depth : MAX_TILE, MUNTIN_LANES);
	outer = tiling.outer == SIDE_M ? &m : &n;
	inner = tiling.outer == SIDE_M ? &n : &m;
	stream_lay_out(a, slots_for(tiling.keep[SIDE_M], &m));
	stream_lay_out(b, slots_for(tiling.keep[SIDE_N], &n));
	lay_out_results();
	return bytes;
}

static void open_partial_sums(void)
{
	unsigned int last = nest.cmd.nr_operands - 1;

	require(last >= 3 && operand_type(last) == sum_type);
	require(!batch.nr_dims && m.nr_dims <= 1 && n.nr_dims <= 1 && k.nr_dims <= 1);
	partial = stream_open(last, STREAM_OUT, &n, &m, &axis_none);
	require(partial->direct);
}

/* The engine writes rows, so a result that is contiguous along M is computed transposed. */
static bool result_is_transposed(void)
{
	dim_set rows = nest.dims_of[MUNTIN_ROLE_M], columns = nest.dims_of[MUNTIN_ROLE_N];

	if (!rows || !columns || (nest.cmd.flags & MUNTIN_NEST_PARTIAL_SUMS))
		return false;
	return rows & BIT(nest_densest(rows | columns, 0));
}

static void matmul_plan(void)
{
	bool swap = result_is_transposed();
	unsigned int dtype = operand_type(1);

	require(muntin_matrix_rate(dtype) && operand_type(2) == dtype);
	sum_type = compute_type_of(dtype);
	axis_by_stride(&m, nest.dims_of[swap ? MUNTIN_ROLE_N : MUNTIN_ROLE_M], 0);
	axis_by_stride(&n, nest.dims_of[swap ? MUNTIN_ROLE_M : MUNTIN_ROLE_N], 0);
	axis_of(&k, nest.dims_of[MUNTIN_ROLE_K]);
	axis_of(&batch, nest.dims_of[MUNTIN_ROLE_PARALLEL]);

	a = stream_open(swap ? 2 : 1, STREAM_MATRIX, &k, &m, &axis_none);
	b = stream_open(swap ? 1 : 2, STREAM_MATRIX, &n, &k, &axis_none);
	direct = !nest.cmd.nr_insns && !nest.cmd.flags && operand_type(0) == sum_type;
	result = stream_open(0, STREAM_OUT | (direct ? STREAM_ROWS : STREAM_LANES), &n, &m,
			     &axis_none);
	if (!direct)
		program_open(axes, sum_type, operand_type(0));
	partial = NULL;
	if (nest.cmd.flags & MUNTIN_NEST_PARTIAL_SUMS)
		open_partial_sums();

	if (nest.staging)
		workspace_fit(lay_out_staged, nest.cmd.workspace_size);
	else
		workspace_fit(lay_out_in_place, MAX_TILE);
}

static void sum_tile(const struct view *sums)
{
	do {
		struct product product = { m.length, n.length, k.length, 1, partial || k.start };
		const struct view *left = stream_load(a);

		matrix_multiply(sums, left, stream_load(b), &product);
	} while (axis_next(&k));
}

static void matmul_run(void)
{
	unsigned int turn = 0;

	do {
		const struct view *out = stream_claim(result);
		const struct view *sums = direct  ? out :
					  partial ? stream_claim(partial) :
						    &buffers[turn++ % 2];

		sum_tile(sums);
		if (!direct)
			program_run(sums, out);
		stream_store(result);
	} while (axis_next(inner) || axis_next(outer) || axis_next(&batch));
}

#define RESULT_ROLES (ROLE(PARALLEL) | ROLE(M) | ROLE(N))

const struct kernel kernel_matmul = {
	.size = sizeof(struct muntin_cmd_nest),
	.min_operands = 3,
	.max_operands = MUNTIN_MAX_OPERANDS,
	.first_source = 3,
	.flags = MUNTIN_NEST_PARTIAL_SUMS,
	.roles = {
		[0] = RESULT_ROLES,
		[1] = ROLE(PARALLEL) | ROLE(M) | ROLE(K),
		[2] = ROLE(PARALLEL) | ROLE(N) | ROLE(K),
		[OPERANDS_FROM(3)] = RESULT_ROLES,
	},
	.plan = matmul_plan,
	.run = matmul_run,
};
