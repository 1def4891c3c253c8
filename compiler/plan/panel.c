// SPDX-License-Identifier: MIT
/* Tiles of panels: their sizes, the transfers that move them, and the kernels that use them. */
#include <string.h>

#include "cost.h"
#include "ir/program.h"
#include "panel.h"

/* A range of a side that strides can describe. Any range is at most 2 * SIDE_DIMS - 1 of them. */
struct box {
	int64_t offset; /* in the panel's buffer */
	int64_t count;
	int outer; /* it has `outer_size` of this dimension, and all of those inside */
	int64_t outer_size;
};

static bool side_init(struct side *side, const struct ir_node *node, int operand,
		      enum muntin_role role)
{
	*side = (struct side){ 0 };
	for (int d = 0; ir_has_role(node, operand, role) && d < node->nr_dims; d++) {
		const struct ir_dim *dim = &node->dims[d];
		int last = side->nr_dims - 1;

		if (dim->role != role || dim->size == 1)
			continue;
		if (last < 0 || side->stride[last] != dim->stride[operand] * dim->size) {
			if (++last == SIDE_DIMS)
				return false;
			side->size[last] = 1;
		}
		side->size[last] *= dim->size;
		side->stride[last] = dim->stride[operand];
		side->nr_dims = last + 1;
	}
	return true;
}

static bool is_contiguous(const struct side *side)
{
	return side->nr_dims && side->stride[side->nr_dims - 1] == 1;
}

bool panel_init(struct panel *panel, const struct ir_node *node, int operand, enum muntin_role rows,
		enum muntin_role columns)
{
	panel->operand = node->operands[operand];
	if (!panel->operand.buffer || !side_init(&panel->rows, node, operand, rows) ||
	    !side_init(&panel->columns, node, operand, columns))
		return false;
	panel->transposed = panel->columns.nr_dims && is_contiguous(&panel->rows) &&
			    !is_contiguous(&panel->columns);
	return true;
}

int64_t side_size(const struct side *side)
{
	int64_t size = 1;

	for (int d = 0; d < side->nr_dims; d++)
		size *= side->size[d];
	return size;
}

int panel_channel(const struct panel *panel, const struct ir_node *node)
{
	const struct ir_buffer *buffer = panel->operand.buffer;

	return !buffer->nr_writes || (buffer->folded && !node->setup) ? CHANNEL_WEIGHTS :
									CHANNEL_ACTIVATIONS;
}

bool same_side(const struct side *a, const struct side *b)
{
	return a->nr_dims == b->nr_dims && !memcmp(a->size, b->size, sizeof(a->size)) &&
	       !memcmp(a->stride, b->stride, sizeof(a->stride));
}

int64_t panel_find(const struct panel *whole, const struct panel *part)
{
	int64_t start = part->operand.offset - whole->operand.offset;

	if (whole->operand.buffer != part->operand.buffer ||
	    whole->operand.dtype != part->operand.dtype || !same_side(&whole->rows, &part->rows))
		return -1;
	if (!start && same_side(&whole->columns, &part->columns))
		return 0;
	if (whole->columns.nr_dims != 1 || !is_contiguous(&whole->columns) ||
	    part->columns.nr_dims != 1 || !is_contiguous(&part->columns))
		return -1;
	return start >= 0 && start + part->columns.size[0] <= whole->columns.size[0] ? start : -1;
}

static int64_t held(const struct side *side, int64_t size)
{
	return side->nr_dims ? size : 1;
}

int64_t tile_bytes(const struct panel *panel, int64_t rows, int64_t columns)
{
	return round_up(held(&panel->rows, rows) * held(&panel->columns, columns) *
				muntin_dtype_size(panel->operand.dtype),
			MUNTIN_LINE_SIZE);
}

