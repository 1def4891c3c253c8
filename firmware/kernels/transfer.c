/* SPDX-License-Identifier: MIT */
/* A strided copy by DMA alone: to or from the host, or between scratchpads. */
#include "compute/dma.h"
#include "kernels/kernels.h"

enum {
	DST,
	SRC
};

static struct dma_shape shape;
static uint64_t start;

/* The cores whose scratchpads hold the operand, or none for this core's and for the host. */
static uint64_t other_cores(unsigned int operand)
{
	uint64_t cores = nest.operands[operand].cores;

	if (!cores)
		return 0;
	require(!operand_in_host(operand) && !(cores >> CORE->nr_cores));
	return cores == BIT(CORE->core) ? 0 : cores;
}

static uint64_t choose_start(void)
{
	uint64_t to = other_cores(DST), from = other_cores(SRC);

	if (operand_in_host(SRC)) {
		require(!operand_in_host(DST));
		return MUNTIN_DMA_READ | to << MUNTIN_DMA_CORES_SHIFT;
	}
	if (operand_in_host(DST)) {
		require(!from);
		return MUNTIN_DMA_WRITE;
	}
	require(!(to && from) && at_most_one(to | from));
	return (from ? MUNTIN_DMA_GET : MUNTIN_DMA_PUT) | (to | from) << MUNTIN_DMA_CORES_SHIFT;
}

static void plan(void)
{
	dim_set dims = nest.dims_of[MUNTIN_ROLE_PARALLEL];

	require(operand_type(DST) == operand_type(SRC) && !operand_is_position(SRC));
	start = choose_start();
	dma_shape_init(&shape, nest.unit[DST]);
	while (dims) {
		unsigned int next = nest_densest(dims, DST);
		const struct muntin_dim *dim = &nest.dims[next];

		dma_shape_repeat(&shape, dim->size, operand_stride(DST, dim),
				 operand_stride(SRC, dim));
		dims &= ~BIT(next);
	}
}

static void run(void)
{
	dma_move(nest.operands[DST].channel, start, nest.base[DST], nest.base[SRC], &shape);
}

const struct kernel kernel_transfer = {
	.size = sizeof(struct muntin_cmd_nest),
	.min_operands = 2,
	.max_operands = 2,
	.remote = true,
	.roles = { ROLE(PARALLEL), ROLE(PARALLEL) },
	.plan = plan,
	.run = run,
};
