/* SPDX-License-Identifier: MIT */
/* The host's side of the PCIe link: which memory answers which bus address. */
#ifndef M1_BUS_H
#define M1_BUS_H

#include <pthread.h>

#include "base.h"

struct m1_mapping {
	uint64_t address;
	uint64_t size;
	uint8_t *memory;
	bool writable;
};

struct m1_bus {
	pthread_mutex_t lock; /* guards the rest, so that mapping need not pause the device */
	struct m1_mapping *mappings; /* in order of address */
	size_t count;
	size_t capacity;
};

void m1_bus_init(struct m1_bus *bus);
void m1_bus_fini(struct m1_bus *bus);
int m1_bus_map(struct m1_bus *bus, struct m1_mapping mapping);
int m1_bus_unmap(struct m1_bus *bus, uint64_t address, uint64_t size);

/* Returns NULL where nothing answers. The rest of the address's page follows the pointer. */
uint8_t *m1_bus_find(struct m1_bus *bus, uint64_t address, bool *writable);

#endif
