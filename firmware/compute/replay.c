/* SPDX-License-Identifier: MIT */
/*
 * Recordings lie in private data, in hash chains, and are all dropped when it is full.
 *
 * An operation is the image of its engine's registers, read back once it has started.
 * Each address belongs to a region: an operand, the workspace or the constants. Where
 * regions overlap nothing tells whose it is, so they are tied, and must move together.
 */
#include "compute/constants.h"
#include "compute/nest.h"
#include "compute/replay.h"

#define STORE_WORDS (24U << 10 >> 3)
/* A longer kernel hides its own planning. */
#define MAX_OPERATIONS_WORDS (STORE_WORDS / 5)
#define BUCKET_BITS 6

#define WORDS(type) (sizeof(type) / sizeof(uint64_t))
#define DMA_WORDS (offsetof(struct muntin_dma_regs, list) / sizeof(uint64_t))
#define WORD_OF(field) (offsetof(struct muntin_cmd_nest, field) / sizeof(uint64_t))

/* After the operands. */
enum {
	WORKSPACE = MUNTIN_MAX_OPERANDS,
	CONSTANTS,
	NR_REGIONS
};

/* The offsets that a descriptor may give a region. */
struct allowed {
	uint64_t least, range;
	uint64_t misaligned; /* a mask */
	uint64_t segment; /* what they are relative to */
};

struct tie {
	uint16_t first, second;
	int32_t distance;
};

struct operation {
	uint8_t engine, nr_operands;
	uint8_t regions[4];
	uint16_t size; /* bytes, with the registers */
	uint64_t start;
	uint64_t registers[];
};

/* The descriptor's words follow, and then each of the tables. */
struct recording {
	const struct recording *next;
	const struct allowed *allowed; /* the workspace, and then the operands */
	const struct tie *ties;
	const uint64_t *constants;
	const struct operation *operations, *end; /* with no end, it was too long to keep */
	uint64_t words[];
};

#define MAX_OPERATION_WORDS (WORDS(struct operation) + DMA_WORDS)
#define MAX_TABLE_WORDS \
	(NR_REGIONS * (WORDS(struct allowed) + NR_REGIONS / 2 * WORDS(struct tie)) + MAX_CONSTANTS)

bool replay_recording;

static uint64_t store[STORE_WORDS];
static size_t stored; /* words */
static const struct recording *buckets[BIT(BUCKET_BITS)];
static uint64_t bases[NR_REGIONS]; /* of the nest at hand */

/* The recording being made. */
static struct recording *draft;
static const struct recording **bucket;
static uint64_t *draft_end;
static const uint64_t *draft_limit; /* no operation may start past it */
static bool hopeless; /* the nest at hand is known to be too long */

/* The scratchpad bytes of each of its regions that has some. */
static struct extent {
	uint64_t first, size;
	uint64_t region;
} extents[NR_REGIONS], *extents_end;

/* Hashes the words that hold the dimensions' sizes, which tell most nests apart. */
static inline const struct recording **bucket_of(struct descriptor descriptor)
{
	const volatile char *start = (const volatile char *)descriptor.words;
	const volatile char *end = start + HEAD_FIELD(descriptor, length);
	size_t nr_operands = ((const volatile struct muntin_cmd_nest *)start)->nr_operands;
	const volatile char *dim = start + (HEAD_FIELD(descriptor, size) & -sizeof(uint64_t)) +
				   nr_operands * sizeof(struct muntin_operand);
	uint64_t hash = 0;

	for (; dim < end; dim += sizeof(struct muntin_dim))
		hash = (hash + *(const volatile uint64_t *)dim) * GOLDEN_RATIO;
	return &buckets[hash >> (64 - BUCKET_BITS)];
}

static inline bool place(size_t region, const struct allowed *allowed, uint64_t offset)
{
	bases[region] = allowed->segment + offset;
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
	    !place(WORKSPACE, allowed, (uint32_t)workspace))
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
	return same_words(words, known, (const uint64_t *)recording->allowed);
}

_Static_assert(WORDS(struct muntin_operand) == 2 && offsetof(struct muntin_operand, offset) == 0,
	       "fits() takes an operand as its offset and one more word");

const struct recording *replay_find(struct descriptor descriptor)
{
	const struct recording *recording = *(bucket = bucket_of(descriptor));

	while (recording && !fits(recording, descriptor))
		recording = recording->next;
	hopeless = recording;
	return recording && recording->end ? recording : NULL;
}

