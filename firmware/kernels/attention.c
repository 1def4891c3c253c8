/* SPDX-License-Identifier: MIT */
/*
 * Attention, with the scores never leaving the workspace.
 *
 * A step takes some queries and some keys of several heads. Its first half forms the
 * scores and their exponentials, and its second weighs the values by them. The second
 * half is issued one step late, so each engine works while the other does. Keys that
 * need several steps get an online softmax: the sums so far are rescaled whenever the
 * maximum grows. Shifted windows are nothing but the addresses of the tiles.
 */
#include <float.h>

#include "compute/matrix.h"
#include "kernels/kernels.h"
#include "kernels/windows.h"
#include "tile/program.h"
#include "tile/workspace.h"

enum {
	RESULT,
	QUERIES,
	KEYS,
	VALUES
};

/* Scores a step: enough to hide the vector engine's latency, and few enough to overlap. */
#define SCORES_GOAL (12U << 10)
/* Keys that take several steps are read again for each tile of queries, so those are larger. */
#define LONG_SCORES_GOAL (32U << 10)
/* A tile of K or V has at most one feature for this many scores. */
#define FEATURE_SHARE 16
/* Each head is a matrix operation, and a step's must not fill the queue. */
#define MAX_HEADS (MUNTIN_QUEUE_DEPTH / 2)

#define F16_ONE 0x3c00
#define BF16_ONE 0x3f80

/* A value for each query of each head. */
struct per_query {
	struct view own; /* over (queries, heads) */
	struct view spread; /* over (anything, queries, heads) */
};

/* Steps use two of these in turn. */
struct step {
	struct view scores; /* F32 */
	struct view weights; /* the exponentials, in the operands' type */
	struct per_query peak; /* over the keys so far */
	struct per_query decay; /* what the new peak does to the earlier keys' weights */

	/* For the second half. */
	struct view values;
	struct product product;
	struct box box;
	bool first, last; /* among the steps of these queries */
};

static struct axis queries, keys, depth, width, heads, outer;
static const struct axis *const score_axes[] = { &keys, &queries, &heads };
static struct stream *streams[VALUES + 1];
static struct step steps[2];

/* The weighted values and the weights, summed over the keys so far and over one step's. */
static struct view output, contribution; /* F32, over (width, queries, heads) */
static struct per_query sum, step_sum;
static struct view lowest, least_sum, one;

static struct per_query take_per_query(void)
{
	struct view own = workspace_view(MUNTIN_F32, queries.tile, heads.tile, 1);

	return (struct per_query){
		own, { own.address, { 0, own.stride[0], own.stride[1] }, own.dtype }
	};
}

static void lay_out_step(struct step *step)
{
	unsigned int dtype = operand_type(VALUES);

	step->weights = step->scores =
		workspace_view(MUNTIN_F32, keys.tile, queries.tile, heads.tile);
	if (dtype != MUNTIN_F32)
		step->weights = workspace_view(dtype, keys.tile, queries.tile, heads.tile);
	step->peak = take_per_query();

	if (!keys.whole)
		step->decay = take_per_query();
}

static uint32_t lay_out(uint32_t scores)
{
	uint32_t features = min(scores / FEATURE_SHARE, MUNTIN_MATRIX_MAX);

	axis_split(&keys, min(scores / min(queries.span, MUNTIN_LANES), MUNTIN_MATRIX_MAX),
		   MUNTIN_LANES);
	axis_split(&queries, min(scores / max(keys.tile, 8), MUNTIN_MATRIX_MAX), 1);
	axis_split(&heads, min(scores / max(keys.tile * queries.tile, 512), MAX_HEADS), 1);
	axis_split(&depth, features, MUNTIN_LANES);
	axis_split(&width, features, MUNTIN_LANES);

	for (unsigned int operand = RESULT; operand <= VALUES; operand++)
		stream_lay_out(streams[operand], operand == VALUES ? 3 : 2);
	program_lay_out(2);
	lay_out_step(&steps[0]);
	if (keys.whole && queries.whole && width.whole && heads.whole && outer.whole)
		steps[1] = steps[0];
	else
		lay_out_step(&steps[1]);
	output = workspace_view(MUNTIN_F32, width.tile, queries.tile, heads.tile);
	sum = take_per_query();
	if (!keys.whole) {
		contribution = workspace_view(MUNTIN_F32, width.tile, queries.tile, heads.tile);
		step_sum = take_per_query();
	}
	return max(keys.tile * queries.tile * heads.tile,
		   FEATURE_SHARE * max(depth.tile, width.tile));
}

