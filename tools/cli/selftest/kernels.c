/* SPDX-License-Identifier: MIT */
/*
 * The self-test's steps for the firmware's kernels. Each runs on an odd shape, with its
 * result in array 0, and is compared with a plain loop.
 */
#include <math.h>
#include <string.h>

#include "bench.h"

#define ROWS 13
#define COLUMNS 45
#define DEPTH 19
#define TABLE_ROWS 7 /* fewer than ROWS, so that indices repeat */

static bool run_nest(struct bench *bench, const struct nest *nest)
{
	bench_add(bench, nest);
	return bench_run(bench);
}

bool check_elementwise(struct bench *bench)
{
	const float *a = bench_array(bench, 1), *b = bench_array(bench, 2);
	const struct nest nest = {
		.kind = MUNTIN_CMD_MAP,
		.nr_operands = 3,
		.nr_insns = 2,
		.operands = { ARRAY(0), ARRAY(1), ARRAY(2) },
		.dims = { DIM(PARALLEL, ROWS, COLUMNS, COLUMNS, 0),
			  DIM(PARALLEL, COLUMNS, 1, 1, 1) },
		.insns = { { .op = MUNTIN_OP_MUL, .src = { 1, 2 } },
			   { .op = MUNTIN_OP_TANH, .src = { MUNTIN_SRC_RESULT } } },
	};
	bool passed = run_nest(bench, &nest);

	for (unsigned int i = 0; passed && i < ROWS * COLUMNS; i++)
		passed = bench_expect(bench, i, tanh((double)a[i] * b[i % COLUMNS]));
	return passed;
}

static double dot(const float *a, const float *b, unsigned int b_stride, unsigned int count)
{
	double sum = 0;

	for (unsigned int i = 0; i < count; i++)
		sum += a[i] * b[i * b_stride];
	return sum;
}

bool check_product(struct bench *bench, unsigned int m, unsigned int n, unsigned int k)
{
	const float *a = bench_array(bench, 1), *b = bench_array(bench, 2);
	const struct nest nest = {
		.kind = MUNTIN_CMD_MATMUL,
		.nr_operands = 3,
		.operands = { ARRAY(0), ARRAY(1), ARRAY(2) },
		.dims = { DIM(M, m, n, k, 0), DIM(N, n, 1, 0, 1), DIM(K, k, 0, 1, n) },
	};
	bool passed = run_nest(bench, &nest);

	for (unsigned int i = 0; passed && i < m * n; i++)
		passed = bench_expect(bench, i, dot(a + i / n * k, b + i % n, n, k));
	return passed;
}

/* K is past the matrix engine's limit, so the kernel must tile it. */
static bool check_matmul(struct bench *bench)
{
	return check_product(bench, ROWS, 11, 301);
}

static bool check_attention(struct bench *bench)
{
	const float *q = bench_array(bench, 1), *k = bench_array(bench, 2);
	const float *v = bench_array(bench, 3);
	const struct nest nest = {
		.kind = MUNTIN_CMD_ATTENTION,
		.nr_operands = 4,
		.operands = { ARRAY(0), ARRAY(1), ARRAY(2), ARRAY(3) },
		.dims = { DIM(M, ROWS, DEPTH, DEPTH, 0, 0), DIM(N, COLUMNS, 0, 0, DEPTH, DEPTH),
			  DIM(K, DEPTH, 0, 1, 1, 0), DIM(V, DEPTH, 1, 0, 0, 1) },
	};
	bool passed = run_nest(bench, &nest);

	for (unsigned int i = 0; passed && i < ROWS * DEPTH; i++) {
		double weighted = 0, total = 0;

		for (unsigned int key = 0; key < COLUMNS; key++) {
			double weight = exp(dot(q + i / DEPTH * DEPTH, k + key * DEPTH, 1, DEPTH));

			weighted += weight * v[key * DEPTH + i % DEPTH];
			total += weight;
		}
		passed = bench_expect(bench, i, weighted / total);
	}
	return passed;
}

/* A kernel that works along the rows of array 1. */
static struct nest row_kernel(uint8_t kind, uint8_t mode)
{
	return (struct nest){
		.kind = kind,
		.mode = mode,
		.nr_operands = 2,
		.operands = { ARRAY(0), ARRAY(1) },
		.dims = { DIM(PARALLEL, ROWS, COLUMNS, COLUMNS), DIM(K, COLUMNS, 1, 1) },
	};
}

static double sum_of(const float *values, unsigned int count)
{
	return dot(values, &(float){ 1 }, 0, count);
}

static bool check_norm(struct bench *bench)
{
	struct nest nest = row_kernel(MUNTIN_CMD_NORM, MUNTIN_NORM_LAYER);
	const float *x = bench_array(bench, 1);
	bool passed;

	nest.epsilon = 0.01;
	passed = run_nest(bench, &nest);
	for (unsigned int i = 0; passed && i < ROWS * COLUMNS; i++) {
		const float *row = x + i - i % COLUMNS;
		double mean = sum_of(row, COLUMNS) / COLUMNS;
		double variance = dot(row, row, 1, COLUMNS) / COLUMNS - mean * mean;

		passed = bench_expect(bench, i, (x[i] - mean) / sqrt(variance + nest.epsilon));
	}
	return passed;
}

