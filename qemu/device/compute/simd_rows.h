/* SPDX-License-Identifier: MIT */
/*
 * Presents a block of any operand as rows of floats. Dense floats stay where they
 * are. Anything else passes through a buffer small enough for the first-level cache.
 */
#ifndef M1_SIMD_ROWS_H
#define M1_SIMD_ROWS_H

#include "scalar.h"
#include "simd_convert.h"

#define BLOCK_FLOATS 1024 /* a multiple of MUNTIN_LANES */

/* Part of an operation's shape. */
struct block {
	uint32_t i0, i1, i2;
	uint32_t columns, rows;
};

struct rows {
	uint8_t *first;
	ptrdiff_t step; /* bytes from one vector to the next; zero repeats it */
	ptrdiff_t pitch; /* bytes from one row to the next */
};

struct buffer {
	vfloat vectors[BLOCK_FLOATS / WIDTH];
};

/* Steps to the next block, row by row within a band of columns or the other way round. */
static inline bool next_block(struct block *block, const uint32_t size[MUNTIN_VECTOR_DIMS],
			      bool down_first)
{
	uint32_t width = m1_min(size[0], BLOCK_FLOATS);
	bool last_columns = block->i0 + block->columns == size[0];
	bool last_rows = block->i1 + block->rows == size[1];

	if (down_first || last_columns)
		block->i1 = last_rows ? 0 : block->i1 + block->rows;
	if (!down_first || last_rows)
		block->i0 = last_columns ? 0 : block->i0 + block->columns;
	block->i2 += last_columns && last_rows;
	block->columns = m1_min(size[0] - block->i0, width);
	block->rows = m1_min(size[1] - block->i1, BLOCK_FLOATS / WIDTH / ((width - 1) / WIDTH + 1));
	return block->i2 < size[2];
}

static inline struct rows rows_in(struct buffer *buffer, const struct block *block)
{
	return (struct rows){ (uint8_t *)buffer->vectors, sizeof(vfloat),
			      m1_div_up(block->columns, WIDTH) * sizeof(vfloat) };
}

static inline bool is_dense(const struct m1_view *view, enum muntin_dtype type)
{
	return view->type == type && view->stride[0] == (int32_t)muntin_dtype_size(type);
}

static ALWAYS_INLINE void widen_row(uint8_t *to, const uint8_t *from, size_t count,
				    enum muntin_dtype type)
{
	for (size_t i = 0; i < count; i += WIDTH)
		store(to + i * sizeof(float), load_as_float(from + i * 2, type));
}

static ALWAYS_INLINE void narrow_row(uint8_t *to, const uint8_t *from, size_t count,
				     enum muntin_dtype type)
{
	for (size_t i = 0; i < count; i += WIDTH) {
		vhalf halves = narrow(load(from + i * sizeof(float)), type);

		if (likely(count - i >= WIDTH))
			memcpy(to + i * 2, &halves, sizeof(halves));
		else
			copy_few(to + i * 2, &halves, count - i, 2);
	}
}

static inline vfloat read_repeated(const uint8_t *from, const struct m1_view *view)
{
	float value;

	if (view->type == MUNTIN_F32)
		return load_repeated(from);
	m1_load_floats(&value, from, view, 1);
	return splat(value);
}

static inline struct rows read_rows(uint8_t *scratchpad, const struct m1_view *view,
				    const struct block *block, struct buffer *buffer)
{
	uint8_t *from = m1_view_at(scratchpad, view, block->i0, block->i1, block->i2);
	struct rows rows = rows_in(buffer, block);
	ptrdiff_t nr_distinct = view->stride[1] ? block->rows : 1;

	if (is_dense(view, MUNTIN_F32))
		return (struct rows){ from, sizeof(vfloat), view->stride[1] };
	if (!view->stride[0])
		rows = (struct rows){ rows.first, 0, sizeof(vfloat) };
	if (!view->stride[1])
		rows.pitch = 0;
	for (ptrdiff_t row = 0; row < nr_distinct; row++) {
		const uint8_t *source = from + row * view->stride[1];
		uint8_t *to = rows.first + row * rows.pitch;

		if (!view->stride[0])
			store(to, read_repeated(source, view));
		else if (is_dense(view, MUNTIN_BF16))
			widen_row(to, source, block->columns, MUNTIN_BF16);
		else if (is_dense(view, MUNTIN_F16))
			widen_row(to, source, block->columns, MUNTIN_F16);
		else
			m1_load_floats((float *)to, source, view, block->columns);
	}
	return rows;
}

/* Empties a buffer, whose NaNs are canonical, into the destination. */
static inline void write_rows(uint8_t *scratchpad, const struct m1_view *view,
			      const struct block *block, struct buffer *buffer)
{
	struct rows rows = rows_in(buffer, block);

	for (ptrdiff_t row = 0; row < block->rows; row++) {
		uint8_t *to = m1_view_at(scratchpad, view, block->i0, block->i1 + row, block->i2);
		const uint8_t *from = rows.first + row * rows.pitch;

		if (is_dense(view, MUNTIN_F32))
			memcpy(to, from, block->columns * sizeof(float));
		else if (is_dense(view, MUNTIN_BF16))
			narrow_row(to, from, block->columns, MUNTIN_BF16);
		else if (is_dense(view, MUNTIN_F16))
			narrow_row(to, from, block->columns, MUNTIN_F16);
		else
			m1_store_floats(to, view, (const float *)from, block->columns);
	}
}

#endif
