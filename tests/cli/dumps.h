/* SPDX-License-Identifier: MIT */
/* A devcoredump with one of everything. */
#ifndef TEST_DUMPS_H
#define TEST_DUMPS_H

#include <stddef.h>

#include "muntin_dump.h"

struct sample_dump {
	struct muntin_dump head;
	struct muntin_job job;
	struct muntin_dump_ring ring;
	char log[16];
};

#define DUMP_SECTION(member, size)                                                                 \
	{                                                                                          \
		offsetof(struct sample_dump, member), sizeof(sample_dump.member) / (size), size, 0 \
	}

static const struct sample_dump sample_dump = {
	.head = {
		.magic = MUNTIN_DUMP_MAGIC,
		.version = MUNTIN_DUMP_VERSION,
		.header_size = sizeof(struct muntin_dump),
		.size = sizeof(struct sample_dump),
		.reason = MUNTIN_DUMP_JOB_FAULT,
		.number = 3,
		.owner = { 42, 1, "client" },
		.result = { .status = MUNTIN_STATUS_PAGE_UNMAPPED, .core = 2, .pc = 1, .value = 0xdead000 },
		.job = DUMP_SECTION(job, sizeof(struct muntin_job)),
		.rings = DUMP_SECTION(ring, sizeof(struct muntin_dump_ring)),
		.log = DUMP_SECTION(log, 1),
	},
	.job = { .commands = 0x1000 },
	.ring = { .owner = { 42, 1, "client" }, .ring = 9, .submitted = 3, .completed = 2 },
	.log = "last words\n",
};

#endif