static void open_streams(bool rolled)
{
	unsigned int flags = rolled ? STREAM_STAGED : 0;

	streams[RESULT] =
		stream_open(RESULT, flags | STREAM_OUT | STREAM_LANES, &width, &queries, &heads);
	streams[QUERIES] = stream_open(QUERIES, flags | STREAM_MATRIX, &depth, &queries, &heads);
	streams[KEYS] = stream_open(KEYS, flags | STREAM_MATRIX, &keys, &depth, &heads);
	streams[VALUES] = stream_open(VALUES, flags | STREAM_MATRIX, &width, &keys, &heads);
	if (!rolled)
		return;
	windows_roll(streams[RESULT], 1, MUNTIN_ROLE_M, &outer);
	windows_roll(streams[QUERIES], 1, MUNTIN_ROLE_M, &outer);
	windows_roll(streams[KEYS], 0, MUNTIN_ROLE_N, &outer);
	windows_roll(streams[VALUES], 1, MUNTIN_ROLE_N, &outer);
}

static void attention_plan(void)
{
	unsigned int dtype = operand_type(QUERIES);
	dim_set windows, others;

	require(muntin_dtype_is_float(dtype) && muntin_matrix_rate(dtype));
	require(operand_type(KEYS) == dtype && operand_type(VALUES) == dtype);
	require(at_most_one(nest.dims_of[MUNTIN_ROLE_K]) &&
		at_most_one(nest.dims_of[MUNTIN_ROLE_V]));
	windows = windows_check();

	axis_of(&queries, nest.dims_of[MUNTIN_ROLE_M]);
	axis_of(&keys, nest.dims_of[MUNTIN_ROLE_N]);
	axis_of(&depth, nest.dims_of[MUNTIN_ROLE_K]);
	axis_of(&width, nest.dims_of[MUNTIN_ROLE_V]);
	others = axis_take(&heads, nest.dims_of[MUNTIN_ROLE_PARALLEL] & ~windows, RESULT);
	axis_of(&outer, others | (nest.dims_of[MUNTIN_ROLE_PARALLEL] & windows));

	open_streams(windows);
	program_open(score_axes, MUNTIN_F32, MUNTIN_F32);
	workspace_fit(lay_out, keys.span > MUNTIN_MATRIX_MAX ? LONG_SCORES_GOAL : SCORES_GOAL);
	lowest = constant_float(MUNTIN_F32, -FLT_MAX);
	least_sum = constant_float(MUNTIN_F32, SOFTMAX_LEAST_SUM);
	one = constant_integer(dtype, dtype == MUNTIN_F16 ? F16_ONE : BF16_ONE);
	one.stride[0] = sizeof(uint16_t);
}

static void form_scores(struct step *step)
{
	do {
		struct product product = { queries.length, keys.length, depth.length, heads.length,
					   depth.start };
		const struct view *left = stream_load(streams[QUERIES]);

		matrix_multiply(&step->scores, left, stream_load(streams[KEYS]), &product);
	} while (axis_next(&depth));
	program_run(&step->scores, &step->scores);
}

static void shape_scores(void)
{
	vector_shape(keys.length, queries.length, heads.length);
}

/* A peak of -inf is raised to a finite one, so that the weights are zeros and not NaN. */
static void find_peak(struct step *step, const struct step *before)
{
	const struct view *peak = &step->peak.own;

	shape_scores();
	vector_unary(MUNTIN_OP_ROW_MAX, MUNTIN_F32, &step->peak.spread, &step->scores);
	if (keys.whole && !(nest.cmd.flags & MUNTIN_NEST_EMPTY_ROWS))
		return;
	vector_shape(queries.length, heads.length, 1);
	vector_binary(MUNTIN_OP_MAX, MUNTIN_F32, peak, peak,
		      step->first ? &lowest : &before->peak.own);
	if (step->first)
		return;
	vector_binary(MUNTIN_OP_SUB, MUNTIN_F32, &step->decay.own, &before->peak.own, peak);
	vector_unary(MUNTIN_OP_EXP, MUNTIN_F32, &step->decay.own, &step->decay.own);
}

static void find_weights(struct step *step)
{
	shape_scores();
	vector_binary(MUNTIN_OP_SUB, MUNTIN_F32, &step->scores, &step->scores, &step->peak.spread);
	/* Full rows follow each other, and as one row they leave no lane idle. */
	if (keys.length == keys.tile)
		vector_shape(keys.length * queries.length, 1, heads.length);
	vector_unary(MUNTIN_OP_EXP, MUNTIN_F32, &step->weights, &step->scores);
}

