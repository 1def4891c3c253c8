// SPDX-License-Identifier: MIT
/*
 * Leaves out the keys that a mask hides from a whole block of queries. A long attention becomes
 * one node for each block, with the keys from the first to the last that the block may see. So
 * a causal mask saves nearly half of the work, and a sliding window most of it.
 *
 * Some scores are hidden if the range of the program's result there is minus infinity alone.
 * To find the range of what a view holds, the view is carried back through the maps and gathers
 * that wrote it, as far as positions, immediates and integer weights. What comes from an input
 * is unknown, so a causal mask still counts when it is joined with a padding mask.
 */
#include <math.h>

#include "passes.h"
#include "range.h"

/* A block has this many queries or more, since each block reads its keys from the start. */
#define LEAST_QUERIES 128
#define MOST_BLOCKS 16

/* Keys are left out in whole parts, of which there are at most so many. */
#define MOST_PARTS 64

/* A further node costs about as much as this many scores. */
#define SCORES_A_NODE (200 << 10)

/* The writers that one question may visit. It also ends a circle of them. */
#define MOST_VISITS 64

static struct range operand_range(const struct ir_node *node, int operand, int *visits);

/* An operand as the only one of a nest, with the dimensions that it moves along. */
static struct ir_node view_of(const struct ir_node *node, int operand)
{
	struct ir_node view = { .kind = MUNTIN_CMD_MAP,
				.nr_operands = 1,
				.operands = { node->operands[operand] } };

	for (const struct ir_dim *dim = node->dims; dim < node->dims + node->nr_dims; dim++) {
		if (dim->size > 1 && dim->stride[operand])
			view.dims[view.nr_dims++] =
				(struct ir_dim){ .size = dim->size,
						 .role = MUNTIN_ROLE_PARALLEL,
						 .stride = { dim->stride[operand] } };
	}
	return view;
}

/* Adds the elements of a weight's view from dimension d on. Gives up at a second value. */
static struct range scan(const struct ir_node *view, int d, int64_t offset, struct range r)
{
	if (d == view->nr_dims) {
		r = range_hull(r, range_of_element(view->operands[0].buffer, offset));
		return range_is_point(r) ? r : RANGE_UNKNOWN;
	}
	for (int64_t i = 0; i < view->dims[d].size && r.state != UNKNOWN; i++)
		r = scan(view, d + 1, offset + i * view->dims[d].stride[0], r);
	return r;
}

static bool is_minus_infinity(struct range r)
{
	return range_is_point(r) && r.low == -INFINITY;
}

/* Fills in the range of each of a program's sources. Adding minus infinity hides even a NaN. */
static void program_ranges(const struct ir_node *node, struct range *of, int *visits)
{
	of[MUNTIN_SRC_VALUE] = RANGE_UNKNOWN;
	for (int i = ir_first_program_operand(node); i < node->nr_operands; i++)
		of[i] = operand_range(node, i, visits);
	for (int n = 0; n < node->nr_insns; n++) {
		const struct muntin_insn *insn = &node->insns[n];
		struct range in[3], out;

		range_of_sources(insn, of, in);
		out = range_of_result(insn, in);
		for (int s = 0; s < 3; s++) {
			bool is_term = insn->op == (s < 2 ? MUNTIN_OP_ADD : MUNTIN_OP_FMA);

			if (is_term && is_minus_infinity(in[s]))
				out = in[s];
		}
		of[MUNTIN_SRC_RESULT + n] = range_as(out, insn->dtype);
	}
}

/* The part of a map that writes a view, or else all of it. */
static struct ir_node part_of_map(const struct ir_node *map, struct ir_node view)
{
	struct ir_node part = *map;
	struct ir_path path;

	if (!ir_locate(&view, 0, map, 0, &path))
		return part;
	part.nr_dims = view.nr_dims;
	for (int d = 0; d < view.nr_dims; d++)
		part.dims[d] = view.dims[d];
	for (int i = 0; i < map->nr_operands; i++)
		ir_carry(&part, i, map, i, &path);
	return part;
}

/* A box of a gather that writes a view, with the source cut down to what its indices may be. */
static struct ir_node part_of_gather(const struct ir_node *gather, struct ir_node view, int *visits)
{
	struct ir_node part = *gather;
	struct ir_path path;
	int index = 2;

	if (!ir_locate(&view, 0, gather, 0, &path))
		return part;
	for (int d = 0; d < part.nr_dims; d++) {
		struct ir_span span = ir_path_span(&view, &path, d);

		if (part.dims[d].stride[0])
			ir_narrow(&part, d, span.first, span.last - span.first + 1);
	}
	for (int d = 0; d < part.nr_dims; d++) {
		struct range r;

		if (part.dims[d].role != MUNTIN_ROLE_INDEXED)
			continue;
		r = operand_range(&part, index++, visits);
		if (r.state == KNOWN && r.low >= 0 && r.high < (double)part.dims[d].size)
			ir_narrow(&part, d, (int64_t)r.low, (int64_t)(r.high - r.low) + 1);
	}
	return part;
}

