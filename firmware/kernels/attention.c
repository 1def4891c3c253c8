/* SPDX-License-Identifier: MIT */
/*
 * Attention, with the scores never leaving the workspace.
 *
 * A step takes some queries and some keys of several heads. Its first half forms the
 * scores and their exponentials, and its second weighs the values by them. The second
 * half is issued one step late, so each engine works while the other does. Keys that
 * need several steps get an online softmax: the sums so far are rescaled whenever the
 * maximum grows. Shifted windows are nothing but the addresses of the tiles.
 *
 * The vector engine is the busier one. So a bias on chip is no pass of the program: DMA copies it
 * to where the scores will be, and the product adds to it.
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
/* An online softmax and staging each make a step dearer, and rereading keys dearer still. */
#define LONG_SCORES_GOAL (32U << 10)
#define REREADING_SCORES_GOAL (64U << 10)
/* A tile of K or V has at most one feature for this many scores. */
#define FEATURE_SHARE 16
/* Queries and results that last for more steps than this are not worth a second slot. */
#define LASTING_STEPS 8
/* Each head is a matrix operation, and a step's must not fill the queue. */
#define MAX_HEADS (MUNTIN_QUEUE_DEPTH / 2)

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

struct attention {
	struct nest *nest;
	struct axis queries, keys, depth, width, heads, outer;
	struct stream *streams[VALUES + 1];
	struct stream *bias; /* that the scores start from, or NULL */
	struct roll rolls[2][MUNTIN_WINDOW_AXES]; /* for the queries, and for the keys */
	struct step steps[2];

	/* The weighted values and the weights, summed over the keys so far; and one step's weights. */
	struct view output; /* F32, over (width, queries, heads) */
	struct per_query sum, step_sum;
	struct view lowest, least_sum, ones;
};

static struct per_query take_per_query(struct attention *att)
{
	struct view own =
		workspace_view(att->nest, MUNTIN_F32, att->queries.tile, att->heads.tile, 1);

	return (struct per_query){
		own, { own.address, { 0, own.stride[0], own.stride[1] }, own.dtype }
	};
}

static void lay_out_step(struct attention *att, struct step *step)
{
	struct nest *nest = att->nest;
	unsigned int dtype = operand_type(nest, VALUES);

	step->weights = step->scores = workspace_view(nest, MUNTIN_F32, att->keys.tile,
						      att->queries.tile, att->heads.tile);
	if (dtype != MUNTIN_F32)
		step->weights = workspace_view(nest, dtype, att->keys.tile, att->queries.tile,
					       att->heads.tile);
	step->peak = take_per_query(att);

	if (!att->keys.whole)
		step->decay = take_per_query(att);
}

/* Whether the keys come from afar again for each tile of queries. */
static bool rereads_keys(const struct attention *att)
{
	return att->streams[KEYS]->staged && att->keys.span > MUNTIN_MATRIX_MAX;
}

/* A step has as many keys as it can, unless it rereads them: then it is about square. */
static uint32_t least_queries(const struct attention *att, uint32_t scores)
{
	uint32_t count = MUNTIN_LANES;

	while (rereads_keys(att) && count * count < scores)
		count += MUNTIN_LANES;
	return min(count, att->queries.span);
}

