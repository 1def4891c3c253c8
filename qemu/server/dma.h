/* SPDX-License-Identifier: MIT */
/* The guest memory that the client has offered, and the device's sight of it. */
#ifndef SERVER_DMA_H
#define SERVER_DMA_H

#include <sys/queue.h>

#include "muntin_device.h"

/* Starts zeroed but for the device. Functions that can fail return a negative errno. */
struct dma_space {
	struct muntin_device *device;
	void *ranges; /* a tsearch() tree of struct dma_range */
	LIST_HEAD(, dma_file) files;
	bool enabled; /* whether the device sees the ranges */
};

/* The caller keeps `fd`. */
int dma_map(struct dma_space *space, uint64_t address, uint64_t size, int fd, uint64_t offset,
	    bool writable);

/* Removes every range that touches [first, last]. */
void dma_unmap(struct dma_space *space, uint64_t first, uint64_t last);

/* Follows the Bus Master bit. While it is clear, every access by the device fails. */
int dma_enable(struct dma_space *space, bool enabled);

#endif
