/* SPDX-License-Identifier: MIT */
/*
 * Checks what the back end makes of a graph. The peer is the same graph with every optional
 * pass left out, whose kernels the firmware's tests compare with a plain reference.
 */
#ifndef TESTS_RUN_H
#define TESTS_RUN_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "backend.h"
#include "graphs.h"

struct trial {
	void (*build)(struct builder *b);
	unsigned int seed;
	struct backend_options options;
};

/* The graph after the passes. The caller destroys it. */
struct ir_graph *optimize(const struct trial *trial);

/* The inference's nodes of a kind, or of any for zero; and the first of them. */
int count_nodes(const struct ir_graph *graph, unsigned int kind);
const struct ir_node *find_node(const struct ir_graph *graph, unsigned int kind);

/* Runs the graph twice, under the race check, and compares all that a caller can see. */
void assert_like_plain(const struct trial *trial);

/* The compiled file. The caller frees it. */
struct muntin_model_header *compile_file(const struct trial *trial);

#endif
