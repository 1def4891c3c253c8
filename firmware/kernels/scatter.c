/* SPDX-License-Identifier: MIT */
/*
 * Writes rows or elements by run-time indices, or a strided region by none.
 *
 * Listed rows apply in order, so to assign is one DMA operation a tile. To combine,
 * the rows are read, updated and written back. A row that repeats an earlier one of
 * its tile then builds on that one's result, and being later it is the one that stays.
 */
#include "kernels/indexed.h"
#include "kernels/kernels.h"
#include "tile/workspace.h"

/* A power of two, which keeps the table at most half full. */
#define NR_BUCKETS (2 * INDEXED_MAX_ROWS)

static struct stream *updates;
static unsigned int op, compute;
static struct view combined;

static bool is_region(void)
{
	return !nest.dims_of[MUNTIN_ROLE_INDEXED];
}

static unsigned int operation(void)
{
	/* The sum of booleans must stay 0 or 1. */
	if (operand_type(0) == MUNTIN_BOOL && nest.cmd.mode == MUNTIN_COMBINE_SUM)
		return MUNTIN_OP_MAX;
	return combine_op(nest.cmd.mode);
}

/* A float wins over an integer, and otherwise the wider type does. */
static unsigned int common_compute_type(void)
{
	unsigned int a = compute_type_of(operand_type(0)), b = compute_type_of(operand_type(1));

	if (muntin_dtype_is_float(a) != muntin_dtype_is_float(b))
		return muntin_dtype_is_float(a) ? a : b;
	return muntin_dtype_size(a) > muntin_dtype_size(b) ? a : b;
}

/* A region is a map. To combine, that reads the result as a third operand. */
static void plan_region(void)
{
	require(nest.cmd.nr_operands == 2);
	if (nest.cmd.mode != MUNTIN_COMBINE_ASSIGN) {
		unsigned int old = nest_repeat_operand(0);

		nest.insns[nest.cmd.nr_insns++] = (struct muntin_insn){
			.op = operation(),
			.compute = common_compute_type(),
			.dtype = operand_type(0),
			.src = { old, 1 },
		};
	}
	nest.kernel = &kernel_map;
	kernel_map.plan();
}

static uint32_t lay_out(uint32_t elements)
{
	elements = indexed_lay_out(elements);
	stream_lay_out(updates, STREAM_SLOTS);
	if (nest.cmd.mode != MUNTIN_COMBINE_ASSIGN)
		combined = workspace_view(operand_type(0), indexed.run.tile, indexed.rows.tile, 1);
	return elements;
}

static void scatter_plan(void)
{
	if (is_region()) {
		plan_region();
		return;
	}
	op = operation();
	compute = compute_type_of(operand_type(0));
	indexed_open(0);
	updates = stream_open(1, STREAM_ROWS, &indexed.run, &indexed.rows, &axis_none);
	workspace_fit(lay_out, indexed_goal());
}

/* Redoes each row that an earlier one of the tile shares its offset with. */
static void chain_repeats(const struct view *tile)
{
	const volatile int64_t *offsets = scratchpad(indexed.list.address);
	uint32_t nr_rows = indexed.rows.length, nr_buckets = 2;
	uint16_t latest[NR_BUCKETS]; /* a hash table of rows by offset, counted from 1 */

	while (nr_buckets < 2 * nr_rows)
		nr_buckets *= 2;
	for (uint32_t bucket = 0; bucket < nr_buckets; bucket++)
		latest[bucket] = 0;

	vector_shape(indexed.run.length, 1, 1);
	for (uint32_t row = 0; row < nr_rows; row++) {
		int64_t offset = offsets[row];
		uint32_t bucket = (offset * GOLDEN_RATIO >> 40) & (nr_buckets - 1);

		while (latest[bucket] && offsets[latest[bucket] - 1] != offset)
			bucket = (bucket + 1) & (nr_buckets - 1);
		if (latest[bucket]) {
			struct view earlier = view_from(&combined, 1, latest[bucket] - 1);
			struct view own = view_from(&combined, 1, row);
			struct view update = view_from(tile, 1, row);

			vector_binary(op, compute, &own, &earlier, &update);
		}
		latest[bucket] = row + 1;
	}
}

static const struct view *combine(const struct view *tile)
{
	indexed_read(&combined);
	vector_shape(indexed.run.length, indexed.rows.length, 1);
	vector_binary(op, compute, &combined, &combined, tile);
	chain_repeats(tile);
	return &combined;
}

static void scatter_run(void)
{
	if (is_region()) {
		kernel_map.run();
		return;
	}
	do {
		const struct view *tile;

		indexed_load();
		tile = stream_load(updates);
		indexed_list();
		indexed_write(nest.cmd.mode == MUNTIN_COMBINE_ASSIGN ? tile : combine(tile));
	} while (indexed_next());
}

const struct kernel kernel_scatter = {
	.size = sizeof(struct muntin_cmd_nest),
	.min_operands = 2,
	.max_operands = MUNTIN_MAX_OPERANDS,
	.modes = COMBINE_MODES,
	.flags = MUNTIN_NEST_NEGATIVE_INDICES,
	.roles = { [0] = ROLE(PARALLEL) | ROLE(INDEXED), [OPERANDS_FROM(1)] = ROLE(PARALLEL) },
	.plan = scatter_plan,
	.run = scatter_run,
};
