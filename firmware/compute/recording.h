/* SPDX-License-Identifier: MIT */
/*
 * What record.c writes and replay.c reads.
 *
 * Each address belongs to a region: an operand, the workspace or the constants. Where
 * regions overlap nothing tells whose it is, so they are tied, and must move together.
 */
#ifndef FIRMWARE_RECORDING_H
#define FIRMWARE_RECORDING_H

#include "compute/replay.h"

/* After the operands. */
enum {
	REGION_WORKSPACE = MUNTIN_MAX_OPERANDS,
	REGION_CONSTANTS,
	NR_REGIONS
};

/* The addresses that a descriptor may give a region. */
struct allowed {
	uint32_t least, range;
	uint64_t misaligned; /* a mask */
};

struct tie {
	uint16_t first, second;
	int32_t distance;
};

/* The image of an engine's registers. An address is the low half of its word. */
struct operation {
	uint8_t nr_operands; /* of a vector operation; 0 for a matrix one */
	uint8_t size; /* bytes */
	uint8_t regions[4];
	uint64_t start;
	uint64_t registers[]; /* the sizes, and then the operands */
};

/* The descriptor's words follow, and then the tables, each of which ends where the next starts. */
struct recording {
	const struct recording **bucket, *next;
	const struct operation *operations;
	const struct allowed *allowed; /* the workspace, and then the operands */
	const struct tie *ties;
	const uint64_t *constants;
	size_t nr_constants;
	bool hopeless; /* it cannot be replayed, and only saves trying again */
	uint64_t words[];
};

#define VECTOR_SIZE_WORDS 2
#define MATRIX_SIZE_WORDS 1
#define MATRIX_OPERANDS 3

#define BUCKET_BITS 7

extern const struct recording *replay_buckets[BIT(BUCKET_BITS)];

/* What the last replay_find() learnt, if it failed. */
extern const struct recording **replay_bucket;
extern bool replay_hopeless;

#endif