static bool check_reduce(struct bench *bench)
{
	struct nest nest = row_kernel(MUNTIN_CMD_REDUCE, MUNTIN_COMBINE_SUM);
	const float *x = bench_array(bench, 1);
	bool passed;

	nest.dims[0].stride[0] = 1;
	nest.dims[1].stride[0] = 0;
	passed = run_nest(bench, &nest);
	for (unsigned int row = 0; passed && row < ROWS; row++)
		passed = bench_expect(bench, row, sum_of(x + row * COLUMNS, COLUMNS));
	return passed;
}

static bool check_scan(struct bench *bench)
{
	const struct nest nest = row_kernel(MUNTIN_CMD_SCAN, MUNTIN_COMBINE_SUM);
	const float *x = bench_array(bench, 1);
	bool passed = run_nest(bench, &nest);

	for (unsigned int i = 0; passed && i < ROWS * COLUMNS; i++)
		passed = bench_expect(bench, i, sum_of(x + i - i % COLUMNS, i % COLUMNS + 1));
	return passed;
}

static bool check_sort(struct bench *bench)
{
	struct nest nest = row_kernel(MUNTIN_CMD_SORT, 0);
	const int64_t *order = bench_array(bench, 0);
	const float *x = bench_array(bench, 1);

	nest.nr_operands = 3;
	nest.operands[0] = (struct muntin_operand)INDICES(0);
	nest.operands[2] = (struct muntin_operand)INDICES(2);
	nest.dims[0].stride[2] = COLUMNS;
	nest.dims[1].stride[2] = 1;
	if (!run_nest(bench, &nest))
		return false;
	for (unsigned int i = 0; i < ROWS * COLUMNS; i++) {
		unsigned int start = i - i % COLUMNS, place = start;

		for (unsigned int other = start; other < start + COLUMNS; other++)
			place += x[other] < x[i] || (x[other] == x[i] && other < i);
		if (order[place] != i - start)
			return bench_fail(bench, "element %u is %lld, and should be %u", place,
					  (long long)order[place], i - start);
	}
	return true;
}

static const int64_t *make_indices(struct bench *bench)
{
	int64_t *indices = bench_array(bench, 2);

	for (unsigned int row = 0; row < ROWS; row++)
		indices[row] = (5 * row + 3) % TABLE_ROWS;
	return indices;
}

static bool check_gather(struct bench *bench)
{
	const int64_t *indices = make_indices(bench);
	const float *table = bench_array(bench, 1);
	const struct nest nest = {
		.kind = MUNTIN_CMD_GATHER,
		.nr_operands = 3,
		.operands = { ARRAY(0), ARRAY(1), INDICES(2) },
		.dims = { DIM(PARALLEL, ROWS, COLUMNS, 0, 1), DIM(PARALLEL, COLUMNS, 1, 1, 0),
			  DIM(INDEXED, TABLE_ROWS, 0, COLUMNS, 0) },
	};
	bool passed = run_nest(bench, &nest);

	for (unsigned int i = 0; passed && i < ROWS * COLUMNS; i++)
		passed =
			bench_expect(bench, i, table[indices[i / COLUMNS] * COLUMNS + i % COLUMNS]);
	return passed;
}

static bool check_scatter(struct bench *bench)
{
	const int64_t *indices = make_indices(bench);
	const float *updates = bench_array(bench, 1);
	const struct nest nest = {
		.kind = MUNTIN_CMD_SCATTER,
		.mode = MUNTIN_COMBINE_SUM,
		.nr_operands = 3,
		.operands = { ARRAY(0), ARRAY(1), INDICES(2) },
		.dims = { DIM(PARALLEL, ROWS, 0, COLUMNS, 1), DIM(PARALLEL, COLUMNS, 1, 1, 0),
			  DIM(INDEXED, TABLE_ROWS, COLUMNS, 0, 0) },
	};
	float expected[TABLE_ROWS * COLUMNS];
	bool passed;

	memcpy(expected, bench_array(bench, 0), sizeof(expected));
	for (unsigned int i = 0; i < ROWS * COLUMNS; i++)
		expected[indices[i / COLUMNS] * COLUMNS + i % COLUMNS] += updates[i];
	passed = run_nest(bench, &nest);
	for (unsigned int i = 0; passed && i < TABLE_ROWS * COLUMNS; i++)
		passed = bench_expect(bench, i, expected[i]);
	return passed;
}

#define ADVICE \
	"that kernel's source in firmware/kernels, since every engine works; --gdb can stop in it"

const struct step kernel_steps[] = {
	{ "elementwise kernel", check_elementwise, ADVICE },
	{ "matmul kernel", check_matmul, ADVICE },
	{ "attention kernel", check_attention, ADVICE },
	{ "norm kernel", check_norm, ADVICE },
	{ "reduce kernel", check_reduce, ADVICE },
	{ "scan kernel", check_scan, ADVICE },
	{ "sort kernel", check_sort, ADVICE },
	{ "gather kernel", check_gather, ADVICE },
	{ "scatter kernel", check_scatter, ADVICE },
	{ 0 },
};
