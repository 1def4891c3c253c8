/* SPDX-License-Identifier: MIT */
/* Reads this core's list of descriptors out of the job's command buffer. */
#ifndef FIRMWARE_LIST_H
#define FIRMWARE_LIST_H

#include "compute/core.h"

/* Checks the command buffer's header, and starts to fetch the list. */
void list_open(void);

/*
 * Moves to the next descriptor, and returns false at the end. `head` has a sound size and
 * length. `words` is the whole descriptor, which may change at any time: copy, then check.
 */
bool list_next(struct muntin_cmd *head, const volatile uint64_t **words);

/* Ends the job, blaming the current descriptor. */
_Noreturn void list_refuse(void);

static inline void require(bool condition)
{
	if (__builtin_expect(!condition, 0))
		list_refuse();
}

/* Copies a descriptor's structure into `size` bytes, by the rules for short and long ones. */
static inline void descriptor_copy(void *to, size_t size, struct muntin_cmd head,
				   const volatile uint64_t *words)
{
	size_t wanted = size / sizeof(*words), given = head.size / sizeof(*words), i;
	uint64_t *copy = to;

	*(struct muntin_cmd *)copy = head;
	for (i = 1; i < wanted; i++)
		copy[i] = i < given ? words[i] : 0;
	for (; i < given; i++)
		require(!words[i]);
}

#endif
