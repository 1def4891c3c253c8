// SPDX-License-Identifier: MIT
/*
 * Attention within windows, as a member of a chain.
 *
 * The other members do not mind in which order the rows come. So the whole chain takes them
 * window by window, and a tile is some whole windows. The partition and the shift are then in
 * the transfers at the chain's two ends, and all between them is dense.
 */
#include "chain.h"

enum {
	OUT,
	QUERY,
	KEY,
	VALUE,
	FIRST_BIAS
};

#define HEADS_A_STEP 3

/* The dimension of the heads, which lie side by side in a row of the result; or -1. */
static int head_dim(const struct ir_node *node)
{
	for (int d = 0; d < node->nr_dims; d++) {
		if (node->dims[d].role == MUNTIN_ROLE_PARALLEL && node->dims[d].size > 1 &&
		    node->dims[d].stride[OUT] == ir_role_size(node, MUNTIN_ROLE_V))
			return d;
	}
	return -1;
}

static struct ir_dim heads_of(const struct ir_node *node)
{
	return head_dim(node) < 0 ? (struct ir_dim){ .size = 1 } : node->dims[head_dim(node)];
}

int64_t windows_rows(const struct ir_node *node)
{
	return ir_operand_count(node, OUT) / heads_of(node).size /
	       ir_role_size(node, MUNTIN_ROLE_V);
}

/*
 * The order of an operand's rows, in rows of a length that it returns, or 0 if there is none.
 * numbers[] gets each of the node's dimensions' place in the side.
 */
static int64_t read_order(const struct ir_node *node, int operand, struct side *side, int *numbers)
{
	enum muntin_role roles[] = { MUNTIN_ROLE_PARALLEL,
				     operand < KEY ? MUNTIN_ROLE_M : MUNTIN_ROLE_N };
	int64_t length = INT64_MAX;

	*side = (struct side){ 0 };
	for (size_t r = 0; r < ARRAY_SIZE(roles); r++) {
		for (int d = 0; d < node->nr_dims; d++) {
			const struct ir_dim *dim = &node->dims[d];

			if (dim->role != roles[r] || d == head_dim(node))
				continue;
			if (side->nr_dims == SIDE_DIMS)
				return 0;
			if (dim->size > 1)
				length = min64(length, dim->stride[operand]);
			numbers[d] = side->nr_dims;
			side->size[side->nr_dims] = dim->size;
			side->stride[side->nr_dims++] = dim->size > 1 ? dim->stride[operand] : 0;
		}
	}
	for (int d = 0; d < side->nr_dims; d++) {
		if (length <= 0 || side->stride[d] % length)
			return 0;
		side->stride[d] /= length;
	}
	return length == INT64_MAX ? 0 : length;
}

int64_t windows_room(const struct ir_node *node)
{
	int64_t queries =
		min64(heads_of(node).size, HEADS_A_STEP) * ir_role_size(node, MUNTIN_ROLE_M);
	int64_t size = muntin_dtype_size(node->operands[VALUE].dtype);
	/* Two steps' scores, and their exponentials if those are narrower; and one step's result. */
	int64_t bytes =
		queries * (2 * ir_role_size(node, MUNTIN_ROLE_N) * (size < 4 ? 4 + size : 4) +
			   4 * ir_role_size(node, MUNTIN_ROLE_V));

	return round_up(max64(0, bytes - MUNTIN_MIN_WORKSPACE * 3 / 4), MUNTIN_LINE_SIZE);
}

bool windows_take_order(struct chain *chain, const struct ir_node *node)
{
	int numbers[IR_MAX_DIMS];

	if (chain->window > 1 || !ir_covers(node, OUT) ||
	    !read_order(node, OUT, &chain->order, numbers))
		return false;
	chain->window = ir_role_size(node, MUNTIN_ROLE_M);
	for (int a = 0; a < MUNTIN_WINDOW_AXES; a++) {
		const struct muntin_window_axis *axis = &node->axes[a];

		if (!axis->extent)
			continue;
		if (axis->shift >= node->dims[axis->query_dim].size)
			return false;
		chain->wraps[a] = (struct wrap){ axis->shift, numbers[axis->window_dim],
						 numbers[axis->query_dim] };
	}
	return chain->window > 1 && chain->window <= MUNTIN_MATRIX_MAX;
}

