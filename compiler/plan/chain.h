/* SPDX-License-Identifier: MIT */
/*
 * STAGE_CHAIN: matmuls, norms and maps that all work on the same rows, each row by itself, and
 * attention that works on small windows of them.
 *
 * Each core takes an equal share of the rows and passes it through the whole chain, a tile at
 * a time, so what one node makes for the next stays on chip. All cores need the same weights
 * at the same time, so those are multicast, in chunks. A core may keep two tiles in flight:
 * then one engine works on the one while another works on the other.
 */
#ifndef PLAN_CHAIN_H
#define PLAN_CHAIN_H

#include "panel.h"

#define MAX_MEMBERS 20
#define MAX_BLOCKS 64
#define MAX_IN_FLIGHT 2
#define MAX_SLABS 4

/* The scratchpad that holds one operand. */
struct block {
	struct panel panel;
	int first, last; /* the members that use it */
	bool loaded, stored;
	bool shared; /* has no rows, so the tiles in flight need only one, loaded once */
	bool by_chunk; /* is only stored, and wide: each chunk leaves from the end of its slot */
	bool by_window; /* has a row for each window, as attention's bias does */

	int64_t offset; /* from the start of the tile's blocks, or of the shared ones */
	int64_t size, halo_size; /* the halo follows the tile */
	/*
	 * A tile that is spread from a halo may lie in several matrices, one for each line of the
	 * filter, so that the matmul can start on the first while the others are being filled.
	 */
	int64_t slabs;
};

struct member {
	struct ir_node *node;
	int64_t columns, depth; /* a matmul's N and K */
	int block[MUNTIN_MAX_OPERANDS]; /* -1 for a matmul's right factor */
	int64_t first_column[MUNTIN_MAX_OPERANDS];
	bool exchanges; /* needs other cores' rows of an earlier result, by way of host memory */

	struct panel weights; /* the right factor, as N by K */
	int64_t column_chunks, depth_chunks;

	/*
	 * Its workspace beyond the least; for a matmul, the sums. It follows from the member alone, as
	 * the firmware runs a descriptor much sooner if it has met one like it.
	 */
	int64_t room;
};

struct chain {
	int64_t rows;
	struct member members[MAX_MEMBERS];
	struct block blocks[MAX_BLOCKS];
	int nr_members, nr_blocks;

	/* With attention among the members: its window's rows, and the order of all rows. */
	int64_t window;
	struct side order;
	struct wrap wraps[MUNTIN_WINDOW_AXES];

	/* Set by chain_fit(). */
	int64_t granule; /* of rows: a window, a line of an image, or one */
	int64_t tile_rows, rounds;
	int in_flight;
	int64_t shared_start, tiles_start, tile_size;
	int64_t slots_start, slot_size; /* workspaces */
	int64_t chunk_size; /* of a result that leaves by chunks */
	int nr_slots;
	int64_t ring_start;
	int64_t resident_size; /* of all the weights, if they stay for the later rounds; or zero */
};

/* The rows of a chain that starts with these nodes, or zero if none can. */
int64_t chain_rows(struct ir_node *const *nodes, int nr_nodes);
void chain_start(struct chain *chain, int64_t rows);

/* Returns false, and leaves the chain unusable, if the node cannot be its next member. */
bool chain_extend(struct chain *chain, struct ir_node *node);

/* Chooses the tiling and lays out the scratchpad. Returns the cycles, or COST_IMPOSSIBLE. */
double chain_fit(struct chain *chain, const struct machine *machine);

void chain_steps(struct steps *steps, const struct chain *chain);

/* The rows of a block that go with so many of the chain's. */
static inline int64_t block_rows(const struct chain *chain, const struct block *block, int64_t rows)
{
	return block->by_window ? rows / chain->window : rows;
}

/* For an attention node: its rows, its hold on the chain's order, and its operands as panels. */
int64_t windows_rows(const struct ir_node *node);
bool windows_take_order(struct chain *chain, const struct ir_node *node);
bool windows_panel(const struct chain *chain, const struct ir_node *node, int operand,
		   struct panel *panel);

/* A panel's rows window by window. Returns false if no transfer can take them so. */
bool windows_rows_of(const struct chain *chain, const struct panel *panel, struct side *rows);

/* The workspace, beyond the least, in which the kernel keeps the vector engine busy. */
int64_t windows_room(const struct ir_node *node);

/* As tile_kernel() and tile_operand(). */
void windows_kernel(struct kernel *kernel, const struct chain *chain, const struct ir_node *node,
		    int64_t rows);
void windows_operand(struct kernel *kernel, const struct ir_node *node, int operand,
		     struct tile tile);

#endif
