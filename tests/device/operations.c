// SPDX-License-Identifier: MIT
/* Writes the instructions with which one of the rig's cores drives its engines. */
#include "rig.h"

#define CSR_MCYCLE 0xb00
#define REPORT_ADDRESS (MUNTIN_MIN_SCRATCHPAD - 4096)

void emit_delay_until(struct rig_core *core, uint64_t cycle)
{
	struct code *code = &core->code;

	assert(cycle >= code->cycles);
	if (cycle - code->cycles > 8) {
		uint64_t rounds = (cycle - code->cycles - CONSTANT_CYCLES) / 2;

		emit_constant(code, T2, rounds);
		emit(code, addi(T2, T2, -1));
		emit(code, branch(1, T2, ZERO, -4));
		code->cycles += 2 * (rounds - 1);
	}
	while (code->cycles < cycle)
		emit(code, NOP);
}

static uint64_t store_register(struct rig_core *core, size_t offset, uint64_t value, uint64_t at)
{
	emit_constant(&core->code, T0, value);
	if (at)
		emit_delay_until(core, at);
	emit(&core->code, sd(T0, S0, (int64_t)offset));
	return core->code.cycles - 1;
}

uint64_t emit_store(struct rig_core *core, uint64_t address, uint64_t value)
{
	emit_constant(&core->code, T0, value);
	emit_constant(&core->code, T1, address);
	emit(&core->code, sd(T0, T1, 0));
	return core->code.cycles - 1;
}

uint64_t emit_load(struct rig_core *core, uint64_t address)
{
	emit_constant(&core->code, T1, address);
	emit(&core->code, ld(A0, T1, 0));
	return core->code.cycles - 1;
}

void emit_clock(struct rig_core *core)
{
	emit(&core->code, csrr(A0, CSR_MCYCLE));
}

void emit_report(struct rig_core *core, size_t slot)
{
	size_t offset = slot * sizeof(uint64_t);

	emit_constant(&core->code, T1, MUNTIN_MAP_SCRATCHPAD + REPORT_ADDRESS + offset);
	emit(&core->code, sd(A0, T1, 0));
	emit_dma(core, 1,
		 plain_dma(MUNTIN_DMA_WRITE, RIG_DATA + offset, REPORT_ADDRESS + offset,
			   sizeof(uint64_t)),
		 0);
}

uint64_t emit_wait(struct rig_core *core, unsigned int semaphore, uint64_t count)
{
	return store_register(core, offsetof(struct muntin_core_regs, wait),
			      semaphore | count << MUNTIN_WAIT_COUNT_SHIFT, 0);
}

/* Writes the words that differ from what the registers hold, and then the last. */
static uint64_t emit_descriptor(struct rig_core *core, void *held, const void *wanted, size_t size,
				uint64_t at)
{
	size_t base = (uint8_t *)held - (uint8_t *)&core->regs, last = size - sizeof(uint64_t);
	uint64_t value;

	for (size_t i = 0; i < last; i += sizeof(value)) {
		memcpy(&value, (const uint8_t *)wanted + i, sizeof(value));
		if (memcmp((uint8_t *)held + i, &value, sizeof(value)) != 0)
			store_register(core, base + i, value, 0);
	}
	memcpy(held, wanted, size);
	memcpy(&value, (const uint8_t *)wanted + last, sizeof(value));
	return store_register(core, base + last, value, at);
}

uint64_t emit_dma(struct rig_core *core, unsigned int channel, struct muntin_dma_regs regs,
		  uint64_t at)
{
	for (int i = 1; i < MUNTIN_DMA_DIMS; i++)
		regs.size[i] += !regs.size[i];
	return emit_descriptor(core, &core->regs.dma[channel], &regs, sizeof(regs), at);
}

uint64_t emit_matrix(struct rig_core *core, struct muntin_matrix_regs regs, uint64_t at)
{
	return emit_descriptor(core, &core->regs.matrix, &regs, sizeof(regs), at);
}

uint64_t emit_vector(struct rig_core *core, struct muntin_vector_regs regs, uint64_t at)
{
	for (int i = 1; i < MUNTIN_VECTOR_DIMS; i++)
		regs.size[i] += !regs.size[i];
	return emit_descriptor(core, &core->regs.vector, &regs, sizeof(regs), at);
}

struct muntin_matrix_regs plain_matrix(uint64_t start, uint16_t m, uint16_t n, uint16_t k)
{
	int32_t size = (int32_t)muntin_dtype_size(start & 0xf);

	return (struct muntin_matrix_regs){
		.c = { 0, 4 * n },
		.a = { 1 << 18, size * (start & MUNTIN_MATRIX_TRANSPOSE_A ? m : k) },
		.b = { 2 << 18, size * (start & MUNTIN_MATRIX_TRANSPOSE_B ? k : n) },
		.m = m,
		.n = n,
		.k = k,
		.start = start,
	};
}

struct muntin_vector_regs plain_vector(enum muntin_op op, enum muntin_dtype compute,
				       enum muntin_dtype type, uint32_t columns, uint32_t rows)
{
	struct muntin_vector_regs regs = { .size = { columns, rows, 1 },
					   .start = op | compute << MUNTIN_VECTOR_COMPUTE_SHIFT };
	int32_t size = (int32_t)muntin_dtype_size(type), pitch = size * (int32_t)columns;

	for (uint32_t i = 0; i < ARRAY_SIZE(regs.operand); i++) {
		regs.operand[i] =
			(struct muntin_vector_operand){ i << 16,
							{ size, pitch, pitch * (int32_t)rows } };
		regs.start |= (uint64_t)type << MUNTIN_VECTOR_TYPE_SHIFT(i);
	}
	return regs;
}