/* An address is the low half of its word, or all of it, so adding to the word moves it. */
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
		operands[2 * i] = op->registers[2 + 2 * i] + bases[op->regions[i]];
		operands[2 * i + 1] = op->registers[3 + 2 * i];
	}
	CORE->vector.start = op->start;
}

static inline void replay_matrix(const struct operation *op)
{
	volatile uint64_t *registers = (volatile uint64_t *)&CORE->matrix;

#pragma GCC unroll 3
	for (size_t i = 0; i < 3; i++)
		registers[i] = op->registers[i] + bases[op->regions[i]];
	registers[3] = op->registers[3];
	CORE->matrix.start = op->start;
}

/* Only a transfer has any, from operand 1 to operand 0. */
static inline void replay_dma(const struct operation *op)
{
	volatile struct muntin_dma_regs *dma = &CORE->dma[op->engine - MUNTIN_ENGINE_DMA0];

	dma->src = op->registers[0] + bases[1];
	dma->dst = op->registers[1] + bases[0];
#pragma GCC unroll 8
	for (size_t i = 2; i < DMA_WORDS; i++)
		((volatile uint64_t *)dma)[i] = op->registers[i];
	dma->start = op->start;
}

void replay_run(const struct recording *recording)
{
	const struct operation *op = recording->operations, *end = recording->end;

	if (recording->constants != (const uint64_t *)op)
		bases[CONSTANTS] = constants_restore(recording->constants,
						     (const uint64_t *)op - recording->constants);
	for (; op < end; op = (const void *)((const char *)op + op->size)) {
		if (op->engine == MUNTIN_ENGINE_VECTOR)
			replay_vector(op);
		else if (op->engine == MUNTIN_ENGINE_MATRIX)
			replay_matrix(op);
		else
			replay_dma(op);
	}
}

struct descriptor replay_prepare(struct descriptor descriptor)
{
	size_t count = HEAD_FIELD(descriptor, length) / sizeof(uint64_t);

	if (stored + WORDS(*draft) + count + MAX_TABLE_WORDS + MAX_OPERATION_WORDS > STORE_WORDS) {
		stored = 0;
		for (size_t i = 0; i < BIT(BUCKET_BITS); i++)
			buckets[i] = NULL;
	}
	draft = (struct recording *)&store[stored];
	draft_end = draft->words + count;
	copy_words(draft->words, descriptor.words, count);
	draft->words[0] = descriptor.head;
	return (struct descriptor){ draft->words, descriptor.head };
}

static void *append(size_t size)
{
	void *room = draft_end;

	draft_end += size / sizeof(*draft_end);
	return room;
}

/* A region from `below` bytes before its base to `above` bytes after. */
static void add_region(size_t region, uint64_t base, uint32_t below, uint32_t above,
		       uint32_t alignment)
{
	struct allowed *allowed = append(sizeof(*allowed));
	uint64_t least = MUNTIN_CMD_RESERVED_BYTES + below;

	bases[region] = base;
	if (above)
		*extents_end++ = (struct extent){ base - below, below + above, region };
	if (above)
		*allowed = (struct allowed){ least, CORE->scratchpad_size - above - least,
					     alignment - 1, 0 };
	else
		*allowed = (struct allowed){ .range = UINT64_MAX };
}

static void add_regions(const struct muntin_cmd_nest *cmd)
{
	struct allowed *allowed = (struct allowed *)draft_end;

	draft->allowed = allowed;
	extents_end = extents;
	add_region(WORKSPACE, cmd->workspace, 0, cmd->workspace_size, MUNTIN_LINE_SIZE);
	for (size_t i = 0; i < cmd->nr_operands; i++) {
		if (operand_in_host(i)) {
			add_region(i, nest.base[i], 0, 0, 1);
			allowed[1 + i].segment = nest.base[i] - nest.operands[i].offset;
		} else {
			add_region(i, nest.base[i], nest.below[i], nest.above[i], nest.unit[i]);
		}
	}
}

static bool holds(const struct extent *extent, uint64_t address)
{
	return address - extent->first < extent->size;
}

