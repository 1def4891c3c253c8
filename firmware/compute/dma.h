/* SPDX-License-Identifier: MIT */
/*
 * The DMA channels. `start` is an engine start word: a mode, and perhaps some cores.
 * Like every engine call, these return once the operation is queued.
 */
#ifndef FIRMWARE_DMA_H
#define FIRMWARE_DMA_H

#include "compute/core.h"

/* A strided copy of any rank. Level 0 is the contiguous run, in bytes, and has no stride. */
struct dma_shape {
	_Alignas(8) uint32_t size[MUNTIN_MAX_DIMS + 1];
	uint32_t top; /* the outermost level */
	int64_t src_stride[MUNTIN_MAX_DIMS + 1];
	int64_t dst_stride[MUNTIN_MAX_DIMS + 1];
};

/* The shape of one run. */
static inline void dma_shape_init(struct dma_shape *shape, uint32_t bytes)
{
	shape->top = 0;
	shape->size[0] = bytes;
	shape->size[1] = shape->size[2] = shape->size[3] = 1;
	shape->src_stride[0] = shape->dst_stride[0] = 1;
}

/* Repeats the shape. The hardware never merges runs, so this does wherever it can. */
static inline void dma_shape_repeat(struct dma_shape *shape, uint32_t count, int64_t dst_stride,
				    int64_t src_stride)
{
	uint32_t top = shape->top;
	int64_t size = shape->size[top];

	if (count == 1)
		return;
	if (src_stride == size * shape->src_stride[top] &&
	    dst_stride == size * shape->dst_stride[top] && size * count <= INT32_MAX) {
		shape->size[top] = size * count;
		return;
	}
	shape->top = ++top;
	shape->size[top] = count;
	shape->src_stride[top] = src_stride;
	shape->dst_stride[top] = dst_stride;
}

void dma_move(unsigned int channel, uint64_t start, uint64_t dst, uint64_t src,
	      const struct dma_shape *shape);
void dma_move_run(unsigned int channel, uint64_t start, uint64_t dst, uint64_t src, uint32_t bytes);

/* Runs that lie `pitch` apart on one side, and at a list's offsets on the side `start` names. */
struct dma_rows {
	uint32_t list;
	uint32_t count;
	uint32_t bytes;
	int32_t pitch;
};

void dma_move_rows(unsigned int channel, uint64_t start, uint64_t dst, uint64_t src,
		   const struct dma_rows *rows);

#endif
