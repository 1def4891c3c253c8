// SPDX-License-Identifier: MIT
/* Decides whether a run of nodes is a chain, and which blocks of scratchpad it needs. */
#include "chain.h"

/* A map has no rows of its own, so its outer dimensions are made as many as the chain has. */
static bool find_rows(struct ir_node *map, int64_t rows)
{
	for (int d = 0; d < map->nr_dims; d++) {
		struct ir_dim *dim = &map->dims[d];

		if (rows > 1 && dim->size > rows &&
		    (dim->size % rows || !ir_split_dim(map, d, dim->size / rows)))
			return false;
		if (rows == 1)
			dim->role = MUNTIN_ROLE_K;
		else if (rows % dim->size)
			return false;
		else
			rows /= dim->size;
	}
	return rows == 1;
}

static int64_t own_rows(const struct ir_node *node)
{
	if (node->kind == MUNTIN_CMD_MATMUL)
		return ir_role_size(node, MUNTIN_ROLE_M);
	return node->kind == MUNTIN_CMD_NORM ? ir_role_size(node, MUNTIN_ROLE_PARALLEL) : 0;
}

static bool is_written(const struct chain *chain, const struct ir_buffer *buffer)
{
	for (int b = 0; b < chain->nr_blocks; b++) {
		if (!chain->blocks[b].loaded && chain->blocks[b].panel.operand.buffer == buffer)
			return true;
	}
	return false;
}

/* The cores are at different rows at one time, so nothing that the chain touches may change. */
static bool is_touched(const struct chain *chain, const struct ir_buffer *buffer)
{
	for (int m = 0; m <= chain->nr_members; m++) {
		const struct ir_node *node = chain->members[m].node;

		for (int i = m == chain->nr_members; i < node->nr_operands; i++) {
			if (node->operands[i].buffer == buffer)
				return true;
		}
	}
	return false;
}

static bool bind(struct chain *chain, int operand, const struct panel *panel)
{
	struct member *member = &chain->members[chain->nr_members];
	bool factor = member->node->kind == MUNTIN_CMD_MATMUL && operand == 1;

	/* Only the matrix engine takes a transposed operand at full speed. */
	if ((panel->transposed && !factor) ||
	    (factor && ((chain->rows > 1 && !panel->rows.nr_dims) ||
			(member->depth > 1 && !panel->columns.nr_dims))))
		return false;

	for (int b = 0; operand && b < chain->nr_blocks; b++) {
		int64_t column = panel_find(&chain->blocks[b].panel, panel);

		if (column >= 0) {
			member->block[operand] = b;
			member->first_column[operand] = column;
			chain->blocks[b].last = chain->nr_members;
			return true;
		}
	}
	if (chain->nr_blocks == MAX_BLOCKS || is_written(chain, panel->operand.buffer))
		return false;
	member->block[operand] = chain->nr_blocks;
	member->first_column[operand] = 0;
	chain->blocks[chain->nr_blocks++] = (struct block){
		.panel = *panel,
		.first = chain->nr_members,
		.last = chain->nr_members,
		.loaded = operand != 0,
		.shared = operand != 0 && !panel->rows.nr_dims,
	};
	return true;
}

static bool bind_weights(struct chain *chain, struct member *member)
{
	struct panel *weights = &member->weights;

	member->block[2] = -1;
	return panel_init(weights, member->node, 2, MUNTIN_ROLE_N, MUNTIN_ROLE_K) &&
	       side_size(&weights->rows) == member->columns &&
	       side_size(&weights->columns) == member->depth &&
	       !is_written(chain, weights->operand.buffer);
}

static bool add_member(struct chain *chain, struct ir_node *node)
{
	struct member *member = &chain->members[chain->nr_members];
	bool matmul = node->kind == MUNTIN_CMD_MATMUL;
	struct ir_node nest = *node;

	if (node->kind == MUNTIN_CMD_MAP ? !find_rows(&nest, chain->rows) :
					   own_rows(node) != chain->rows)
		return false;
	/* A matmul's last operand may be needed for its partial sums. */
	if (matmul &&
	    (ir_role_dims(node, MUNTIN_ROLE_PARALLEL) || node->nr_operands == MUNTIN_MAX_OPERANDS))
		return false;

	member->node = node;
	member->columns = ir_role_size(&nest, matmul ? MUNTIN_ROLE_N : MUNTIN_ROLE_K);
	member->depth = matmul ? ir_role_size(node, MUNTIN_ROLE_K) : 0;
	if (is_touched(chain, node->operands[0].buffer) || (matmul && !bind_weights(chain, member)))
		return false;

	/* The inputs first, so that their loads come in the order that the kernel needs them. */
	for (int n = 1; n <= node->nr_operands; n++) {
		int i = n % node->nr_operands;
		struct panel panel;

		if (matmul && i == 2)
			continue;
		if (!panel_init(&panel, &nest, i, matmul ? MUNTIN_ROLE_M : MUNTIN_ROLE_PARALLEL,
				matmul && i != 1 ? MUNTIN_ROLE_N : MUNTIN_ROLE_K) ||
		    !bind(chain, i, &panel))
			return false;
	}
	chain->nr_members++;
	return true;
}

static bool is_member(const struct chain *chain, const struct ir_node *node)
{
	for (int m = 0; m < chain->nr_members; m++) {
		if (chain->members[m].node == node)
			return true;
	}
	return false;
}

static bool is_needed_outside(const struct chain *chain, const struct ir_buffer *buffer)
{
	ir_for_each_use(use, buffer) {
		if (!is_member(chain, use->node))
			return true;
	}
	return buffer->storage != IR_TEMPORARY;
}

bool chain_build(struct chain *chain, struct ir_node **nodes, int nr_nodes)
{
	chain->nr_members = 0;
	chain->nr_blocks = 0;
	chain->rows = 0;
	for (int n = 0; n < nr_nodes && !chain->rows; n++)
		chain->rows = own_rows(nodes[n]);
	if (!chain->rows || chain->rows > IR_MAX_ELEMENTS || nr_nodes > MAX_MEMBERS)
		return false;

	for (int n = 0; n < nr_nodes; n++) {
		if (!add_member(chain, nodes[n]))
			return false;
	}
	for (struct block *block = chain->blocks; block < chain->blocks + chain->nr_blocks; block++)
		block->stored = !block->loaded &&
				is_needed_outside(chain, block->panel.operand.buffer);
	return true;
}