static struct range written_range(const struct ir_node *writer, const struct ir_node *view,
				  int *visits)
{
	struct range of[RANGE_SOURCES] = { 0 };
	struct ir_node part;

	if (++*visits > MOST_VISITS || writer->operands[0].dtype != view->operands[0].dtype)
		return RANGE_UNKNOWN;
	if (writer->kind == MUNTIN_CMD_GATHER) {
		part = part_of_gather(writer, *view, visits);
		return operand_range(&part, 1, visits);
	}
	if (writer->kind != MUNTIN_CMD_MAP)
		return RANGE_UNKNOWN;
	part = part_of_map(writer, *view);
	program_ranges(&part, of, visits);
	return range_as(of[ir_result_source(&part)], writer->operands[0].dtype);
}

static struct range operand_range(const struct ir_node *node, int operand, int *visits)
{
	const struct ir_buffer *buffer = node->operands[operand].buffer;
	struct ir_node view = view_of(node, operand);
	struct range r = { .state = UNSEEN };

	if (!buffer)
		return range_of_positions(node, operand);
	if (buffer->dtype != node->operands[operand].dtype)
		return RANGE_UNKNOWN;
	if (buffer->storage == IR_WEIGHT && buffer->data && !muntin_dtype_is_float(buffer->dtype))
		return range_as(scan(&view, 0, view.operands[0].offset, r), buffer->dtype);
	if (buffer->storage != IR_TEMPORARY)
		return RANGE_UNKNOWN;
	ir_for_each_write(use, buffer) {
		if (r.state != UNKNOWN && ir_may_overlap(&view, 0, use->node, use->operand))
			r = range_hull(r, written_range(use->node, &view, visits));
	}
	return r.state == KNOWN ? r : RANGE_UNKNOWN;
}

/* Whether all of a block's queries are blind to its keys from `start` up to `end`. */
static bool are_hidden(const struct ir_node *block, int keys, int64_t start, int64_t end)
{
	struct range of[RANGE_SOURCES] = { 0 };
	struct ir_node part = *block;
	int visits = 0;

	ir_narrow(&part, keys, start, end - start);
	program_ranges(&part, of, &visits);
	return is_minus_infinity(of[ir_result_source(&part)]);
}

/* One part stays even if it is hidden, so that such a block gives what it gave before. */
static void drop_hidden_keys(struct ir_node *block)
{
	int keys = ir_role_last(block, MUNTIN_ROLE_N);
	int64_t start = 0, end = block->dims[keys].size;
	int64_t grain = round_up(div_up(end, MOST_PARTS), MUNTIN_LANES);

	while (end > grain && are_hidden(block, keys, (end - 1) / grain * grain, end))
		end = (end - 1) / grain * grain;
	while (end - start > grain && are_hidden(block, keys, start, start + grain))
		start += grain;
	ir_narrow(block, keys, start, end - start);
}

static struct ir_node block_of(const struct ir_node *node, int64_t start, int64_t size)
{
	int queries = ir_role_last(node, MUNTIN_ROLE_M);
	struct ir_node block = *node;

	ir_narrow(&block, queries, start, min64(size, node->dims[queries].size - start));
	drop_hidden_keys(&block);
	return block;
}

/* The number of queries in a block that leaves the least to do, or zero if none saves anything. */
static int64_t choose_block_size(const struct ir_node *node, int64_t nr_queries)
{
	int64_t size = round_up(div_up(nr_queries, MOST_BLOCKS), LEAST_QUERIES), best = 0;
	double least = ir_score_count(node);

	for (; size < 2 * nr_queries; size *= 2) {
		double scores = -SCORES_A_NODE;

		for (int64_t start = 0; start < nr_queries; start += size) {
			struct ir_node block = block_of(node, start, size);

			scores += ir_score_count(&block) + SCORES_A_NODE;
		}
		if (scores < least - SCORES_A_NODE) {
			least = scores;
			best = size;
		}
	}
	return best;
}

static void split_into_blocks(struct ir_graph *graph, struct ir_node *node)
{
	int64_t nr_queries = node->dims[ir_role_last(node, MUNTIN_ROLE_M)].size;
	int64_t size = choose_block_size(node, nr_queries);

	if (!size)
		return;
	for (int64_t start = 0; start < nr_queries; start += size) {
		struct ir_node block = block_of(node, start, size);

		ir_insert_before(graph, node, &block);
	}
	ir_remove(graph, node);
}

void pass_masks(struct ir_graph *graph)
{
	ir_for_each_node(node, graph) {
		if (node->kind == MUNTIN_CMD_ATTENTION && node->nr_insns && !ir_is_steered(node) &&
		    !ir_has_windows(node) && ir_role_dims(node, MUNTIN_ROLE_M) &&
		    ir_role_dims(node, MUNTIN_ROLE_N) && ir_score_count(node) > 2 * SCORES_A_NODE)
			split_into_blocks(graph, node);
	}
}
