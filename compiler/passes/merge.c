// SPDX-License-Identifier: MIT
/*
 * Makes two neighbouring copies that differ only in their offsets into one, with a new
 * dimension of size 2. A concatenation of slices of one tensor, as in space-to-depth or
 * patch merging, so becomes a single view that its reader can take over.
 */
#include "passes.h"

static bool are_twins(const struct ir_node *a, const struct ir_node *b)
{
	if (!ir_is_copy(a) || !ir_is_copy(b) || !ir_same_dims(a, b) ||
	    a->nr_dims >= MUNTIN_MAX_DIMS || a->operands[0].buffer == a->operands[1].buffer ||
	    a->operands[0].dtype != b->operands[0].dtype ||
	    a->operands[0].buffer != b->operands[0].buffer ||
	    a->operands[1].buffer != b->operands[1].buffer)
		return false;
	return !ir_may_overlap(a, 0, b, 0);
}

void pass_merge(struct ir_graph *graph)
{
	ir_for_each_node(node, graph) {
		while (node->prev && are_twins(node->prev, node)) {
			struct ir_node both = *node->prev;
			int d = ir_add_dim(graph, &both, MUNTIN_ROLE_PARALLEL, 2);

			for (int i = 0; i < 2; i++)
				both.dims[d].stride[i] =
					node->operands[i].offset - both.operands[i].offset;
			ir_simplify(&both);
			ir_remove(graph, node->prev);
			ir_replace(graph, node, &both);
		}
	}
}
