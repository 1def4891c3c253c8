// SPDX-License-Identifier: MIT
/* A sorted array of mappings. Behind an IOMMU there may be one for every page. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "bus.h"

void m1_bus_init(struct m1_bus *bus)
{
	*bus = (struct m1_bus){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

void m1_bus_fini(struct m1_bus *bus)
{
	pthread_mutex_destroy(&bus->lock);
	free(bus->mappings);
}

static uint64_t last_address(const struct m1_mapping *mapping)
{
	return mapping->address + (mapping->size - 1);
}

/* The index of the first mapping that does not end before an address. */
static size_t search(const struct m1_bus *bus, uint64_t address)
{
	size_t low = 0, high = bus->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (last_address(&bus->mappings[middle]) < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static int insert(struct m1_bus *bus, struct m1_mapping mapping)
{
	size_t at = search(bus, mapping.address);

	if (at < bus->count && bus->mappings[at].address <= last_address(&mapping))
		return -EEXIST;
	if (bus->count == bus->capacity) {
		size_t capacity = 2 * bus->capacity + 16;
		struct m1_mapping *grown = reallocarray(bus->mappings, capacity, sizeof(*grown));

		if (!grown)
			return -ENOMEM;
		bus->mappings = grown;
		bus->capacity = capacity;
	}
	memmove(&bus->mappings[at + 1], &bus->mappings[at], (bus->count - at) * sizeof(mapping));
	bus->mappings[at] = mapping;
	bus->count++;
	return 0;
}

int m1_bus_map(struct m1_bus *bus, struct m1_mapping mapping)
{
	int error;

	if (!mapping.memory || !mapping.size || last_address(&mapping) < mapping.address ||
	    (mapping.address | mapping.size) % MUNTIN_PAGE_SIZE ||
	    (uintptr_t)mapping.memory % sizeof(uint64_t))
		return -EINVAL;
	pthread_mutex_lock(&bus->lock);
	error = insert(bus, mapping);
	pthread_mutex_unlock(&bus->lock);
	return error;
}

static int remove_between(struct m1_bus *bus, uint64_t first, uint64_t last)
{
	size_t from = search(bus, first), to = from;

	while (to < bus->count && bus->mappings[to].address <= last)
		to++;
	if (to == from)
		return 0;
	if (bus->mappings[from].address < first || last_address(&bus->mappings[to - 1]) > last)
		return -EINVAL;
	memmove(&bus->mappings[from], &bus->mappings[to],
		(bus->count - to) * sizeof(*bus->mappings));
	bus->count -= to - from;
	return 0;
}

int m1_bus_unmap(struct m1_bus *bus, uint64_t address, uint64_t size)
{
	int error;

	if (!size)
		return 0;
	pthread_mutex_lock(&bus->lock);
	error = remove_between(bus, address, address + m1_min(size - 1, UINT64_MAX - address));
	pthread_mutex_unlock(&bus->lock);
	return error;
}

uint8_t *m1_bus_find(struct m1_bus *bus, uint64_t address, bool *writable)
{
	uint8_t *memory = NULL;
	size_t at;

	pthread_mutex_lock(&bus->lock);
	at = search(bus, address);
	if (at < bus->count && bus->mappings[at].address <= address) {
		memory = bus->mappings[at].memory + (address - bus->mappings[at].address);
		*writable = bus->mappings[at].writable;
	}
	pthread_mutex_unlock(&bus->lock);
	return memory;
}
