/* SPDX-License-Identifier: MIT */
/* MUNTIN_CMD_TRANSFER: a strided copy by DMA alone, to or from the host or between scratchpads. */
#ifndef FIRMWARE_TRANSFER_H
#define FIRMWARE_TRANSFER_H

#include "compute/dma.h"
#include "compute/list.h"

struct transfer {
	uint64_t channel, start;
	uint64_t dst, src;
	struct dma_shape shape;
};

/* Checks the descriptor, and makes it the arguments of dma_move(). */
void transfer_read(struct transfer *transfer, struct descriptor descriptor);

#endif
