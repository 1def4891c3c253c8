/* SPDX-License-Identifier: MIT */
/* A nest's constants are contiguous: the ring wraps only between nests. */
#include "compute/constants.h"

#define RING_START(ring) offsetof(struct reserved, ring)
#define RING_SIZE(ring) sizeof((struct reserved){}.ring)

/* In bytes, from their ring's start. */
static size_t first, next, next_passing;

void constants_begin(void)
{
	if (next + MAX_CONSTANTS * sizeof(uint64_t) > RING_SIZE(constants))
		next = 0;
	first = next;
}

static uint32_t take(void)
{
	next += sizeof(uint64_t);
	return RING_START(constants) + next - sizeof(uint64_t);
}

struct view constant_float(unsigned int compute, double value)
{
	uint32_t address = take();

	if (compute == MUNTIN_F32)
		*(volatile float *)scratchpad(address) = (float)value;
	else
		*(volatile double *)scratchpad(address) = value;
	return (struct view){ .address = address, .dtype = compute };
}

struct view constant_integer(unsigned int compute, int64_t value)
{
	uint32_t address = take();

	/* An S32 is the low half. */
	*(volatile int64_t *)scratchpad(address) = value;
	return (struct view){ .address = address, .dtype = compute };
}

struct view passing_constant(int64_t value)
{
	uint32_t address = RING_START(passing_constants) + next_passing;

	next_passing = (next_passing + sizeof(value)) % RING_SIZE(passing_constants);
	*(volatile int64_t *)scratchpad(address) = value;
	return (struct view){ .address = address, .dtype = MUNTIN_S64 };
}

uint32_t constants_save(uint64_t *words, size_t *count)
{
	const volatile uint64_t *ring = scratchpad(RING_START(constants) + first);

	*count = (next - first) / sizeof(*words);
	for (size_t i = 0; i < *count; i++)
		words[i] = ring[i];
	return RING_START(constants) + first;
}

uint32_t constants_restore(const uint64_t *words, size_t count)
{
	volatile uint64_t *ring;

	constants_begin();
	ring = scratchpad(RING_START(constants) + first);
	for (size_t i = 0; i < count; i++)
		ring[i] = words[i];
	next += count * sizeof(*words);
	return RING_START(constants) + first;
}