double tile_lines(const struct panel *panel, int64_t rows, int64_t columns)
{
	const struct side *inner = panel->transposed ? &panel->rows : &panel->columns;
	int64_t count = held(&panel->rows, rows) * held(&panel->columns, columns), run = 1;

	if (is_contiguous(inner))
		run = min64(inner->size[inner->nr_dims - 1], panel->transposed ? rows : columns);
	else if (!inner->nr_dims && is_contiguous(&panel->rows))
		run = min64(panel->rows.size[panel->rows.nr_dims - 1], rows);
	return cost_lines(panel->operand.dtype, count, run);
}

struct tile tile_at(const struct panel *panel, int64_t address, int64_t rows, int64_t columns)
{
	struct tile tile = { .address = address };

	if (panel->rows.nr_dims)
		tile.row_stride = panel->transposed ? 1 : held(&panel->columns, columns);
	if (panel->columns.nr_dims)
		tile.column_stride = panel->transposed ? rows : 1;
	return tile;
}

static int64_t offset_of(const struct side *side, int64_t position)
{
	int64_t offset = 0;

	for (int d = side->nr_dims - 1; d >= 0; d--) {
		offset += position % side->size[d] * side->stride[d];
		position /= side->size[d];
	}
	return offset;
}

bool side_reorder(const struct side *side, const struct side *order, struct side *reordered)
{
	int64_t inner = 1;

	for (int d = side->nr_dims - 1; d > 0; d--) {
		bool found = false;

		inner *= side->size[d];
		for (int o = 0; o < order->nr_dims; o++)
			found |= order->stride[o] == inner;
		if (!found)
			return false;
	}
	*reordered = *order;
	for (int o = 0; o < order->nr_dims; o++)
		reordered->stride[o] = offset_of(side, order->stride[o]);
	return true;
}

/* The largest box at the start of a range. A side with no dimensions is one box of one element. */
static struct box first_box(const struct side *side, int64_t start, int64_t end)
{
	struct box box = { .offset = offset_of(side, start), .count = end - start };
	int64_t inner = 1;

	for (int d = side->nr_dims - 1; d >= 0; d--) {
		box.outer = d;
		box.outer_size =
			min64((end - start) / inner, side->size[d] - start / inner % side->size[d]);
		box.count = box.outer_size * inner;
		inner *= side->size[d];
		if (start % inner || end - start < inner)
			break;
	}
	return box;
}

/* Operand 0 is the tile for now, and operand 1 the panel. */
static void add_box(struct ir_node *nest, const struct side *side, struct box box,
		    int64_t tile_stride)
{
	int64_t inner = box.count;

	nest->operands[1].offset += box.offset;
	for (int d = 0; d < side->nr_dims; d++) {
		int64_t size = d < box.outer ? 1 : d == box.outer ? box.outer_size : side->size[d];

		inner /= size;
		nest->dims[nest->nr_dims++] =
			(struct ir_dim){ .size = size,
					 .stride = { inner * tile_stride, side->stride[d] } };
	}
}

static void add_transfer(struct steps *steps, struct step *step, const struct move *move,
			 struct kernel *kernel, bool store)
{
	kernel->spots[store] = chip_spot(move->tile.address, move->spot.channel);
	kernel->spots[store].cores = move->cores == 1U << move->core ? 0 : move->cores;
	kernel->spots[!store] = move->spot;
	ir_simplify(&kernel->nest);
	if (store)
		ir_swap_operands(&kernel->nest, 0, 1);
	step_add(steps, step, move->core, kernel);
}

/* Adds a box of rows from `start` on, in as many pieces as the wraps from `axis` on make of it. */
static void add_wrapped(struct steps *steps, struct step *step, const struct move *move,
			struct kernel *kernel, bool store, int64_t start, int axis)
{
	const struct side *rows = &move->panel->rows;
	int64_t windows, tokens, stride, first = start;
	const struct wrap *wrap;
	struct kernel piece;

