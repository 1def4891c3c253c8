/* SPDX-License-Identifier: MIT */
/* Chooses the tiles of a matmul whose operands go through the workspace. */
#ifndef FIRMWARE_MATMUL_TILING_H
#define FIRMWARE_MATMUL_TILING_H

#include "compute/core.h"

/* The two sides of a product: A with M, and B with N. */
enum {
	SIDE_M,
	SIDE_N,
	NR_SIDES
};

struct matmul_problem {
	struct {
		float size;
		uint32_t span; /* the most that a tile may have */
		float bytes; /* of the workspace, for an element of the operand: 0 in place */
		float cycles; /* to stage an element */
	} sides[NR_SIDES];
	float depth; /* K */
	float batch;
	float rate; /* multiply-adds a cycle */
	float result_bytes; /* of the workspace, for each element of a result tile */
	float result_cycles; /* to store an element */
	float program_cycles; /* for an element */
};

/* How much of an operand stays in the workspace for as long as it is wanted. */
enum residence {
	KEEP_TILE,
	KEEP_PANEL, /* all of K, for one tile of its side */
	KEEP_ALL,
};

struct matmul_tiling {
	uint32_t tile[NR_SIDES];
	uint32_t depth;
	unsigned int outer; /* the side whose loop is outermost */
	enum residence keep[NR_SIDES];
};

void matmul_choose_tiling(const struct matmul_problem *problem, uint32_t workspace,
			  struct matmul_tiling *best);

#endif
