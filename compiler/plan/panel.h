/* SPDX-License-Identifier: MIT */
/*
 * An operand as a matrix. In host memory its rows and its columns may each run over several
 * dimensions, as a convolution's do. A tile of it on chip is dense.
 */
#ifndef PLAN_PANEL_H
#define PLAN_PANEL_H

#include "steps.h"

/* Outermost first, and merged. Half a descriptor's dimensions, so that a transfer fits one. */
#define SIDE_DIMS (MUNTIN_MAX_DIMS / 2)

struct side {
	int nr_dims; /* zero if the operand is the same all along it */
	int64_t size[SIDE_DIMS];
	int64_t stride[SIDE_DIMS];
};

struct panel {
	struct ir_operand operand;
	struct side rows, columns;
	bool transposed; /* its rows are what is contiguous, and stay so on chip */
};

/* Rows and columns of a panel, on chip. */
struct tile {
	int64_t address;
	int64_t row_stride, column_stride; /* elements; zero where the panel has no such side */
};

/* Returns false if the operand has no memory, or too many dimensions. */
bool panel_init(struct panel *panel, const struct ir_node *node, int operand, enum muntin_role rows,
		enum muntin_role columns);

int64_t side_size(const struct side *side);
bool same_side(const struct side *a, const struct side *b);

/*
 * Takes a side's positions in another order, given as a side whose offsets are positions.
 * Returns false if the side steps where that order does not, so that no strides can say it.
 */
bool side_reorder(const struct side *side, const struct side *order, struct side *reordered);

/* CHANNEL_WEIGHTS if the node's job never writes the panel, which can then be fetched early. */
int panel_channel(const struct panel *panel, const struct ir_node *node);

/* The first column of `whole` at which `part` lies, with the same rows; or -1. */
int64_t panel_find(const struct panel *whole, const struct panel *part);

/* For a tile with room for so many rows and columns. */
int64_t tile_bytes(const struct panel *panel, int64_t rows, int64_t columns);
double tile_lines(const struct panel *panel, int64_t rows, int64_t columns);
struct tile tile_at(const struct panel *panel, int64_t address, int64_t rows, int64_t columns);

/* The part of a tile from one of its columns on. */
static inline struct tile tile_from(struct tile tile, const struct panel *panel, int64_t column)
{
	tile.address += column * tile.column_stride * muntin_dtype_size(panel->operand.dtype);
	return tile;
}

/*
 * A side's windows on one axis start `shift` tokens on, so the last runs over the end and
 * goes on at the start. The numbers are the side's dimensions.
 */
struct wrap {
	int64_t shift; /* less than a window; zero for none */
	int window, token;
};

struct move {
	const struct ir_node *node; /* that the transfer counts toward */
	int core;
	const struct panel *panel;
	struct spot spot; /* of the panel's buffer */
	struct range rows, columns;
	const struct wrap *wraps; /* of the rows, which are then whole windows; or NULL */
	struct tile tile;
	uint16_t cores; /* makes a load a multicast */
};

void panel_load(struct steps *steps, struct step *step, const struct move *move);
void panel_store(struct steps *steps, struct step *step, const struct move *move);

/*
 * Where rows overlap or are scattered in short runs, it is cheaper to fetch all the memory
 * that they lie in, their halo, and to spread them out on chip. This gives the bytes that
 * any so many rows need, or zero if that is no gain.
 */
int64_t halo_bytes(const struct panel *panel, int64_t rows);

/* Loads the halo of the move's rows to `address`. Returns the panel as it then is from there. */
struct panel halo_load(struct steps *steps, struct step *step, const struct move *move,
		       int64_t address);

/* Starts a kernel with a node's kind and program, over tiles. A matmul has three sizes. */
void tile_kernel(struct kernel *kernel, const struct ir_node *node, const int64_t *sizes);
void tile_operand(struct kernel *kernel, int operand, struct tile tile, int row_dim,
		  int column_dim);

/* Makes a matmul one of several over parts of K, with the sums at its workspace's start. */
void tile_partial_sums(struct kernel *kernel, int64_t sums_size, bool first, bool last);

#endif