bool windows_rows_of(const struct chain *chain, const struct panel *panel, struct side *rows)
{
	if (panel->transposed || !side_reorder(&panel->rows, &chain->order, rows))
		return false;
	/* A shifted window lies across two of the unshifted ones. */
	for (const struct wrap *wrap = chain->wraps; wrap < chain->wraps + MUNTIN_WINDOW_AXES;
	     wrap++) {
		if (wrap->shift && rows->size[wrap->window] > 1 &&
		    rows->stride[wrap->window] !=
			    rows->stride[wrap->token] * rows->size[wrap->token])
			return false;
	}
	return true;
}

static bool token_panel(const struct chain *chain, const struct ir_node *node, int operand,
			struct panel *panel)
{
	int d = ir_role_last(node,
			     operand == QUERY || operand == KEY ? MUNTIN_ROLE_K : MUNTIN_ROLE_V);
	struct ir_dim heads = heads_of(node);
	int numbers[IR_MAX_DIMS];
	struct side order;
	int64_t length = read_order(node, operand, &order, numbers), width;

	if (!length || !same_side(&order, &chain->order) || d < 0 ||
	    node->dims[d].stride[operand] != 1 || heads.stride[operand] < 0)
		return false;
	width = (heads.size - 1) * heads.stride[operand] + node->dims[d].size;
	*panel = (struct panel){
		.operand = node->operands[operand],
		.rows = { 1, { chain->rows }, { length } },
		.columns = { 1, { width }, { 1 } },
	};
	return panel->operand.buffer && width <= length;
}

/* A row of a bias is a window. Its columns are heads, queries and keys, or those that it has. */
static bool bias_panel(const struct ir_node *node, int operand, struct panel *panel)
{
	struct ir_node nest = *node;

	for (int d = 0; d < node->nr_dims; d++) {
		const struct ir_dim *dim = &node->dims[d];
		bool has = d == head_dim(node) ? dim->stride[operand] != 0 :
						 ir_has_role(node, operand, dim->role);

		if (dim->role != MUNTIN_ROLE_PARALLEL || d == head_dim(node))
			nest.dims[d].role = has ? MUNTIN_ROLE_K : MUNTIN_ROLE_V;
	}
	return panel_init(panel, &nest, operand, MUNTIN_ROLE_PARALLEL, MUNTIN_ROLE_K);
}

bool windows_panel(const struct chain *chain, const struct ir_node *node, int operand,
		   struct panel *panel)
{
	return operand < FIRST_BIAS ? token_panel(chain, node, operand, panel) :
				      bias_panel(node, operand, panel);
}

enum {
	WINDOWS,
	HEADS,
	QUERIES,
	KEYS,
	DEPTH,
	WIDTH,
	NR_DIMS
};

void windows_kernel(struct kernel *kernel, const struct chain *chain, const struct ir_node *node,
		    int64_t rows)
{
	struct ir_node *nest = &kernel->nest;

	*nest = *node;
	nest->nr_dims = NR_DIMS;
	for (int a = 0; a < MUNTIN_WINDOW_AXES; a++)
		nest->axes[a].extent = 0;
	nest->dims[WINDOWS] = (struct ir_dim){ .size = rows / chain->window };
	nest->dims[HEADS] = (struct ir_dim){ .size = heads_of(node).size };
	for (int d = QUERIES; d < NR_DIMS; d++) {
		enum muntin_role role = MUNTIN_ROLE_M + d - QUERIES;

		nest->dims[d] = (struct ir_dim){ .size = ir_role_size(node, role), .role = role };
	}
}

void windows_operand(struct kernel *kernel, const struct ir_node *node, int operand,
		     struct tile tile)
{
	struct ir_dim *dims = kernel->nest.dims;
	int64_t stride = 1;

	if (operand < FIRST_BIAS) {
		tile_operand(kernel, operand, tile, operand < KEY ? QUERIES : KEYS,
			     operand == QUERY || operand == KEY ? DEPTH : WIDTH);
		dims[WINDOWS].stride[operand] = dims[QUERIES].size * tile.row_stride;
		dims[HEADS].stride[operand] = heads_of(node).stride[operand];
		return;
	}
	tile_operand(kernel, operand, tile, WINDOWS, KEYS);
	for (int d = KEYS; d >= HEADS; d--) {
		bool has = d == HEADS ? heads_of(node).stride[operand] != 0 :
					ir_has_role(node, operand, dims[d].role);

		dims[d].stride[operand] = has ? stride : 0;
		stride *= has ? dims[d].size : 1;
	}
}
