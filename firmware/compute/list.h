/* SPDX-License-Identifier: MIT */
/* Reads this core's list of descriptors out of the job's command buffer. */
#ifndef FIRMWARE_LIST_H
#define FIRMWARE_LIST_H

#include "compute/core.h"

/* The processor's addresses, in the current chunk's buffer or as if that went on. */
struct list {
	uintptr_t next;
	uintptr_t limit; /* the end of the chunk, or of the list if that is sooner */
	uintptr_t end;
};

/* Its words may change at any time, so each is read once, or copied and then checked. */
struct descriptor {
	const volatile uint64_t *words;
	uint64_t head; /* a struct muntin_cmd, of which only the length is checked */
};

#define HEAD_FIELD(descriptor, field)                                   \
	((__typeof__((struct muntin_cmd){}.field))((descriptor).head >> \
						   8 * offsetof(struct muntin_cmd, field)))

/* Checks the command buffer's header, and starts to fetch the list. */
struct list list_open(void);

/* Moves into the next chunk. */
struct list list_refill(uintptr_t next);

/* Ends the job, blaming the current descriptor. */
_Noreturn void list_refuse(void);

extern uintptr_t list_current;

static inline void require(bool condition)
{
	if (__builtin_expect(!condition, 0))
		list_refuse();
}

/* Returns false at the end. */
static inline bool list_next(struct list *list, struct descriptor *descriptor)
{
	const size_t word = sizeof(uint64_t);
	size_t length;

	if (__builtin_expect(list->next >= list->limit, false)) {
		if (list->next == list->end)
			return false;
		*list = list_refill(list->next);
	}
	list_current = list->next;
	descriptor->words = (const volatile uint64_t *)list->next;
	descriptor->head = descriptor->words[0];
	CORE->tag = HEAD_FIELD(*descriptor, tag);

	/* From one word up to the most, which is a power of two. */
	length = HEAD_FIELD(*descriptor, length);
	list->next += length;
	require(!((length - word) & ~(MUNTIN_CMD_MAX_LENGTH - word)) && list->next <= list->end);
	return true;
}

/* Copies a descriptor's structure into `size` bytes, by the rules for short and long ones. */
void descriptor_copy(void *to, size_t size, struct descriptor descriptor);

#endif
