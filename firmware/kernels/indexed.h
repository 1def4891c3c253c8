/* SPDX-License-Identifier: MIT */
/*
 * What gather and scatter share. One of their two data operands is indexed, and the other
 * is an ordinary stream. A tile is some rows, each a run that is contiguous in the indexed
 * operand, perhaps of one element. Listed DMA moves them by their offsets.
 */
#ifndef FIRMWARE_INDEXED_H
#define FIRMWARE_INDEXED_H

#include "tile/stream.h"

#define INDEXED_MAX_ROWS 1024

struct indexed {
	struct axis run;
	struct axis rows; /* in the nest's order */
	struct view list; /* S64 */
};

extern struct indexed indexed;

/* Checks the nest, and opens the index operands. */
void indexed_open(unsigned int operand);

/* The goal for workspace_fit(), and the first part of its lay-out. */
uint32_t indexed_goal(void);
uint32_t indexed_lay_out(uint32_t elements);

/* Starts to fetch the current rows' indices. */
void indexed_load(void);

/* Puts those rows' byte offsets in the list. An index out of range ends the job. */
void indexed_list(void);

/* These move the listed rows. `tile` has unit stride along the run. */
void indexed_read(const struct view *tile);
void indexed_write(const struct view *tile);

static inline bool indexed_next(void)
{
	return axis_next(&indexed.run) || axis_next(&indexed.rows);
}

#endif
