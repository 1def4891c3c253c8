// SPDX-License-Identifier: MIT
/* Walks a vector operation's shape in chunks of a row, with values widened to 64 bits. */
#include <math.h>
#include <string.h>

#include "scalar.h"

/* Part of one row. */
struct chunk {
	uint32_t i0, i1, i2;
	uint32_t count;
};

static bool next_chunk(struct chunk *chunk, const uint32_t size[MUNTIN_VECTOR_DIMS], uint32_t most)
{
	chunk->i0 += chunk->count;
	if (chunk->i0 == size[0]) {
		chunk->i0 = 0;
		if (++chunk->i1 == size[1]) {
			chunk->i1 = 0;
			chunk->i2++;
		}
	}
	chunk->count = m1_min(size[0] - chunk->i0, most);
	return chunk->i2 < size[2];
}

static uint8_t *chunk_in(uint8_t *scratchpad, const struct m1_view *view, struct chunk chunk)
{
	return m1_view_at(scratchpad, view, chunk.i0, chunk.i1, chunk.i2);
}

static void load_chunk(union m1_value *values, uint8_t *scratchpad, const struct m1_view *view,
		       struct chunk chunk, enum muntin_dtype compute)
{
	m1_load_values(values, chunk_in(scratchpad, view, chunk), view, chunk.count, compute);
}

static void store_chunk(uint8_t *scratchpad, const struct m1_vector_op *op, struct chunk chunk,
			union m1_value *values)
{
	const struct m1_view *dst = &op->operand[M1_DST];

	m1_store_values(chunk_in(scratchpad, dst, chunk), dst, values, chunk.count, op->compute);
}

/* Leaves the results in a. */
static void apply(enum muntin_op op, enum muntin_dtype compute, union m1_value *a,
		  const union m1_value *b, const union m1_value *c, size_t count)
{
	if (compute == MUNTIN_F64) {
		for (size_t i = 0; i < count; i++)
			a[i].real = m1_apply_real(op, a[i].real, b[i].real, c[i].real);
		return;
	}
	for (size_t i = 0; i < count; i++)
		a[i].integer = m1_apply_integer(op, a[i].integer, b[i].integer, c[i].integer);
	m1_convert_values(a, count, MUNTIN_S64, compute);
}

static void map(uint8_t *scratchpad, const struct m1_vector_op *op)
{
	union m1_value values[M1_NR_OPERANDS][M1_CHUNK] = { 0 };

	for (struct chunk chunk = { 0 }; next_chunk(&chunk, op->size, M1_CHUNK);) {
		for (unsigned int i = M1_A; i < op->nr_operands; i++)
			load_chunk(values[i], scratchpad, &op->operand[i], chunk, op->compute);
		apply(op->op, op->compute, values[M1_A], values[M1_B], values[M1_C], chunk.count);
		store_chunk(scratchpad, op, chunk, values[M1_A]);
	}
}

static void fill_identity(union m1_value *values, size_t count, const struct m1_vector_op *op)
{
	enum muntin_op step = m1_reduction_step(op->op);
	int64_t most = op->compute == MUNTIN_S32 ? INT32_MAX : INT64_MAX;
	union m1_value identity = { .integer = 0 };

	if (step != MUNTIN_OP_ADD && op->compute == MUNTIN_F64)
		identity.real = step == MUNTIN_OP_MIN ? INFINITY : -INFINITY;
	else if (step != MUNTIN_OP_ADD)
		identity.integer = step == MUNTIN_OP_MIN ? most : -most - 1;
	for (size_t i = 0; i < count; i++)
		values[i] = identity;
}

static void reduce_rows(uint8_t *scratchpad, const struct m1_vector_op *op)
{
	enum muntin_op step = m1_reduction_step(op->op);
	union m1_value lanes[MUNTIN_LANES], values[MUNTIN_LANES];

	fill_identity(lanes, MUNTIN_LANES, op);
	for (struct chunk chunk = { 0 }; next_chunk(&chunk, op->size, MUNTIN_LANES);) {
		load_chunk(values, scratchpad, &op->operand[M1_A], chunk, op->compute);
		apply(step, op->compute, lanes, values, values, chunk.count);
		if (chunk.i0 + chunk.count < op->size[0])
			continue;
		for (size_t distance = MUNTIN_LANES / 2; distance; distance /= 2)
			apply(step, op->compute, lanes, lanes + distance, lanes, distance);
		store_chunk(scratchpad, op, (struct chunk){ 0, chunk.i1, chunk.i2, 1 }, lanes);
		fill_identity(lanes, MUNTIN_LANES, op);
	}
}

static void reduce_columns(uint8_t *scratchpad, const struct m1_vector_op *op)
{
	union m1_value totals[M1_CHUNK], values[M1_CHUNK];

	for (struct chunk chunk = { 0 }; next_chunk(&chunk, op->operand[M1_DST].size, M1_CHUNK);) {
		fill_identity(totals, chunk.count, op);
		for (struct chunk row = chunk; row.i1 < op->size[1]; row.i1++) {
			load_chunk(values, scratchpad, &op->operand[M1_A], row, op->compute);
			apply(m1_reduction_step(op->op), op->compute, totals, values, values,
			      chunk.count);
		}
		store_chunk(scratchpad, op, chunk, totals);
	}
}