static uint32_t lay_out(struct attention *att, uint32_t scores)
{
	struct nest *nest = att->nest;
	uint32_t features = min(scores / FEATURE_SHARE, MUNTIN_MATRIX_MAX), nr_slots;

	axis_split(&att->keys, min(scores / least_queries(att, scores), MUNTIN_MATRIX_MAX),
		   MUNTIN_LANES);
	axis_split(&att->queries, min(scores / max(att->keys.tile, 8), MUNTIN_MATRIX_MAX), 1);
	axis_split(&att->heads,
		   min(scores / max(att->keys.tile * att->queries.tile, 512), MAX_HEADS), 1);
	axis_split(&att->depth, features, MUNTIN_LANES);
	axis_split(&att->width, features, MUNTIN_LANES);

	nr_slots = att->keys.span > LASTING_STEPS * att->keys.tile && att->depth.whole ? 1 : 2;
	stream_lay_out(att->streams[RESULT], nr_slots);
	stream_lay_out(att->streams[QUERIES], nr_slots);
	stream_lay_out(att->streams[KEYS], 2);
	stream_lay_out(att->streams[VALUES], 3);
	program_lay_out(nest, 2);
	lay_out_step(att, &att->steps[0]);
	if (att->keys.whole && att->queries.whole && att->width.whole && att->heads.whole &&
	    att->outer.whole)
		att->steps[1] = att->steps[0];
	else
		lay_out_step(att, &att->steps[1]);
	att->output = workspace_view(nest, MUNTIN_F32, att->width.tile, att->queries.tile,
				     att->heads.tile);
	att->sum = take_per_query(att);
	if (!att->keys.whole)
		att->step_sum = take_per_query(att);
	return max(att->keys.tile * att->queries.tile * att->heads.tile,
		   FEATURE_SHARE * max(att->depth.tile, att->width.tile));
}

static void open_streams(struct attention *att, bool rolled)
{
	struct nest *nest = att->nest;
	unsigned int flags = rolled ? STREAM_STAGED : 0;

	att->streams[RESULT] = stream_open(nest, RESULT, flags | STREAM_OUT | STREAM_LANES,
					   &att->width, &att->queries, &att->heads);
	att->streams[QUERIES] = stream_open(nest, QUERIES, flags | STREAM_MATRIX, &att->depth,
					    &att->queries, &att->heads);
	att->streams[KEYS] = stream_open(nest, KEYS, flags | STREAM_MATRIX, &att->keys, &att->depth,
					 &att->heads);
	att->streams[VALUES] = stream_open(nest, VALUES, flags | STREAM_MATRIX, &att->width,
					   &att->keys, &att->heads);
	if (!rolled)
		return;
	windows_roll(att->streams[RESULT], att->rolls[0], 1, MUNTIN_ROLE_M, &att->outer);
	windows_roll(att->streams[QUERIES], att->rolls[0], 1, MUNTIN_ROLE_M, &att->outer);
	windows_roll(att->streams[KEYS], att->rolls[1], 0, MUNTIN_ROLE_N, &att->outer);
	windows_roll(att->streams[VALUES], att->rolls[1], 1, MUNTIN_ROLE_N, &att->outer);
}

/* Takes a first instruction that adds an operand out of the program, if DMA can copy that. */
static struct stream *take_bias(struct attention *att)
{
	struct nest *nest = att->nest;
	struct stream *bias;
	unsigned int operand;

	program_check(nest);
	operand = program_addend(nest, MUNTIN_F32);
	if (!operand || operand_type(nest, operand) != MUNTIN_F32 ||
	    att->keys.strides[operand] != 1)
		return NULL;
	bias = stream_open(nest, operand, STREAM_LANES, &att->keys, &att->queries, &att->heads);
	if (!bias->direct)
		return NULL;
	program_drop_first(nest);
	return bias;
}

static uint32_t scores_goal(const struct attention *att)
{
	if (rereads_keys(att) && att->queries.span > MUNTIN_MATRIX_MAX / 2)
		return REREADING_SCORES_GOAL;
	return att->keys.span > MUNTIN_MATRIX_MAX || att->nest->staging ? LONG_SCORES_GOAL :
									  SCORES_GOAL;
}

