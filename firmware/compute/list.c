/* SPDX-License-Identifier: MIT */
/*
 * The list arrives by DMA in chunks, in two buffers of the reserved scratchpad bytes.
 * Entering a chunk asks for the next, so the processor seldom waits for one.
 */
#include "compute/dma.h"
#include "compute/list.h"

/* By convention the other one carries inputs, and may be busy far into the future. */
#define LIST_CHANNEL 1

/* In bytes. */
static size_t list_offset; /* from the command buffer */
static size_t list_size;
static size_t current, next; /* descriptors, from the list's start */
static size_t chunk_end;
static size_t window; /* what turns an offset in the current chunk into a scratchpad address */

static uint32_t buffer_of(uint32_t number)
{
	return offsetof(struct reserved, list) + number % 2 * sizeof((struct reserved){}.list[0]);
}

static void fetch_chunk(uint32_t number)
{
	uint64_t start = (uint64_t)number * LIST_CHUNK;

	if (start < list_size)
		dma_move_run(LIST_CHANNEL, MUNTIN_DMA_READ, buffer_of(number),
			     CORE->commands + list_offset + start,
			     min(list_size - start, LIST_CHUNK + MUNTIN_CMD_MAX_LENGTH));
}

static __attribute__((noinline)) void enter_chunk(size_t number)
{
	fetch_chunk(number + 1);
	chunk_end = (number + 1) * LIST_CHUNK;
	window = buffer_of(number) - number * LIST_CHUNK;
}

void list_open(void)
{
	const volatile struct muntin_cmdbuf *header = scratchpad(buffer_of(0));
	uint32_t version, nr_cores, scratchpad_size;

	dma_move_run(LIST_CHANNEL, MUNTIN_DMA_READ, buffer_of(0), CORE->commands, sizeof(*header));
	require(header->magic == MUNTIN_CMD_MAGIC);
	version = header->version;
	nr_cores = header->nr_cores;
	scratchpad_size = header->scratchpad_size;
	if (!version || version > MUNTIN_CMD_VERSION)
		core_fault(MUNTIN_STATUS_BAD_VERSION, version, MUNTIN_CMD_VERSION);
	if (nr_cores > CORE->nr_cores)
		core_fault(MUNTIN_STATUS_TOO_FEW_CORES, nr_cores, CORE->nr_cores);
	if (scratchpad_size > CORE->scratchpad_size)
		core_fault(MUNTIN_STATUS_SCRATCHPAD_TOO_SMALL, scratchpad_size,
			   CORE->scratchpad_size);
	if (CORE->core >= nr_cores)
		return;

	list_offset = header->lists[CORE->core].offset;
	list_size = header->lists[CORE->core].size;
	require((list_offset | list_size) % sizeof(uint64_t) == 0);
	fetch_chunk(0);
}

bool list_next(struct muntin_cmd *head, const volatile uint64_t **words)
{
	union {
		uint64_t word;
		struct muntin_cmd head;
	} first;

	if (next == list_size)
		return false;
	current = next;
	if (current >= chunk_end)
		enter_chunk(current / LIST_CHUNK);
	*words = scratchpad(window + current);
	first.word = **words;
	*head = first.head;
	CORE->tag = head->tag;

	require((head->size | head->length) % sizeof(uint64_t) == 0);
	require(head->size && head->size <= head->length);
	require(head->length <= MUNTIN_CMD_MAX_LENGTH && head->length <= list_size - current);
	next = current + head->length;
	return true;
}

void list_refuse(void)
{
	core_fault(MUNTIN_STATUS_BAD_COMMAND, list_offset + current, 0);
}
