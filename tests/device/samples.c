// SPDX-License-Identifier: MIT
/* Each operand gets its own stretch of the scratchpad, so no sample breaks the overlap rules. */
#include <stdlib.h>
#include <string.h>

#include "random.h"
#include "samples.h"

#define MARGIN 64

static uint64_t random_element(uint64_t *seed, enum muntin_dtype type, bool tame)
{
	static const int exponent_bits[] = { 8, 5, 8, 11 }, fraction_bits[] = { 23, 10, 7, 52 };
	uint64_t noise = random_bits(seed), half;

	if (!muntin_dtype_is_float(type))
		return tame ? noise % 200 - 100 : random_integer(seed);
	if (!tame)
		return random_float_bits(seed, exponent_bits[type], fraction_bits[type]);
	/* Sums of these stay finite, and show their order in the last bits. */
	half = 1ULL << (exponent_bits[type] - 1);
	return ((noise >> 63) * 2 * half + half - 3 + (noise >> 60) % 4) << fraction_bits[type] |
	       (noise & ((1ULL << fraction_bits[type]) - 1));
}

/* Gives a view whose strides are set its address, and fills all that it spans. */
static void place(struct sample *sample, struct m1_view *view)
{
	size_t size = muntin_dtype_size(view->type), below = 0, span = size + MARGIN;
	bool tame = random_below(&sample->seed, 3);

	for (int i = 0; i < MUNTIN_VECTOR_DIMS; i++) {
		size_t reach = (size_t)abs(view->stride[i]) * (view->size[i] - 1);

		below += view->stride[i] < 0 ? reach : 0;
		span += reach;
	}
	span += MARGIN - span % MARGIN + MARGIN;
	if (sample->used + span > SAMPLE_BYTES)
		abort();
	view->address = sample->used + below + size * (1 + random_below(&sample->seed, 7));
	for (; span; span -= size, sample->used += size) {
		uint64_t element = random_element(&sample->seed, view->type, tame);

		memcpy(sample->scratchpad + sample->used, &element, size);
	}
}

/* `unit` is a dimension that must be dense, or -1. */
static void choose_strides(uint64_t *seed, struct m1_view *view, int unit, bool may_repeat)
{
	int32_t size = (int32_t)muntin_dtype_size(view->type), covered = size;
	bool dense = random_below(seed, 2);

	for (int n = 0; n < MUNTIN_VECTOR_DIMS; n++) {
		int i = unit == 1 && n < 2 ? !n : n;
		uint32_t oddity = dense || i == unit ? 7 : random_below(seed, 6);
		int32_t stride = covered + (oddity == 0 ? size : 0);

		covered = stride * (int32_t)view->size[i];
		view->stride[i] = oddity == 1 ? -stride : oddity == 2 && may_repeat ? 0 : stride;
	}
}

static struct m1_view sample_operand(struct sample *sample, uint32_t rows, uint32_t columns,
				     enum muntin_dtype type, bool is_source)
{
	struct m1_view view = { .size = { columns, rows, 1 }, .type = type };

	choose_strides(&sample->seed, &view, is_source && random_below(&sample->seed, 2),
		       is_source);
	place(sample, &view);
	return view;
}

static uint32_t random_side(uint64_t *seed)
{
	return random_below(seed, 16) ? 1 + random_below(seed, 40) : 256 - random_below(seed, 3);
}

struct m1_matrix_op sample_matrix(struct sample *sample)
{
	static const uint8_t types[] = { MUNTIN_F32, MUNTIN_F16, MUNTIN_BF16, MUNTIN_S8 };
	uint64_t *seed = &sample->seed;
	enum muntin_dtype type = RANDOM_OF(seed, types);
	uint32_t m = random_side(seed), n = random_side(seed), k = random_side(seed);
	struct m1_matrix_op op = { .accumulate = random_below(seed, 2) };

	sample->used = 0;
	op.c = sample_operand(sample, m, n, type == MUNTIN_S8 ? MUNTIN_S32 : MUNTIN_F32, false);
	op.a = sample_operand(sample, m, k, type, true);
	op.b = sample_operand(sample, k, n, type, true);
	return op;
}

static void choose_operation(uint64_t *seed, struct m1_vector_op *op)
{
	static const uint8_t computes[] = { MUNTIN_F32, MUNTIN_F32, MUNTIN_F32,
					    MUNTIN_F64, MUNTIN_S32, MUNTIN_S64 };

	do {
		op->op = random_below(seed, MUNTIN_OP_COLUMN_MAX + 1);
		op->compute = RANDOM_OF(seed, computes);
		op->nr_operands = m1_count_operands(op->op, op->compute);
	} while (!op->nr_operands);
}

static void choose_shape(uint64_t *seed, uint32_t size[MUNTIN_VECTOR_DIMS])
{
	/* Now and then a row or a column is longer than the executor's buffers. */
	uint32_t kind = random_below(seed, 24);

	size[0] = kind == 0 ? 1000 + random_below(seed, 1200) :
			      1 + random_below(seed, kind < 6 ? 3 : 70);
	size[1] = kind == 1 ? 100 + random_below(seed, 300) : 1 + random_below(seed, kind ? 20 : 2);
	size[2] = 1 + random_below(seed, 2);
}

static void fill_indices(struct sample *sample, const struct m1_view *view, uint32_t range)
{
	for (uint32_t i = 0; i < view->size[0] * view->size[1] * view->size[2]; i++) {
		uint32_t row = i / view->size[0];
		uint64_t index = random_below(&sample->seed, range);

		memcpy(m1_view_at(sample->scratchpad, view, i % view->size[0], row % view->size[1],
				  row / view->size[1]),
		       &index, muntin_dtype_size(view->type));
	}
}

struct m1_vector_op sample_vector(struct sample *sample)
{
	uint64_t *seed = &sample->seed;
	uint32_t range = 1 + random_below(seed, 100);
	struct m1_vector_op op = { 0 };

	choose_operation(seed, &op);
	choose_shape(seed, op.size);
	sample->used = 0;
	for (unsigned int i = 0; i < M1_NR_OPERANDS; i++) {
		struct m1_view *view = &op.operand[i];
		bool is_table = op.op == (i ? MUNTIN_OP_GATHER : MUNTIN_OP_SCATTER) && i <= M1_A;
		bool is_index = m1_is_indexed(op.op) && i == M1_B;

		view->type = random_below(seed, 2) ? op.compute : random_below(seed, MUNTIN_BOOL);
		if (is_index)
			view->type = MUNTIN_S8 + random_below(seed, MUNTIN_BOOL - MUNTIN_S8);
		memcpy(view->size, is_table ? (uint32_t[]){ range, 1, 1 } : op.size,
		       sizeof(op.size));
		if (!i && op.op >= MUNTIN_OP_ROW_SUM)
			view->size[m1_is_column_reduction(op.op)] = 1;
		choose_strides(seed, view, op.op == MUNTIN_OP_TRANSPOSE ? !i : is_table - 1, i);
		if (i < op.nr_operands)
			place(sample, view);
		if (is_index)
			fill_indices(sample, view, range);
	}
	if (op.op == MUNTIN_OP_IOTA)
		op.operand[M1_A].address = random_integer(seed);
	else if (muntin_op_sources(op.op) && !random_below(seed, 4))
		op.operand[M1_A] = op.operand[M1_DST];
	return op;
}
