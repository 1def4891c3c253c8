/* SPDX-License-Identifier: MIT */
/*
 * Turns index operands into a list of row offsets, on the vector engine. The processor
 * looks only at each operand's least and greatest index, before any row moves.
 */
#include "kernels/indexed.h"
#include "tile/workspace.h"

#define FIRST_INDEX 2
/* The processor waits for each tile's indices, and a tile this large hides that. */
#define TILE_BYTES (64U << 10)

struct index {
	struct stream *stream;
	uint32_t limit;
	struct view size, stride; /* constants: the dimension's */
};

struct indexed indexed;

static unsigned int target; /* the indexed operand */
static struct index indices[MUNTIN_MAX_OPERANDS - FIRST_INDEX];
static unsigned int nr_indices;
static struct stream *offsets; /* of the rows, were every index zero */
static struct view wide, negative, extremes;
static struct view zero, unit;

static bool moves_an_index(const struct muntin_dim *dim)
{
	for (unsigned int operand = FIRST_INDEX; operand < nest.cmd.nr_operands; operand++) {
		if (dim->stride[operand])
			return true;
	}
	return false;
}

/* Returns the dimensions that are left for the rows. */
static dim_set take_run(dim_set dims)
{
	int64_t length = 1;

	axis_init(&indexed.run);
	for (unsigned int i = nest.cmd.nr_dims; i-- && !operand_is_position(target);) {
		const struct muntin_dim *dim = &nest.dims[i];

		if (!(dims & BIT(i)) || dim->stride[target] != length || moves_an_index(dim))
			continue;
		axis_add(&indexed.run, dim);
		length *= dim->size;
		dims &= ~BIT(i);
		i = nest.cmd.nr_dims;
	}
	return dims;
}

static void open_index(const struct muntin_dim *dim)
{
	unsigned int operand = FIRST_INDEX + nr_indices;

	require(operand < nest.cmd.nr_operands && !muntin_dtype_is_float(operand_type(operand)));
	indices[nr_indices++] = (struct index){
		.stream = stream_open(operand, 0, &indexed.rows, &axis_none, &axis_none),
		.limit = dim->size,
		.size = constant_integer(MUNTIN_S64, dim->size),
		.stride = constant_integer(MUNTIN_S64, dim->stride[target]),
	};
}

void indexed_open(unsigned int operand)
{
	target = operand;
	require(operand_type(0) == operand_type(1));
	axis_of(&indexed.rows, take_run(nest.dims_of[MUNTIN_ROLE_PARALLEL]));
	offsets = stream_open(target, STREAM_OFFSETS, &indexed.rows, &axis_none, &axis_none);

	nr_indices = 0;
	for (unsigned int i = 0; i < nest.cmd.nr_dims; i++) {
		if (nest.dims[i].role == MUNTIN_ROLE_INDEXED)
			open_index(&nest.dims[i]);
	}
	require(FIRST_INDEX + nr_indices == nest.cmd.nr_operands);
	zero = constant_integer(MUNTIN_S64, 0);
	unit = constant_integer(MUNTIN_S64, nest.unit[target]);
}

uint32_t indexed_goal(void)
{
	return TILE_BYTES / nest.unit[0];
}

uint32_t indexed_lay_out(uint32_t elements)
{
	uint32_t rows;

	axis_split(&indexed.run, elements, MUNTIN_LINE_SIZE);
	axis_split(&indexed.rows, min(elements / indexed.run.tile, INDEXED_MAX_ROWS), 1);
	rows = indexed.rows.tile;

	stream_lay_out(offsets, 1);
	for (unsigned int i = 0; i < nr_indices; i++)
		stream_lay_out(indices[i].stream, 2);
	indexed.list = workspace_view(MUNTIN_S64, rows, 2, 1);
	wide = workspace_view(MUNTIN_S64, rows, 1, 1);
	negative = workspace_view(MUNTIN_S64, rows, 1, 1);
	extremes = workspace_view(MUNTIN_S64, 1, 2, 1);
	return indexed.run.tile * rows;
}

void indexed_load(void)
{
	for (unsigned int i = 0; i < nr_indices; i++)
		stream_load(indices[i].stream);
}

static void check_range(const struct index *index, const struct view *values)
{
	int64_t limit = index->limit;
	int64_t least = nest.cmd.flags & MUNTIN_NEST_NEGATIVE_INDICES ? -limit : 0;
	const volatile int64_t *found = scratchpad(extremes.address);
	struct view greatest = view_from(&extremes, 1, 1);

	vector_unary(MUNTIN_OP_ROW_MIN, MUNTIN_S64, &extremes, values);
	vector_unary(MUNTIN_OP_ROW_MAX, MUNTIN_S64, &greatest, values);
	if (found[0] >= least && found[1] < limit)
		return;

	/* The report names the first that is wrong. */
	vector_copy(&wide, values);
	found = scratchpad(wide.address);
	for (uint32_t row = 0; row < indexed.rows.length; row++) {
		if (found[row] < least || found[row] >= limit)
			core_fault(MUNTIN_STATUS_INDEX_RANGE, found[row], limit);
	}
}

void indexed_list(void)
{
	const struct view *sum = stream_load(offsets);

	/* There are two lists, so that this one need not wait for the last one's rows. */
	indexed.list = view_from(&indexed.list, 1, 1);
	indexed.list.stride[1] = -indexed.list.stride[1];

	vector_shape(indexed.rows.length, 1, 1);
	for (const struct index *index = indices; index < indices + nr_indices; index++) {
		const struct view *values = &index->stream->view;

		check_range(index, values);
		if (nest.cmd.flags & MUNTIN_NEST_NEGATIVE_INDICES) {
			vector_binary(MUNTIN_OP_LT, MUNTIN_S64, &negative, values, &zero);
			vector_ternary(MUNTIN_OP_FMA, MUNTIN_S64, &wide, &negative, &index->size,
				       values);
			values = &wide;
		}
		vector_ternary(MUNTIN_OP_FMA, MUNTIN_S64, &indexed.list, values, &index->stride,
			       sum);
		sum = &indexed.list;
	}
	vector_binary(MUNTIN_OP_MUL, MUNTIN_S64, &indexed.list, sum, &unit);
}

static struct dma_rows rows_of(const struct view *tile)
{
	return (struct dma_rows){ indexed.list.address, indexed.rows.length,
				  indexed.run.length * nest.unit[target], tile->stride[1] };
}

void indexed_read(const struct view *tile)
{
	struct dma_rows rows = rows_of(tile);

	operand_read_rows(target, nest.base[target], tile, &rows);
}

void indexed_write(const struct view *tile)
{
	struct dma_rows rows = rows_of(tile);

	dma_move_rows(nest.operands[target].channel,
		      operand_write_mode(target) | MUNTIN_DMA_LIST_DST, nest.base[target],
		      tile->address, &rows);
}
