/* SPDX-License-Identifier: MIT */
/* Programs the DMA channels. A shape that is too deep or too large becomes a loop. */
#include "compute/dma.h"

/* Within the hardware's limits on both runs and bytes. */
#define MAX_BYTES (1 << 24)

__attribute__((noinline)) void dma_shape_deepen(struct dma_shape *shape, struct dma_level level)
{
	struct dma_level *smallest = ++shape->top;

	*smallest = level;
	for (struct dma_level *other = &shape->levels[1]; other < &shape->levels[MUNTIN_DMA_DIMS];
	     other++) {
		if (other->size < smallest->size)
			smallest = other;
	}
	*shape->top = *smallest;
	*smallest = level;
}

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

/* Programs the levels up to `top`, with `count` in place of that one's size. */
static inline void set_levels(volatile struct muntin_dma_regs *dma, const struct dma_level *levels,
			      const struct dma_level *top, int64_t count)
{
	set_sizes(dma, pair(1, 1), pair(1, 1));
#pragma GCC unroll 4
	for (size_t i = 0; i < MUNTIN_DMA_DIMS; i++) {
		if (i) {
			dma->src_stride[i - 1] = levels[i].src_stride;
			dma->dst_stride[i - 1] = levels[i].dst_stride;
		}
		if (&levels[i] == top) {
			dma->size[i] = count;
			return;
		}
		dma->size[i] = levels[i].size;
	}
}

/* `bytes` are those of the levels up to `top`. */
static __attribute__((noinline)) void launch_in_parts(volatile struct muntin_dma_regs *dma,
						      uint64_t start, uint64_t dst, uint64_t src,
						      const struct dma_level *levels,
						      const struct dma_level *top, double bytes)
{
	double inner = bytes / (double)top->size;
	bool fits = top < levels + MUNTIN_DMA_DIMS && (inner <= MAX_BYTES || top == levels);
	int64_t step = fits ? (int64_t)max((uint64_t)(MAX_BYTES / inner), 1) : 1;

	for (int64_t done = 0; done < top->size; done += step) {
		uint64_t to = dst + done * top->dst_stride, from = src + done * top->src_stride;

		if (fits) {
			set_levels(dma, levels, top, (int64_t)min(top->size - done, step));
			launch(dma, start, to, from);
		} else {
			launch_in_parts(dma, start, to, from, levels, top - 1, inner);
		}
	}
}

void dma_move(size_t channel, uint64_t start, uint64_t dst, uint64_t src,
	      const struct dma_shape *shape)
{
	volatile struct muntin_dma_regs *dma = &CORE->dma[channel];

	if (shape->top >= shape->levels + MUNTIN_DMA_DIMS || shape->bytes > MAX_BYTES) {
		launch_in_parts(dma, start, dst, src, shape->levels, shape->top, shape->bytes);
		return;
	}
	set_levels(dma, shape->levels, shape->top, shape->top->size);
	launch(dma, start, dst, src);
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
