/* SPDX-License-Identifier: MIT */
/* Finds a descriptor's recording by a hash and a comparison, and writes it to the engines. */
#include "compute/constants.h"
#include "compute/recording.h"

#define WORD_OF(field) (offsetof(struct muntin_cmd_nest, field) / sizeof(uint64_t))

const struct recording *replay_buckets[BIT(BUCKET_BITS)];
const struct recording **replay_bucket;
bool replay_hopeless;

static uint64_t bases[NR_REGIONS]; /* of the descriptor at hand */

/* Hashes the words that hold the dimensions' sizes, which tell most nests apart. */
static inline const struct recording **bucket_of(struct descriptor descriptor)
{
	const volatile char *start = (const volatile char *)descriptor.words;
	const volatile char *end = start + HEAD_FIELD(descriptor, length);
	size_t nr_operands = ((const volatile struct muntin_cmd_nest *)start)->nr_operands;
	const volatile char *dim = start + (HEAD_FIELD(descriptor, size) & -sizeof(uint64_t)) +
				   nr_operands * sizeof(struct muntin_operand);
	/* Its kind and length too. */
	uint64_t hash = (uint32_t)descriptor.head;

	for (; dim < end; dim += sizeof(struct muntin_dim))
		hash = (hash + *(const volatile uint64_t *)dim) * GOLDEN_RATIO;
	return &replay_buckets[hash >> (64 - BUCKET_BITS)];
}

static inline bool place(size_t region, const struct allowed *allowed, uint64_t offset)
{
	bases[region] = offset;
	return offset - allowed->least <= allowed->range && !(offset & allowed->misaligned);
}

static inline bool same_words(const volatile uint64_t *words, const uint64_t *known,
			      const uint64_t *end)
{
	for (; known + 4 <= end; words += 4, known += 4) {
		if (words[0] != known[0] || words[1] != known[1] || words[2] != known[2] ||
		    words[3] != known[3])
			return false;
	}
	for (; known < end; words++, known++) {
		if (*words != *known)
			return false;
	}
	return true;
}

/* Reads each word once, as the descriptor may be changing. */
static inline bool fits(const struct recording *recording, struct descriptor descriptor)
{
	const volatile uint64_t *words = descriptor.words;
	const struct muntin_cmd_nest *cmd = (const void *)recording->words;
	const struct allowed *allowed = recording->allowed;
	const uint64_t *known = recording->words;
	size_t size = cmd->head.size / sizeof(*words), nr_operands = cmd->nr_operands;
	uint64_t workspace;

	/* The head's upper half is the tag. */
	if ((uint32_t)descriptor.head != (uint32_t)known[0] ||
	    words[WORD_OF(nr_operands)] != known[WORD_OF(nr_operands)])
		return false;
	workspace = words[WORD_OF(workspace)];
	if (workspace >> 32 != cmd->workspace_size ||
	    !place(REGION_WORKSPACE, allowed, (uint32_t)workspace))
		return false;
	for (size_t i = WORDS(*cmd); i < size; i++) {
		if (words[i] != known[i])
			return false;
	}

	words += size;
	known += size;
	for (size_t i = 0; i < nr_operands; i++, words += 2, known += 2) {
		if (words[1] != known[1] || !place(i, ++allowed, words[0]))
			return false;
	}
	for (const struct tie *tie = recording->ties;
	     tie < (const struct tie *)recording->constants; tie++) {
		if (bases[tie->second] - bases[tie->first] != (uint64_t)tie->distance)
			return false;
	}
	return same_words(words, known, (const uint64_t *)recording->operations);
}

_Static_assert(WORDS(struct muntin_operand) == 2 && offsetof(struct muntin_operand, offset) == 0,
	       "fits() takes an operand as its offset and one more word");

const struct recording *replay_find(struct descriptor descriptor)
{
	const struct recording **bucket = bucket_of(descriptor), *recording = *bucket;

	while (recording && !fits(recording, descriptor))
		recording = recording->next;
	if (recording && !recording->hopeless)
		return recording;
	replay_bucket = bucket;
	replay_hopeless = recording;
	return NULL;
}

static inline void replay_vector(const struct operation *op)
{
	volatile uint64_t *operands = (volatile uint64_t *)CORE->vector.operand;
	volatile uint64_t *sizes = (volatile uint64_t *)CORE->vector.size;

	sizes[0] = op->registers[0];
	sizes[1] = op->registers[1];
#pragma GCC unroll 4
	for (size_t i = 0; i < 4; i++) {
		if (i >= 2 && i == op->nr_operands)
			break;
		operands[2 * i] = op->registers[VECTOR_SIZE_WORDS + 2 * i] + bases[op->regions[i]];
		operands[2 * i + 1] = op->registers[VECTOR_SIZE_WORDS + 2 * i + 1];
	}
	CORE->vector.start = op->start;
}

static inline void replay_matrix(const struct operation *op)
{
	volatile uint64_t *operands = (volatile uint64_t *)&CORE->matrix.a;

	*(volatile uint64_t *)&CORE->matrix.m = op->registers[0];
	for (size_t i = 0; i < MATRIX_OPERANDS; i++)
		operands[i] = op->registers[MATRIX_SIZE_WORDS + i] + bases[op->regions[i]];
	CORE->matrix.start = op->start;
}

void replay_run(const struct recording *recording)
{
	const struct operation *op = recording->operations;

	if (recording->nr_constants)
		bases[REGION_CONSTANTS] =
			constants_restore(recording->constants, recording->nr_constants);
	for (; op < (const struct operation *)recording->allowed;
	     op = (const void *)((const char *)op + op->size)) {
		if (op->nr_operands)
			replay_vector(op);
		else
			replay_matrix(op);
	}
}
