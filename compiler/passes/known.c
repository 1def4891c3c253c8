// SPDX-License-Identifier: MIT
/*
 * Puts numbers that are known when compiling into the programs that read them, and drops the
 * selections that they decide, such as by a mask that is true everywhere.
 *
 * Each buffer has a range that holds all its values, which is carried forward through the
 * programs. Ranges start from immediates, positions, integer weights and weights of one
 * element. No tensor is computed here, and a model's cycles never depend on its float tensors.
 */
#include "passes.h"
#include "range.h"

/* Larger integer weights are tables, and not worth a look. */
#define MAX_SCANNED (1 << 20)

/* Stops early at levels of quantised weights, which are no mask and no index. */
static struct range scan(const struct ir_buffer *weight)
{
	bool levels = weight->dtype == MUNTIN_S8 || weight->dtype == MUNTIN_U8;
	struct range r = { .state = UNSEEN };

	if (weight->count > (muntin_dtype_is_float(weight->dtype) ? 1 : MAX_SCANNED))
		return RANGE_UNKNOWN;
	for (int64_t i = 0; i < weight->count; i++) {
		r = range_hull(r, range_of_element(weight, i));
		if (levels && !range_is_point(r))
			return RANGE_UNKNOWN;
	}
	return range_as(r, weight->dtype);
}

static struct range operand_range(struct range *ranges, const struct ir_node *node, int i)
{
	const struct ir_buffer *buffer = node->operands[i].buffer;

	if (!buffer)
		return range_of_positions(node, i);
	if (buffer->dtype != node->operands[i].dtype)
		return RANGE_UNKNOWN;
	if (buffer->storage == IR_WEIGHT && ranges[buffer->id].state == UNSEEN)
		ranges[buffer->id] = scan(buffer);
	/* With one writer it holds the same wherever it is read, even in a loop. */
	if (buffer->storage != IR_WEIGHT && !ir_sole_writer(buffer))
		return RANGE_UNKNOWN;
	return ranges[buffer->id].state == KNOWN ? ranges[buffer->id] : RANGE_UNKNOWN;
}

/* Rewrites one instruction, given its sources in its compute type, and returns its range. */
static struct range simplify(struct muntin_insn *insn, struct range *in)
{
	struct range out = range_of_result(insn, in);
	int count;

	if (insn->op == MUNTIN_OP_SELECT && range_is_point(in[0])) {
		int chosen = in[0].low ? 1 : 2;

		insn->op = MUNTIN_OP_COPY;
		insn->src[0] = insn->src[chosen];
		insn->src[1] = insn->src[2] = 0;
		in[0] = in[chosen];
	}
	count = (int)muntin_op_sources(insn->op);
	if (range_is_point(out)) {
		enum muntin_dtype dtype = insn->dtype;

		*insn = ir_insn(MUNTIN_OP_COPY, insn->compute, MUNTIN_SRC_IMMEDIATE, 0, 0, out.low);
		insn->dtype = dtype;
	}
	for (int s = count - 1; s >= 0 && !ir_has_source(insn, MUNTIN_SRC_IMMEDIATE); s--) {
		if (!range_is_point(in[s]))
			continue;
		insn->src[s] = MUNTIN_SRC_IMMEDIATE;
		insn->immediate = ir_insn(insn->op, insn->compute, 0, 0, 0, in[s].low).immediate;
	}
	return range_as(out, insn->dtype);
}

/* Returns the range of the program's result. */
static struct range simplify_program(struct range *ranges, struct ir_node *node)
{
	struct range of[RANGE_SOURCES] = { 0 };

	for (int i = ir_first_program_operand(node); i < node->nr_operands; i++)
		of[i] = operand_range(ranges, node, i);
	for (int n = 0; n < node->nr_insns; n++) {
		struct muntin_insn *insn = &node->insns[n];
		struct range in[3];

		range_of_sources(insn, of, in);
		of[MUNTIN_SRC_RESULT + n] = simplify(insn, in);
	}
	return of[ir_result_source(node)];
}

void pass_known(struct ir_graph *graph)
{
	struct range *ranges = ir_alloc(graph, graph->nr_buffers, sizeof(*ranges));

	ir_for_each_node(node, graph) {
		const struct ir_operand *result = &node->operands[0];
		struct range r = ir_has_program(node) ? simplify_program(ranges, node) :
							RANGE_UNKNOWN;

		if (node->kind == MUNTIN_CMD_GATHER)
			r = operand_range(ranges, node, 1);
		else if (node->kind != MUNTIN_CMD_MAP)
			r = RANGE_UNKNOWN;
		if (result->dtype == result->buffer->dtype)
			ranges[result->buffer->id] = range_as(r, result->dtype);
	}
}
