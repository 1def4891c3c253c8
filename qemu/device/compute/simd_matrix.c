// SPDX-License-Identifier: MIT
/*
 * The matrix product. Lanes run along n, so each element of C is its own chain in
 * increasing k. A panel of B is packed as floats, and stays in the first-level cache
 * while tiles of C, held in registers, take their turns at it.
 *
 * A sum of 256 products of int8 is below 2^24, so floats serve for that type too.
 */
#include "simd_convert.h"

#define PANEL_COLUMNS 16
#define PANEL_VECTORS (PANEL_COLUMNS / WIDTH)
#define TILE_ROWS 6

struct panel {
	vfloat vectors[MUNTIN_MATRIX_MAX * PANEL_VECTORS]; /* row by row */
};

struct tile {
	const uint8_t *a; /* floats */
	ptrdiff_t a_step, a_pitch;
	const struct panel *panel;
	uint8_t *c;
	ptrdiff_t c_pitch;
	int depth, columns;
	bool accumulate, integer;
};

/* The end of a tile that is not whole vectors of floats. */
static __attribute__((noinline)) void store_odd_tile(const struct tile *tile, int rows,
						     vfloat sums[][PANEL_VECTORS])
{
	for (int row = 0; row < rows; row++) {
		for (int i = 0; i * WIDTH < tile->columns; i++) {
			uint8_t *c = tile->c + row * tile->c_pitch + i * sizeof(vfloat);
			vfloat value = canonical(sums[row][i]);

			if (tile->integer) {
				vuint whole = (vuint) __builtin_convertvector(value, vint);

				value = (vfloat)(tile->accumulate ? whole + (vuint)load(c) : whole);
			}
			store_within(c, value, tile->columns - i * WIDTH);
		}
	}
}

/* Both loops must unroll, for the sums to stay in registers. */
#define FOR_EACH_SUM() \
	UNROLL for (int row = 0; row < rows; row++) UNROLL for (int i = 0; i < vectors; i++)

static ALWAYS_INLINE void multiply_tile(const struct tile *tile, int rows, int vectors)
{
	const ptrdiff_t a_step = tile->a_step, a_pitch = tile->a_pitch, c_pitch = tile->c_pitch;
	const bool resume = tile->accumulate && !tile->integer;
	const vfloat *b = tile->panel->vectors, *end = b + (ptrdiff_t)tile->depth * PANEL_VECTORS;
	const uint8_t *a = tile->a;
	uint8_t *c = tile->c;
	vfloat sums[TILE_ROWS][PANEL_VECTORS], spilled[TILE_ROWS][PANEL_VECTORS];

	FOR_EACH_SUM()
		sums[row][i] = resume ? load(c + row * c_pitch + i * sizeof(vfloat)) : splat(0);
	for (; b < end; a += a_step, b += PANEL_VECTORS)
		FOR_EACH_SUM()
			sums[row][i] = fused(load_repeated(a + row * a_pitch), b[i], sums[row][i]);
	if (tile->integer || tile->columns < vectors * WIDTH) {
		FOR_EACH_SUM()
			spilled[row][i] = sums[row][i];
		store_odd_tile(tile, rows, spilled);
	} else {
		FOR_EACH_SUM()
			store(c + row * c_pitch + i * sizeof(vfloat), canonical(sums[row][i]));
	}
}

#define DEFINE_TILE(rows)                                             \
	static void multiply_##rows##_rows(const struct tile *tile)   \
	{                                                             \
		if (tile->columns > PANEL_COLUMNS / 2)                \
			multiply_tile(tile, rows, PANEL_VECTORS);     \
		else                                                  \
			multiply_tile(tile, rows, PANEL_VECTORS / 2); \
	}

DEFINE_TILE(1)
DEFINE_TILE(2)
DEFINE_TILE(3)
DEFINE_TILE(4)
DEFINE_TILE(5)
DEFINE_TILE(6)

static void (*const multiply_rows[TILE_ROWS])(const struct tile *) = {
	multiply_1_rows, multiply_2_rows, multiply_3_rows,
	multiply_4_rows, multiply_5_rows, multiply_6_rows,
};

static bool is_transposed(const struct m1_view *view)
{
	return view->stride[0] != (int32_t)muntin_dtype_size(view->type);
}

