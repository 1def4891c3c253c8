/* SPDX-License-Identifier: MIT */
/*
 * The list arrives by DMA in chunks, in two buffers of the reserved scratchpad bytes.
 * Entering a chunk asks for the next, so the processor seldom waits for one.
 */
#include "compute/dma.h"
#include "compute/list.h"

/* By convention the other one carries inputs, and may be busy far into the future. */
#define LIST_CHANNEL 1

uintptr_t list_current;

static size_t list_offset, list_size; /* bytes; the first from the command buffer */
static uintptr_t origin; /* where the list would start, if the current buffer held it all */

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

struct list list_refill(uintptr_t next)
{
	size_t offset = next - origin, chunk = offset / LIST_CHUNK;

	fetch_chunk(chunk + 1);
	origin = (uintptr_t)scratchpad(buffer_of(chunk)) - chunk * LIST_CHUNK;
	return (struct list){ origin + offset, origin + min((chunk + 1) * LIST_CHUNK, list_size),
			      origin + list_size };
}

struct list list_open(void)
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
		return (struct list){ 0 };

	list_offset = header->lists[CORE->core].offset;
	list_size = header->lists[CORE->core].size;
	require((list_offset | list_size) % sizeof(uint64_t) == 0);
	fetch_chunk(0);
	return (struct list){ .end = list_size };
}

void list_refuse(void)
{
	core_fault(MUNTIN_STATUS_BAD_COMMAND, list_offset + list_current - origin, 0);
}

void descriptor_copy(void *to, size_t size, struct descriptor descriptor)
{
	size_t given = HEAD_FIELD(descriptor, size), i;
	uint64_t *copy = to;

	require(given && given % sizeof(*copy) == 0 && given <= HEAD_FIELD(descriptor, length));
	given /= sizeof(*copy);
	copy[0] = descriptor.head;
	for (i = 1; i < size / sizeof(*copy); i++)
		copy[i] = i < given ? descriptor.words[i] : 0;
	for (; i < given; i++)
		require(!descriptor.words[i]);
}