static void first_half(struct step *step, const struct step *before)
{
	step->first = !keys.start;
	step->last = axis_at_last_tile(&keys);
	step->product =
		(struct product){ queries.length, width.length, keys.length, heads.length, false };
	form_scores(step);
	find_peak(step, before);
	find_weights(step);
	step->values = *stream_load(streams[VALUES]);
	if (step->last)
		stream_locate(streams[RESULT], &step->box);
}

static const struct view *sums_of(const struct step *step)
{
	return step->first ? &sum.spread : &step_sum.spread;
}

static void sum_on_vector_engine(const struct step *step)
{
	vector_shape(step->product.k, step->product.m, step->product.count);
	vector_unary(MUNTIN_OP_ROW_SUM, MUNTIN_F32, sums_of(step), &step->weights);
}

/* Multiplies the weights by ones. */
static void sum_on_matrix_engine(const struct step *step)
{
	struct product product = step->product;

	product.n = 1;
	if (product.m == queries.tile && product.m * product.count <= MUNTIN_MATRIX_MAX) {
		product.m *= product.count;
		product.count = 1;
	}
	matrix_multiply(sums_of(step), &step->weights, &one, &product);
}

static void second_half(const struct step *step)
{
	const struct product *product = &step->product;

	matrix_multiply(step->first ? &output : &contribution, &step->weights, &step->values,
			product);

	vector_shape(product->m, product->count, 1);
	if (!step->first)
		vector_ternary(MUNTIN_OP_FMA, MUNTIN_F32, &sum.own, &sum.own, &step->decay.own,
			       &step_sum.own);
	if (step->last && (nest.cmd.flags & MUNTIN_NEST_EMPTY_ROWS))
		vector_binary(MUNTIN_OP_MAX, MUNTIN_F32, &sum.own, &sum.own, &least_sum);
	if (step->last)
		vector_unary(MUNTIN_OP_RECIP, MUNTIN_F32, &sum.own, &sum.own);

	vector_shape(product->n, product->m, product->count);
	if (!step->first)
		vector_ternary(MUNTIN_OP_FMA, MUNTIN_F32, &output, &output, &step->decay.spread,
			       &contribution);
	if (!step->last)
		return;
	vector_binary(MUNTIN_OP_MUL, MUNTIN_F32, stream_reserve(streams[RESULT], &step->box),
		      &output, &sum.spread);
	stream_store(streams[RESULT]);
}

/* Heads go outermost, because what varies with them alone, such as a bias, is the larger. */
static bool next_step(void)
{
	return axis_next(&keys) || axis_next(&queries) || axis_next(&width) || axis_next(&outer) ||
	       axis_next(&heads);
}

/* In 16 bits the matrix engine has the time to sum the weights, until the last step. */
static void attention_run(void)
{
	bool narrow = operand_type(VALUES) != MUNTIN_F32;
	unsigned int turn = 0;

	first_half(&steps[0], &steps[1]);
	for (; next_step(); turn = !turn) {
		if (!narrow)
			sum_on_vector_engine(&steps[turn]);
		first_half(&steps[!turn], &steps[turn]);
		if (narrow)
			sum_on_matrix_engine(&steps[turn]);
		second_half(&steps[turn]);
	}
	sum_on_vector_engine(&steps[turn]);
	second_half(&steps[turn]);
}

const struct kernel kernel_attention = {
	.size = sizeof(struct muntin_cmd_attention),
	.min_operands = VALUES + 1,
	.max_operands = MUNTIN_MAX_OPERANDS,
	.first_source = VALUES + 1,
	.flags = MUNTIN_NEST_EMPTY_ROWS,
	.roles = {
		[RESULT] = ROLE(PARALLEL) | ROLE(M) | ROLE(V),
		[QUERIES] = ROLE(PARALLEL) | ROLE(M) | ROLE(K),
		[KEYS] = ROLE(PARALLEL) | ROLE(N) | ROLE(K),
		[VALUES] = ROLE(PARALLEL) | ROLE(N) | ROLE(V),
		[OPERANDS_FROM(VALUES + 1)] = ROLE(PARALLEL) | ROLE(M) | ROLE(N),
	},
	.plan = attention_plan,
	.run = attention_run,
};
