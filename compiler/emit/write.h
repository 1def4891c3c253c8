/* SPDX-License-Identifier: MIT */
/* Writes the model file. */
#ifndef EMIT_WRITE_H
#define EMIT_WRITE_H

#include "describe.h"

/* A segment that all the entries share. */
struct contents {
	struct ir_buffer **buffers; /* those whose bytes the file holds, in order of address */
	size_t count;
	int64_t size; /* bytes on the device */
	bool pooled; /* the segment is a pool's, and earlier files hold its start */
};

struct model {
	struct plan *entries;
	struct description *tables; /* of each entry */
	int nr_entries;
	struct contents weights, state;
	const char *metadata; /* or NULL */
	struct ir_own_sections own;
};

/*
 * The first writes the weights and the state to `fd`, which is empty and seekable. The second
 * writes the rest, once the entries are planned. Both fail by ir_fail() on the first entry's graph.
 */
struct writer *write_contents(struct ir_graph *first, const struct model *model, int fd);
void write_plans(struct writer *writer, const struct model *model);

#endif
