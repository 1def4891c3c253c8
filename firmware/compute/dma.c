/* SPDX-License-Identifier: MIT */
/* Programs the DMA channels. Levels beyond the hardware's four become a loop of operations. */
#include "compute/dma.h"

static void set_sizes(volatile struct muntin_dma_regs *dma, uint64_t inner, uint64_t outer)
{
	volatile uint64_t *pairs = (volatile uint64_t *)dma->size;

	pairs[0] = inner;
	pairs[1] = outer;
}

static uint64_t pair(uint32_t first, uint32_t second)
{
	return first | (uint64_t)second << 32;
}

static void launch(volatile struct muntin_dma_regs *dma, uint64_t start, uint64_t dst, uint64_t src)
{
	dma->src = src;
	dma->dst = dst;
	dma->start = start;
}

static __attribute__((noinline)) void launch_levels(volatile struct muntin_dma_regs *dma,
						    uint64_t start, uint64_t dst, uint64_t src,
						    const struct dma_shape *shape,
						    unsigned int level)
{
	for (uint32_t i = 0; i < shape->size[level]; i++) {
		if (level == MUNTIN_DMA_DIMS)
			launch(dma, start, dst, src);
		else
			launch_levels(dma, start, dst, src, shape, level - 1);
		src += shape->src_stride[level];
		dst += shape->dst_stride[level];
	}
}

void dma_move(unsigned int channel, uint64_t start, uint64_t dst, uint64_t src,
	      const struct dma_shape *shape)
{
	volatile struct muntin_dma_regs *dma = &CORE->dma[channel];
	const uint64_t *sizes = (const uint64_t *)shape->size;

	set_sizes(dma, sizes[0], sizes[1]);
	for (unsigned int level = 1; level < MUNTIN_DMA_DIMS && level <= shape->top; level++) {
		dma->src_stride[level - 1] = shape->src_stride[level];
		dma->dst_stride[level - 1] = shape->dst_stride[level];
	}
	if (shape->top < MUNTIN_DMA_DIMS)
		launch(dma, start, dst, src);
	else
		launch_levels(dma, start, dst, src, shape, shape->top);
}

void dma_move_run(unsigned int channel, uint64_t start, uint64_t dst, uint64_t src, uint32_t bytes)
{
	volatile struct muntin_dma_regs *dma = &CORE->dma[channel];

	set_sizes(dma, pair(bytes, 1), pair(1, 1));
	launch(dma, start, dst, src);
}

void dma_move_rows(unsigned int channel, uint64_t start, uint64_t dst, uint64_t src,
		   const struct dma_rows *rows)
{
	volatile struct muntin_dma_regs *dma = &CORE->dma[channel];

	set_sizes(dma, pair(rows->bytes, rows->count), pair(1, 1));
	dma->src_stride[0] = dma->dst_stride[0] = rows->pitch;
	dma->list = rows->list;
	launch(dma, start, dst, src);
}
