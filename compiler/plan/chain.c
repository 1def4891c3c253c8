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
	if (node->kind == MUNTIN_CMD_ATTENTION)
		return windows_rows(node);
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
	bool by_window = member->node->kind == MUNTIN_CMD_ATTENTION &&
			 operand >= ir_first_program_operand(member->node);

	/* Only the matrix engine takes a transposed operand at full speed. */
	if ((panel->transposed && !factor) ||
	    (factor && ((chain->rows > 1 && !panel->rows.nr_dims) ||
			(member->depth > 1 && !panel->columns.nr_dims))))
		return false;

	for (int b = 0; operand && b < chain->nr_blocks; b++) {
		int64_t column = panel_find(&chain->blocks[b].panel, panel);

		if (column >= 0 && chain->blocks[b].by_window == by_window) {
			member->block[operand] = b;
			member->first_column[operand] = column;
			chain->blocks[b].last = chain->nr_members;
			return true;
		}
	}
	if (is_written(chain, panel->operand.buffer)) {
		if (!factor)
			return false;
		member->exchanges = true;
	}
	if (chain->nr_blocks == MAX_BLOCKS)
		return false;
	member->block[operand] = chain->nr_blocks;
	member->first_column[operand] = 0;
	chain->blocks[chain->nr_blocks++] = (struct block){
		.panel = *panel,
		.first = chain->nr_members,
		.last = chain->nr_members,
		.loaded = operand != 0,
		.shared = operand != 0 && !panel->rows.nr_dims,
		.by_window = by_window,
	};
	return true;
}

static bool bind_weights(struct chain *chain, struct member *member)
{
	struct panel *weights = &member->weights;

	member->block[2] = -1;
	member->depth = member->columns;
	member->columns = ir_role_size(member->node, MUNTIN_ROLE_N);
	/* The last operand may be needed for partial sums. */
	return !ir_role_dims(member->node, MUNTIN_ROLE_PARALLEL) &&
	       member->node->nr_operands < MUNTIN_MAX_OPERANDS &&
	       panel_init(weights, member->node, 2, MUNTIN_ROLE_N, MUNTIN_ROLE_K) &&
	       side_size(&weights->rows) == member->columns &&
	       side_size(&weights->columns) == member->depth &&
	       !is_written(chain, weights->operand.buffer);
}

static bool read_panel(const struct chain *chain, const struct ir_node *nest, int i,
		       struct panel *panel)
{
	if (nest->kind == MUNTIN_CMD_ATTENTION)
		return windows_panel(chain, nest, i, panel);
	if (nest->kind == MUNTIN_CMD_MATMUL)
		return panel_init(panel, nest, i, MUNTIN_ROLE_M,
				  i == 1 ? MUNTIN_ROLE_K : MUNTIN_ROLE_N);
	return panel_init(panel, nest, i, MUNTIN_ROLE_PARALLEL, MUNTIN_ROLE_K);
}

static bool add_member(struct chain *chain, struct ir_node *node)
{
	struct member *member = &chain->members[chain->nr_members];
	struct ir_node nest = *node;

	if (node->kind == MUNTIN_CMD_MAP ? !find_rows(&nest, chain->rows) :
					   own_rows(node) != chain->rows)
		return false;
	*member = (struct member){ .node = node, .columns = ir_role_size(&nest, MUNTIN_ROLE_K) };
	if (is_touched(chain, node->operands[0].buffer) ||
	    (node->kind == MUNTIN_CMD_MATMUL && !bind_weights(chain, member)) ||
	    (node->kind == MUNTIN_CMD_ATTENTION && !windows_take_order(chain, node)))
		return false;

	/* The inputs first, so that their loads come in the order that the kernel needs them. */
	for (int n = 1; n <= node->nr_operands; n++) {
		int i = n % node->nr_operands;
		struct panel panel;

		if (member->block[i] >= 0 &&
		    !(read_panel(chain, &nest, i, &panel) && bind(chain, i, &panel)))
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

static bool is_needed_in_host(const struct chain *chain, const struct ir_buffer *buffer)
{
	ir_for_each_use(use, buffer) {
		if (!is_member(chain, use->node))
			return true;
	}
	for (int b = 0; b < chain->nr_blocks; b++) {
		if (chain->blocks[b].loaded && chain->blocks[b].panel.operand.buffer == buffer)
			return true;
	}
	return buffer->storage != IR_TEMPORARY;
}

int64_t chain_rows(struct ir_node *const *nodes, int nr_nodes)
{
	int n = 0;

	while (n + 1 < nr_nodes && n + 1 < MAX_MEMBERS && nodes[n]->kind == MUNTIN_CMD_MAP)
		n++;
	return own_rows(nodes[n]) <= IR_MAX_ELEMENTS ? own_rows(nodes[n]) : 0;
}

void chain_start(struct chain *chain, int64_t rows)
{
	chain->rows = rows;
	chain->nr_members = 0;
	chain->nr_blocks = 0;
	chain->window = 1;
	for (int a = 0; a < MUNTIN_WINDOW_AXES; a++)
		chain->wraps[a].shift = 0;
}

bool chain_extend(struct chain *chain, struct ir_node *node)
{
	struct side rows;

	if (!chain->rows || chain->nr_members == MAX_MEMBERS || !add_member(chain, node))
		return false;
	for (struct block *block = chain->blocks; block < chain->blocks + chain->nr_blocks;
	     block++) {
		block->stored = !block->loaded &&
				is_needed_in_host(chain, block->panel.operand.buffer);
		block->by_chunk = block->stored && block->last == block->first &&
				  chain->members[block->first].depth &&
				  chain->members[block->first].columns > 2 * MUNTIN_MATRIX_MAX;
		if (chain->window > 1 && !block->by_window &&
		    !windows_rows_of(chain, &block->panel, &rows))
			return false;
	}
	return true;
}
