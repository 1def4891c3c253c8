/* SPDX-License-Identifier: MIT */
/*
 * The passes, one a file. backend.c has their order. Each finds the nodes simplified
 * and the uses indexed, and pass_clean() follows each to make that so again.
 */
#ifndef PASSES_H
#define PASSES_H

#include "ir/control.h"
#include "ir/locate.h"
#include "ir/nest.h"
#include "ir/program.h"
#include "ir/uses.h"

/*
 * Rows are gathered from a table with this many elements in the type of the matrices, as they are
 * from one that a matmul reads too. A smaller one may hold sines or positions, and saves little.
 */
#define IR_LARGE_TABLE (1 << 20)

void pass_clean(struct ir_graph *graph);
void pass_trim(struct ir_graph *graph);
void pass_rename(struct ir_graph *graph);
void pass_known(struct ir_graph *graph);
void pass_norms(struct ir_graph *graph);
void pass_fold(struct ir_graph *graph);
void pass_quantise(struct ir_graph *graph);
void pass_merge(struct ir_graph *graph);
void pass_fuse(struct ir_graph *graph);
/* Has the one reader of a copy take its source instead, if it can. */
void pass_forward_copy(struct ir_graph *graph, struct ir_node *copy);
void pass_activations(struct ir_graph *graph);
void pass_finish(struct ir_graph *graph);
void pass_attention(struct ir_graph *graph);
void pass_windows(struct ir_graph *graph);
void pass_scores(struct ir_graph *graph);
void pass_place(struct ir_graph *graph);
void pass_layout(struct ir_graph *graph);
void pass_contract(struct ir_graph *graph);
void pass_orient(struct ir_graph *graph);
void pass_groups(struct ir_graph *graph);
void pass_diagonals(struct ir_graph *graph);
void pass_lanes(struct ir_graph *graph);
void pass_moments(struct ir_graph *graph);
void pass_reuse(struct ir_graph *graph);
void pass_parts(struct ir_graph *graph);
void pass_precision(struct ir_graph *graph);
void pass_share(struct ir_graph *graph);
void pass_delay(struct ir_graph *graph);
void pass_masks(struct ir_graph *graph);
void pass_narrow(struct ir_graph *graph);
void pass_pack(struct ir_graph *graph);
void pass_legalize(struct ir_graph *graph);

/* Makes `joined` the reader with the map that wrote its operand i at the start of its program. */
bool fuse_inline(struct ir_node *joined, const struct ir_node *writer, const struct ir_node *reader,
		 int i);

#endif
