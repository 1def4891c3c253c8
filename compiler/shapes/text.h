/* SPDX-License-Identifier: MIT */
/* Text that grows in a graph's arena, so that a failure on the way leaks nothing. */
#ifndef SHAPES_TEXT_H
#define SHAPES_TEXT_H

#include "ir/ir.h"

struct text {
	struct ir_graph *graph;
	char *data;
	size_t length, capacity;
};

struct text text_create(struct ir_graph *graph);
void text_add(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