static void add_ties(void)
{
	for (const struct extent *a = extents; a < extents_end; a++) {
		for (const struct extent *b = a + 1; b < extents_end; b++) {
			if (holds(a, b->first) || holds(b, a->first))
				*(struct tie *)append(sizeof(struct tie)) = (struct tie){
					a->region, b->region,
					(int32_t)(bases[b->region] - bases[a->region])
				};
		}
	}
}

void replay_begin(void)
{
	const struct muntin_cmd_nest *cmd = (const void *)draft->words;
	size_t count;

	draft->operations = NULL;
	if (hopeless || nest.staging || nest.on_processor || cmd->head.size < sizeof(*cmd))
		return;
	add_regions(cmd);

	draft->ties = (const struct tie *)draft_end;
	if (cmd->head.kind != MUNTIN_CMD_TRANSFER)
		add_ties();

	draft->constants = draft_end;
	bases[CONSTANTS] = constants_save(draft_end, &count);
	*extents_end++ = (struct extent){ bases[CONSTANTS], count * sizeof(uint64_t), CONSTANTS };
	draft_end += count;

	draft->operations = (const struct operation *)draft_end;
	draft_limit = store + min(draft_end - store + MAX_OPERATIONS_WORDS,
				  STORE_WORDS - MAX_OPERATION_WORDS);
	replay_recording = true;
}

/* Returns a register that holds an address, made relative. One in no region ends the recording. */
static inline uint64_t relative(uint64_t word, uint8_t *region)
{
	const struct extent *extent = extents;

	while (!holds(extent, (uint32_t)word)) {
		if (++extent == extents_end) {
			replay_recording = false;
			return 0;
		}
	}
	*region = extent->region;
	return word - bases[extent->region];
}

/* These return the registers that they have kept. */
static size_t record_vector(struct operation *op, size_t nr_operands)
{
	const volatile uint64_t *operands = (volatile uint64_t *)CORE->vector.operand;
	const volatile uint64_t *sizes = (volatile uint64_t *)CORE->vector.size;

	op->registers[0] = sizes[0];
	op->registers[1] = sizes[1];
	for (size_t i = 0; i < nr_operands; i++) {
		op->registers[2 + 2 * i] = relative(operands[2 * i], &op->regions[i]);
		op->registers[3 + 2 * i] = operands[2 * i + 1];
	}
	return 2 + 2 * nr_operands;
}

static size_t record_matrix(struct operation *op)
{
	const volatile uint64_t *registers = (volatile uint64_t *)&CORE->matrix;

	for (size_t i = 0; i < 3; i++)
		op->registers[i] = relative(registers[i], &op->regions[i]);
	op->registers[3] = registers[3];
	return 4;
}

static size_t record_dma(struct operation *op)
{
	const volatile struct muntin_dma_regs *dma = &CORE->dma[op->engine - MUNTIN_ENGINE_DMA0];

	op->registers[0] = dma->src - bases[1];
	op->registers[1] = dma->dst - bases[0];
	for (size_t i = 2; i < DMA_WORDS; i++)
		op->registers[i] = ((const volatile uint64_t *)dma)[i];
	return DMA_WORDS;
}

void replay_record(enum muntin_engine engine, uint64_t start, unsigned int nr_operands)
{
	struct operation *op = (struct operation *)draft_end;
	size_t count;

	op->engine = engine;
	op->nr_operands = nr_operands;
	op->start = start;
	if (engine == MUNTIN_ENGINE_VECTOR)
		count = record_vector(op, nr_operands);
	else if (engine == MUNTIN_ENGINE_MATRIX)
		count = record_matrix(op);
	else
		count = record_dma(op);
	op->size = sizeof(*op) + count * sizeof(uint64_t);
	draft_end = op->registers + count;
	if (draft_end > draft_limit)
		replay_recording = false;
}

void replay_end(void)
{
	if (!draft->operations)
		return;
	if (draft_end > store + STORE_WORDS - MAX_OPERATION_WORDS) {
		/* The next will find no room, and start afresh. */
		replay_recording = false;
		stored = STORE_WORDS;
		return;
	}
	/* One that failed is kept too, without its operations, so as not to try again. */
	if (!replay_recording)
		draft_end = (uint64_t *)draft->operations;

	draft->end = replay_recording ? (const struct operation *)draft_end : NULL;
	replay_recording = false;
	draft->next = *bucket;
	*bucket = draft;
	stored = draft_end - store;
}
