/* SPDX-License-Identifier: MIT */
/* The PCIe function: the device model behind its configuration space, bus and interrupts. */
#ifndef SERVER_FUNCTION_H
#define SERVER_FUNCTION_H

#include <pthread.h>

#include "config.h"
#include "dma.h"
#include "muntin_regs.h"

struct function {
	struct muntin_device *device;
	struct config_space config;
	struct dma_space dma;
	pthread_mutex_t irq_lock; /* the device interrupts from its own threads */
	int irq_fds[MUNTIN_NR_IRQS]; /* an eventfd or -1; under irq_lock */
};

bool function_init(struct function *function, const struct muntin_device_config *config,
		   char *error, size_t error_size);
void function_destroy(struct function *function);

/* A reset keeps the client's memory and eventfds. Detaching gives them up too. */
void function_reset(struct function *function);
void function_detach(struct function *function);

/* Regions are numbered as in VFIO. One that does not exist has size zero. */
uint64_t function_region_size(unsigned int region);

/* These return a negative errno. */
int function_read(struct function *function, unsigned int region, uint64_t offset, void *data,
		  size_t size);
int function_write(struct function *function, unsigned int region, uint64_t offset,
		   const void *data, size_t size);

/* Takes over `fd`, which may be -1. */
void function_route_irq(struct function *function, unsigned int irq, int fd);
void function_raise_irq(struct function *function, unsigned int irq);

#endif