static void attention_plan(struct attention *att)
{
	struct nest *nest = att->nest;
	unsigned int dtype = operand_type(nest, QUERIES);
	dim_set windows, others;

	require(muntin_dtype_is_float(dtype) && muntin_matrix_rate(dtype));
	require(operand_type(nest, KEYS) == dtype && operand_type(nest, VALUES) == dtype);
	require(at_most_one(nest->dims_of[MUNTIN_ROLE_K]) &&
		at_most_one(nest->dims_of[MUNTIN_ROLE_V]));
	windows = windows_check(nest);

	axis_of(&att->queries, nest, nest->dims_of[MUNTIN_ROLE_M]);
	axis_of(&att->keys, nest, nest->dims_of[MUNTIN_ROLE_N]);
	axis_of(&att->depth, nest, nest->dims_of[MUNTIN_ROLE_K]);
	axis_of(&att->width, nest, nest->dims_of[MUNTIN_ROLE_V]);
	others = axis_take(&att->heads, nest, nest->dims_of[MUNTIN_ROLE_PARALLEL] & ~windows,
			   RESULT);
	axis_of(&att->outer, nest, others | (nest->dims_of[MUNTIN_ROLE_PARALLEL] & windows));

	open_streams(att, windows);
	att->bias = take_bias(att);
	program_open(nest, AXES(&att->keys, &att->queries, &att->heads), MUNTIN_F32, MUNTIN_F32);
	workspace_fit(nest, lay_out, att, scores_goal(att));
	att->lowest = constant_float(MUNTIN_F32, -FLT_MAX);
	att->least_sum = constant_float(MUNTIN_F32, SOFTMAX_LEAST_SUM);
	att->ones = matrix_ones(dtype);
}

static void form_scores(struct attention *att, struct step *step)
{
	if (att->bias)
		stream_copy(att->bias, &step->scores, AXES(&att->keys, &att->queries, &att->heads));
	do {
		struct product product = { .m = att->queries.length,
					   .n = att->keys.length,
					   .k = att->depth.length,
					   .count = att->heads.length,
					   .accumulate = att->bias || att->depth.start };
		const struct view *left = stream_load(att->streams[QUERIES]);

		matrix_multiply(&step->scores, left, stream_load(att->streams[KEYS]), &product);
	} while (axis_next(&att->depth));
	program_run(att->nest, &step->scores, &step->scores);
}

static void shape_scores(struct attention *att)
{
	vector_shape(att->keys.length, att->queries.length, att->heads.length);
}

/* A peak of -inf is raised to a finite one, so that the weights are zeros and not NaN. */
static void find_peak(struct attention *att, struct step *step, const struct step *before)
{
	const struct view *peak = &step->peak.own;

	shape_scores(att);
	vector_unary(MUNTIN_OP_ROW_MAX, MUNTIN_F32, &step->peak.spread, &step->scores);
	if (att->keys.whole && !(att->nest->cmd.flags & MUNTIN_NEST_EMPTY_ROWS))
		return;
	vector_shape(att->queries.length, att->heads.length, 1);
	vector_binary(MUNTIN_OP_MAX, MUNTIN_F32, peak, peak,
		      step->first ? &att->lowest : &before->peak.own);
	if (step->first)
		return;
	vector_binary(MUNTIN_OP_SUB, MUNTIN_F32, &step->decay.own, &before->peak.own, peak);
	vector_unary(MUNTIN_OP_EXP, MUNTIN_F32, &step->decay.own, &step->decay.own);
}

static void find_weights(struct attention *att, struct step *step)
{
	shape_scores(att);
	vector_binary(MUNTIN_OP_SUB, MUNTIN_F32, &step->scores, &step->scores, &step->peak.spread);
	/* Full rows follow each other, and as one row they leave no lane idle. */
	if (att->keys.length == att->keys.tile)
		vector_shape(att->keys.length * att->queries.length, 1, att->heads.length);
	vector_unary(MUNTIN_OP_EXP, MUNTIN_F32, &step->weights, &step->scores);
}

static void first_half(struct attention *att, struct step *step, const struct step *before)
{
	step->first = !att->keys.start;
	step->last = axis_at_last_tile(&att->keys);
	step->product = (struct product){ att->queries.length, att->width.length, att->keys.length,
					  att->heads.length,   !step->first,	  NULL };
	form_scores(att, step);
	find_peak(att, step, before);
	find_weights(att, step);
	step->values = *stream_load(att->streams[VALUES]);
	if (step->last)
		stream_locate(att->streams[RESULT], &step->box);
}