	while (move->wraps && axis < MUNTIN_WINDOW_AXES && !move->wraps[axis].shift)
		axis++;
	if (!move->wraps || axis == MUNTIN_WINDOW_AXES) {
		add_transfer(steps, step, move, kernel, store);
		return;
	}
	wrap = &move->wraps[axis];
	windows = kernel->nest.dims[wrap->window].size;
	tokens = rows->size[wrap->token];
	stride = rows->stride[wrap->token];
	for (int d = wrap->window + 1; d < rows->nr_dims; d++)
		first /= rows->size[d];
	kernel->nest.operands[1].offset += wrap->shift * stride;

	if ((first + windows) % rows->size[wrap->window] == 0) {
		for (int wrapped = 0; wrapped < 2; wrapped++) {
			piece = *kernel;
			ir_narrow(&piece.nest, wrap->window, windows - 1, 1);
			ir_narrow(&piece.nest, wrap->token, wrapped ? tokens - wrap->shift : 0,
				  wrapped ? wrap->shift : tokens - wrap->shift);
			piece.nest.operands[1].offset -=
				wrapped * rows->size[wrap->window] * tokens * stride;
			add_wrapped(steps, step, move, &piece, store, start, axis + 1);
		}
		ir_narrow(&kernel->nest, wrap->window, 0, --windows);
	}
	if (windows)
		add_wrapped(steps, step, move, kernel, store, start, axis + 1);
}

static void transfer(struct steps *steps, struct step *step, const struct move *move, bool store)
{
	const struct panel *panel = move->panel;
	struct box rows, columns;

	for (int64_t r = 0; r < move->rows.size; r += rows.count) {
		rows = first_box(&panel->rows, move->rows.start + r,
				 move->rows.start + move->rows.size);
		for (int64_t c = 0; c < move->columns.size; c += columns.count) {
			struct kernel kernel = { .nest = {
							 .kind = MUNTIN_CMD_TRANSFER,
							 .order = move->node->order,
							 .nr_operands = 2,
							 .operands = { panel->operand,
								       panel->operand },
						 } };

			columns = first_box(&panel->columns, move->columns.start + c,
					    move->columns.start + move->columns.size);
			kernel.nest.operands[0].offset =
				r * move->tile.row_stride + c * move->tile.column_stride;
			add_box(&kernel.nest, &panel->rows, rows, move->tile.row_stride);
			add_box(&kernel.nest, &panel->columns, columns, move->tile.column_stride);
			add_wrapped(steps, step, move, &kernel, store, move->rows.start + r, 0);
		}
	}
}

void panel_load(struct steps *steps, struct step *step, const struct move *move)
{
	transfer(steps, step, move, false);
}

void panel_store(struct steps *steps, struct step *step, const struct move *move)
{
	transfer(steps, step, move, true);
}

/* How far a side's dimensions from `first` on reach, or -1 if any goes backward. */
static int64_t side_reach(const struct side *side, int first)
{
	int64_t reach = 0;

	for (int d = side->nr_dims - 1; d >= first; d--) {
		if (side->stride[d] < 0)
			return -1;
		reach += side->stride[d] * (side->size[d] - 1);
	}
	return reach;
}

/* The furthest apart that the first and last of so many rows can be, or -1 if rows go back. */
static int64_t rows_reach(const struct side *side, int64_t rows)
{
	int64_t reach = 0, inner = 1, below = 0;

	for (int d = side->nr_dims - 1; d >= 0; d--) {
		if (side->stride[d] < below || side->stride[d] < 0)
			return -1;
		reach += div_up(rows - 1, inner) * (side->stride[d] - below);
		below = side->stride[d] * side->size[d];
		inner *= side->size[d];
	}
	return reach;
}

/* Channels that come first in memory are planes, and a halo has a piece of each. */
static bool has_planes(const struct panel *panel)
{
	const struct side *rows = &panel->rows, *columns = &panel->columns;

	return columns->nr_dims > 1 &&
	       columns->stride[0] > side_reach(rows, max64(0, rows->nr_dims - 2));
}