static void iota(uint8_t *scratchpad, const struct m1_vector_op *op)
{
	const struct m1_view *a = &op->operand[M1_A];
	union m1_value values[M1_CHUNK];

	for (struct chunk chunk = { 0 }; next_chunk(&chunk, op->size, M1_CHUNK);) {
		int64_t row = (int32_t)a->address + (int64_t)chunk.i1 * a->stride[1] +
			      (int64_t)chunk.i2 * a->stride[2];

		for (int64_t i = 0; i < chunk.count; i++)
			values[i].integer = row + (chunk.i0 + i) * a->stride[0];
		m1_convert_values(values, chunk.count, MUNTIN_S64, op->compute);
		store_chunk(scratchpad, op, chunk, values);
	}
}

static ALWAYS_INLINE void move_row_of(size_t size, uint8_t *to, ptrdiff_t to_stride,
				      const uint8_t *from, ptrdiff_t from_stride, ptrdiff_t count)
{
	for (ptrdiff_t i = 0; i < count; i++)
		memmove(to + i * to_stride, from + i * from_stride, size);
}

static void move_row(ptrdiff_t size, uint8_t *to, ptrdiff_t to_stride, const uint8_t *from,
		     ptrdiff_t from_stride, ptrdiff_t count)
{
	if (count > 1 && to_stride == size && from_stride == size)
		memmove(to, from, count * size);
	else if (size == 1)
		move_row_of(1, to, to_stride, from, from_stride, count);
	else if (size == 2)
		move_row_of(2, to, to_stride, from, from_stride, count);
	else if (size == 4)
		move_row_of(4, to, to_stride, from, from_stride, count);
	else
		move_row_of(8, to, to_stride, from, from_stride, count);
}

void m1_move_elements(uint8_t *scratchpad, const struct m1_vector_op *op)
{
	const struct m1_view *dst = &op->operand[M1_DST], *a = &op->operand[M1_A];

	for (struct chunk chunk = { 0 }; next_chunk(&chunk, op->size, UINT32_MAX);)
		move_row(muntin_dtype_size(a->type), chunk_in(scratchpad, dst, chunk),
			 dst->stride[0], chunk_in(scratchpad, a, chunk), a->stride[0], chunk.count);
}

/* The operand that b's values index. */
static const struct m1_view *table_of(const struct m1_vector_op *op)
{
	return &op->operand[op->op == MUNTIN_OP_GATHER ? M1_A : M1_DST];
}

bool m1_find_bad_index(uint8_t *scratchpad, const struct m1_vector_op *op, int64_t *index)
{
	union m1_value indices[M1_CHUNK];

	for (struct chunk chunk = { 0 }; next_chunk(&chunk, op->size, M1_CHUNK);) {
		load_chunk(indices, scratchpad, &op->operand[M1_B], chunk, MUNTIN_S64);
		for (size_t i = 0; i < chunk.count; i++) {
			*index = indices[i].integer;
			if ((uint64_t)*index >= table_of(op)->size[0])
				return true;
		}
	}
	return false;
}

static void copy_indexed(uint8_t *scratchpad, const struct m1_vector_op *op)
{
	const struct m1_view *dst = &op->operand[M1_DST], *a = &op->operand[M1_A];
	const struct m1_view *table = table_of(op), *dense = table == a ? dst : a;
	bool keeps_bits = m1_keeps_bits(op);
	union m1_value indices[M1_CHUNK], value;

	for (struct chunk chunk = { 0 }; next_chunk(&chunk, op->size, M1_CHUNK);) {
		load_chunk(indices, scratchpad, &op->operand[M1_B], chunk, MUNTIN_S64);
		for (int64_t i = 0; i < chunk.count; i++) {
			uint8_t *entry = m1_view_at(scratchpad, table, indices[i].integer, 0, 0);
			uint8_t *element =
				chunk_in(scratchpad, dense, chunk) + i * dense->stride[0];
			uint8_t *from = table == a ? entry : element;
			uint8_t *to = table == a ? element : entry;

			if (keeps_bits) {
				move_row(muntin_dtype_size(a->type), to, 0, from, 0, 1);
			} else {
				m1_load_values(&value, from, a, 1, op->compute);
				m1_store_values(to, dst, &value, 1, op->compute);
			}
		}
	}
}

void m1_run_scalar(uint8_t *scratchpad, const struct m1_vector_op *op)
{
	if (m1_is_row_reduction(op->op))
		reduce_rows(scratchpad, op);
	else if (m1_is_column_reduction(op->op))
		reduce_columns(scratchpad, op);
	else if (op->op == MUNTIN_OP_IOTA)
		iota(scratchpad, op);
	else if (m1_is_indexed(op->op))
		copy_indexed(scratchpad, op);
	else
		map(scratchpad, op);
}