static const struct view *sums_of(struct attention *att, const struct step *step)
{
	return step->first ? &att->sum.spread : &att->step_sum.spread;
}

static void sum_on_vector_engine(struct attention *att, const struct step *step)
{
	vector_shape(step->product.k, step->product.m, step->product.count);
	vector_unary(MUNTIN_OP_ROW_SUM, MUNTIN_F32, sums_of(att, step), &step->weights);
}

/* Multiplies the weights by ones. */
static void sum_on_matrix_engine(struct attention *att, const struct step *step)
{
	struct product product = step->product;

	product.n = 1;
	product.accumulate = false;
	if (product.m == att->queries.tile && product.m * product.count <= MUNTIN_MATRIX_MAX) {
		product.m *= product.count;
		product.count = 1;
	}
	matrix_multiply(sums_of(att, step), &step->weights, &att->ones, &product);
}

/* This goes ahead of the next step's softmax, so that the matrix engine need not wait for it. */
static void rescale_output(struct attention *att, const struct step *step)
{
	if (step->first)
		return;
	vector_shape(step->product.n, step->product.m, step->product.count);
	vector_binary(MUNTIN_OP_MUL, MUNTIN_F32, &att->output, &att->output, &step->decay.spread);
}

static void second_half(struct attention *att, const struct step *step)
{
	const struct product *product = &step->product;

	matrix_multiply(&att->output, &step->weights, &step->values, product);

	vector_shape(product->m, product->count, 1);
	if (!step->first)
		vector_ternary(MUNTIN_OP_FMA, MUNTIN_F32, &att->sum.own, &att->sum.own,
			       &step->decay.own, &att->step_sum.own);
	if (!step->last)
		return;
	if (att->nest->cmd.flags & MUNTIN_NEST_EMPTY_ROWS)
		vector_binary(MUNTIN_OP_MAX, MUNTIN_F32, &att->sum.own, &att->sum.own,
			      &att->least_sum);
	vector_unary(MUNTIN_OP_RECIP, MUNTIN_F32, &att->sum.own, &att->sum.own);

	vector_shape(product->n, product->m, product->count);
	vector_binary(MUNTIN_OP_MUL, MUNTIN_F32, stream_reserve(att->streams[RESULT], &step->box),
		      &att->output, &att->sum.spread);
	stream_store(att->streams[RESULT]);
}

/* Heads go outermost, because what varies with them alone, such as a bias, is the larger. */
static bool next_step(struct attention *att)
{
	return axis_next(&att->keys) || axis_next(&att->queries) || axis_next(&att->width) ||
	       axis_next(&att->outer) || axis_next(&att->heads);
}

/* In 16 bits the matrix engine has the time to sum the weights, until the last step. */
static void attention_run(struct attention *att)
{
	bool narrow = operand_type(att->nest, VALUES) != MUNTIN_F32;
	unsigned int turn = 0;

	first_half(att, &att->steps[0], &att->steps[1]);
	for (; next_step(att); turn = !turn) {
		if (!narrow)
			sum_on_vector_engine(att, &att->steps[turn]);
		rescale_output(att, &att->steps[turn]);
		first_half(att, &att->steps[!turn], &att->steps[turn]);
		if (narrow)
			sum_on_matrix_engine(att, &att->steps[turn]);
		second_half(att, &att->steps[turn]);
	}
	rescale_output(att, &att->steps[turn]);
	sum_on_vector_engine(att, &att->steps[turn]);
	second_half(att, &att->steps[turn]);
}

static void run_attention(struct nest *nest)
{
	struct attention att;

	att.nest = nest;
	attention_plan(&att);
	nest_begin(nest);
	attention_run(&att);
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
	.run = run_attention,
};
