/* SPDX-License-Identifier: MIT */
/* The self-test's steps for the hardware: the path to the cores, and each core's engines. */
#include <stdio.h>

#include "bench.h"

/* Several, so that one lost interrupt, which does no harm, is not taken for a dead one. */
#define ROUND_TRIPS 7

/*
 * Without interrupts jobs still end, once the watchdog polls. A busy host makes them just
 * as late, so interrupts are counted, and nothing is timed.
 */
static bool check_round_trip(struct bench *bench)
{
	struct accel_error error;
	uint64_t before, after;
	bool counted = !accel_device_interrupts(bench->device, &before, &error);

	for (unsigned int i = 0; i < ROUND_TRIPS; i++)
		if (!bench_run(bench))
			return false;
	if (counted && !accel_device_interrupts(bench->device, &after, &error))
		return after != before || bench_fail(bench, "jobs end, but no interrupt arrives");
	printf("# interrupts are not checked: %s\n", error.message);
	return true;
}

/* Copies an array's floats from one segment to another, through the scratchpad. */
static void add_loop(struct bench *bench, uint8_t to, uint8_t from, uint8_t channel)
{
	const struct muntin_operand scratchpad = {
		.space = MUNTIN_SPACE_SCRATCHPAD,
		.offset = BENCH_SCRATCH,
		.channel = channel,
	};
	struct nest transfer = {
		.kind = MUNTIN_CMD_TRANSFER,
		.nr_operands = 2,
		.operands = { scratchpad, { .space = from, .channel = channel } },
		.dims = { DIM(PARALLEL, BENCH_ELEMENTS, 1, 1) },
	};

	bench_add(bench, &transfer);
	transfer.operands[0] = (struct muntin_operand){ .space = to, .channel = channel };
	transfer.operands[1] = scratchpad;
	bench_add(bench, &transfer);
}

static bool check_channel(struct bench *bench, enum muntin_engine channel)
{
	const unsigned char *to = bench_array(bench, 0), *from = bench_array(bench, 1);

	add_loop(bench, 0, 1, channel);
	if (!bench_run(bench))
		return false;
	for (unsigned int i = 0; i < BENCH_ELEMENTS * sizeof(float); i++)
		if (to[i] != from[i])
			return bench_fail(bench,
					  "byte %u went out as 0x%02x and came back as 0x%02x", i,
					  from[i], to[i]);
	return bench_used(bench, channel);
}

static bool check_dma0(struct bench *bench)
{
	return check_channel(bench, MUNTIN_ENGINE_DMA0);
}

static bool check_dma1(struct bench *bench)
{
	return check_channel(bench, MUNTIN_ENGINE_DMA1);
}

static bool expect_fault(struct bench *bench, uint32_t status, uint64_t address, const char *access)
{
	if (bench_run(bench))
		return bench_fail(bench, "%s did not fault", access);
	if (bench->result.status != status)
		return false;
	return bench->result.value == address ||
	       bench_fail(bench, "%s at %#llx was reported at %#llx", access,
			  (unsigned long long)address, bench->result.value);
}

static bool check_mmu(struct bench *bench)
{
	add_loop(bench, 0, SEGMENT_UNMAPPED, 0);
	if (!expect_fault(bench, MUNTIN_STATUS_PAGE_UNMAPPED, UNMAPPED_ADDRESS,
			  "a read of an unmapped page"))
		return false;
	bench_reset(bench, 0, 1);
	add_loop(bench, SEGMENT_READ_ONLY, 1, 0);
	if (!expect_fault(bench, MUNTIN_STATUS_PAGE_PROTECTED,
			  accel_buffer_address(bench->buffers[SEGMENT_READ_ONLY]),
			  "a write to a read-only page"))
		return false;
	/* The device must work again afterwards. */
	bench_reset(bench, 0, 2);
	return check_dma0(bench);
}

static bool check_vector(struct bench *bench)
{
	return check_elementwise(bench) && bench_used(bench, MUNTIN_ENGINE_VECTOR);
}

static bool check_matrix(struct bench *bench)
{
	return check_product(bench, 32, 32, 32) && bench_used(bench, MUNTIN_ENGINE_MATRIX);
}

const struct step path_steps[] = {
	{ "queue round trip", check_round_trip,
	  "the doorbell, the completion ring and its MSI-X interrupt; if a core is named, the DMA by which it fetches commands" },
	{ "DMA loop-back", check_dma0,
	  "bus mastering, the IOMMU's mappings, the page tables, and DMA channel 0 of core 0" },
	{ "MMU fault caught", check_mmu,
	  "that the MMU honours the valid and write bits, and that a fault ends only its job" },
	{ 0 },
};

const struct step engine_steps[] = {
	{ "DMA channel 0", check_dma0, "that channel, and the core's scratchpad" },
	{ "DMA channel 1", check_dma1, "that channel; the core's other one works" },
	{ "vector engine", check_vector, "that engine; the core's DMA works" },
	{ "matrix engine", check_matrix, "that engine; the core's DMA and vector engine work" },
	{ 0 },
};