int64_t halo_bytes(const struct panel *panel, int64_t rows)
{
	bool planes = has_planes(panel);
	int64_t across = side_reach(&panel->columns, planes), down = rows_reach(&panel->rows, rows);
	int64_t bytes = (planes ? panel->columns.size[0] : 1) * (across + down + 1) *
			muntin_dtype_size(panel->operand.dtype);

	if (across < 0 || down < 0 ||
	    (double)bytes / MUNTIN_LINE_SIZE >
		    0.8 * tile_lines(panel, rows, side_size(&panel->columns)))
		return 0;
	return round_up(bytes, MUNTIN_LINE_SIZE);
}

struct panel halo_load(struct steps *steps, struct step *step, const struct move *move,
		       int64_t address)
{
	struct panel on_chip = *move->panel;
	bool planes = has_planes(&on_chip);
	int64_t first = offset_of(&on_chip.rows, move->rows.start);
	int64_t length = offset_of(&on_chip.rows, move->rows.start + move->rows.size - 1) - first +
			 side_reach(&on_chip.columns, planes) + 1;
	struct panel halo = {
		.operand = on_chip.operand,
		.rows = { planes, { on_chip.columns.size[0] }, { on_chip.columns.stride[0] } },
		.columns = { 1, { length }, { 1 } },
	};
	struct move part = *move;

	halo.operand.offset += first;
	part.panel = &halo;
	part.wraps = NULL;
	part.rows = (struct range){ 0, side_size(&halo.rows) };
	part.columns = (struct range){ 0, length };
	part.tile = tile_at(&halo, address, part.rows.size, length);
	panel_load(steps, step, &part);

	on_chip.operand.offset = -first;
	if (planes)
		on_chip.columns.stride[0] = length;
	return on_chip;
}

void tile_kernel(struct kernel *kernel, const struct ir_node *node, const int64_t *sizes)
{
	struct ir_node *nest = &kernel->nest;
	bool matmul = node->kind == MUNTIN_CMD_MATMUL;

	*nest = *node;
	nest->nr_dims = matmul ? 3 : 2;
	for (int d = 0; d < nest->nr_dims; d++)
		nest->dims[d] =
			(struct ir_dim){ .size = sizes[d], .role = matmul ? MUNTIN_ROLE_M + d : 0 };
	if (node->kind == MUNTIN_CMD_NORM)
		nest->dims[1].role = MUNTIN_ROLE_K;
}

void tile_operand(struct kernel *kernel, int operand, struct tile tile, int row_dim, int column_dim)
{
	kernel->spots[operand] = chip_spot(tile.address, CHANNEL_ACTIVATIONS);
	kernel->nest.operands[operand].offset = 0;
	kernel->nest.dims[row_dim].stride[operand] = tile.row_stride;
	kernel->nest.dims[column_dim].stride[operand] = tile.column_stride;
}

void tile_partial_sums(struct kernel *kernel, int64_t sums_size, bool first, bool last)
{
	struct ir_node *nest = &kernel->nest;
	enum muntin_dtype dtype = nest->operands[1].dtype == MUNTIN_S8 ? MUNTIN_S32 : MUNTIN_F32;
	struct tile sums = { kernel->workspace, nest->dims[1].size, 1 };

	kernel->workspace += sums_size;
	kernel->workspace_size -= sums_size;
	if (!last) {
		nest->nr_operands = 3;
		nest->nr_insns = 0;
		nest->operands[0].dtype = dtype;
		tile_operand(kernel, 0, sums, 0, 1);
	}
	if (!first) {
		nest->flags |= MUNTIN_NEST_PARTIAL_SUMS;
		nest->operands[nest->nr_operands].dtype = dtype;
		tile_operand(kernel, nest->nr_operands++, sums, 0, 1);
	}
}