/* Lanes past the edge of B get values that are never stored. */
static ALWAYS_INLINE void pack_vectors(struct panel *panel, int vector, const uint8_t *from,
				       const struct m1_view *b, int columns, enum muntin_dtype type)
{
	const ptrdiff_t depth = b->size[1], step = b->stride[0], pitch = b->stride[1];
	const uint8_t *column[WIDTH];
	vfloat square[WIDTH];

	if (!is_transposed(b)) {
		for (ptrdiff_t k = 0; k < depth; k++)
			panel->vectors[k * PANEL_VECTORS + vector] =
				load_as_float(from + k * pitch, type);
		return;
	}
	UNROLL
	for (int i = 0; i < WIDTH; i++)
		column[i] = from + (i < columns ? i : 0) * step;
	for (ptrdiff_t k = 0; k < depth; k += WIDTH) {
		UNROLL
		for (int i = 0; i < WIDTH; i++)
			square[i] = load_as_float(column[i] + k * muntin_dtype_size(type), type);
		transpose(square);
		UNROLL
		for (int i = 0; i < WIDTH; i++)
			panel->vectors[(k + i) * PANEL_VECTORS + vector] = square[i];
	}
}

/* Converts A to floats, lying as it does in the scratchpad. */
static ALWAYS_INLINE void widen_a(struct tile *tile, vfloat *floats, const struct m1_view *a,
				  enum muntin_dtype type)
{
	int inner = is_transposed(a);
	const ptrdiff_t vectors = m1_div_up(a->size[inner], WIDTH), pitch = a->stride[!inner];
	const ptrdiff_t lines = a->size[!inner];

	for (ptrdiff_t line = 0; line < lines; line++)
		for (ptrdiff_t i = 0; i < vectors; i++)
			floats[line * vectors + i] = load_as_float(
				tile->a + line * pitch + i * WIDTH * muntin_dtype_size(type), type);
	tile->a = (const uint8_t *)floats;
	tile->a_step = inner ? vectors * sizeof(vfloat) : sizeof(float);
	tile->a_pitch = inner ? sizeof(float) : vectors * sizeof(vfloat);
}

/* Shares the rows evenly among the tiles, since one with few cannot hide the latency of FMA. */
static void multiply_panel(struct tile tile, int rows)
{
	int nr_tiles = (int)m1_div_up(rows, TILE_ROWS);
	int least = rows / nr_tiles, nr_taller = rows % nr_tiles;

	for (int i = 0; i < nr_tiles; i++) {
		int height = least + (i < nr_taller);

		multiply_rows[height - 1](&tile);
		tile.a += height * tile.a_pitch;
		tile.c += height * tile.c_pitch;
	}
}

static ALWAYS_INLINE void multiply(uint8_t *scratchpad, const struct m1_matrix_op *op,
				   enum muntin_dtype type)
{
	vfloat floats[MUNTIN_MATRIX_MAX * MUNTIN_MATRIX_MAX / WIDTH];
	struct panel panel;
	struct tile tile = {
		.a = scratchpad + op->a.address,
		.a_step = op->a.stride[0],
		.a_pitch = op->a.stride[1],
		.panel = &panel,
		.c_pitch = op->c.stride[1],
		.depth = (int)op->a.size[0],
		.accumulate = op->accumulate,
		.integer = type == MUNTIN_S8,
	};

	if (type != MUNTIN_F32)
		widen_a(&tile, floats, &op->a, type);
	for (uint32_t n = 0; n < op->c.size[0]; n += PANEL_COLUMNS) {
		tile.c = m1_view_at(scratchpad, &op->c, n, 0, 0);
		tile.columns = (int)m1_min(op->c.size[0] - n, PANEL_COLUMNS);
		for (int i = 0; i < tile.columns; i += WIDTH)
			pack_vectors(&panel, i / WIDTH, m1_view_at(scratchpad, &op->b, n + i, 0, 0),
				     &op->b, tile.columns - i, type);
		multiply_panel(tile, (int)op->c.size[1]);
	}
}

void TARGET(m1_multiply)(uint8_t *scratchpad, const struct m1_matrix_op *op)
{
	if (op->a.type == MUNTIN_F32)
		multiply(scratchpad, op, MUNTIN_F32);
	else if (op->a.type == MUNTIN_BF16)
		multiply(scratchpad, op, MUNTIN_BF16);
	else if (op->a.type == MUNTIN_F16)
		multiply(scratchpad, op, MUNTIN_F16);
	else
		multiply(scratchpad, op, MUNTIN_S8);
}
