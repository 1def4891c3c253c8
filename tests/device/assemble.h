/* SPDX-License-Identifier: MIT */
/* Just enough of a RISC-V assembler to write programs whose every cycle is known. */
#ifndef TEST_ASSEMBLE_H
#define TEST_ASSEMBLE_H

#include <assert.h>
#include <string.h>

#include "cpu/decode.h"

enum {
	ZERO,
	RA,
	SP,
	T0 = 5,
	T1,
	T2,
	S0,
	S1,
	A0,
	A1,
	A2,
	A3,
	A7 = 17,
	T5 = 30,
	T6
};

#define NOP 0x00000013
#define ECALL 0x00000073
#define MRET 0x30200073
#define WFI 0x10500073

struct code {
	uint8_t *bytes;
	size_t size, room;
	uint64_t cycles; /* that it takes so far, if nothing stalls */
};

static inline void emit_bytes(struct code *code, const void *bytes, size_t size)
{
	assert(code->size + size <= code->room);
	memcpy(code->bytes + code->size, bytes, size);
	code->size += size;
}

static inline void emit(struct code *code, uint32_t word)
{
	emit_bytes(code, &word, sizeof(word));
	code->cycles++;
}

static inline uint32_t i_type(uint32_t opcode, uint32_t funct3, uint32_t rd, uint32_t rs1,
			      int64_t imm)
{
	return (uint32_t)imm << 20 | rs1 << 15 | funct3 << 12 | rd << 7 | opcode;
}

static inline uint32_t s_type(uint32_t opcode, uint32_t funct3, uint32_t rs2, uint32_t rs1,
			      int64_t imm)
{
	return i_type(opcode, funct3, imm & 31, rs1, (imm & ~31) | rs2);
}

static inline uint32_t addi(uint32_t rd, uint32_t rs1, int64_t imm)
{
	return i_type(RV_OP_IMM, 0, rd, rs1, imm);
}

static inline uint32_t ld(uint32_t rd, uint32_t base, int64_t offset)
{
	return i_type(RV_LOAD, 3, rd, base, offset);
}

static inline uint32_t sd(uint32_t source, uint32_t base, int64_t offset)
{
	return s_type(RV_STORE, 3, source, base, offset);
}

static inline uint32_t csrrw(uint32_t rd, uint32_t csr, uint32_t rs1)
{
	return i_type(RV_SYSTEM, 1, rd, rs1, csr);
}

static inline uint32_t csrr(uint32_t rd, uint32_t csr)
{
	return i_type(RV_SYSTEM, 2, rd, ZERO, csr);
}

static inline uint32_t branch(uint32_t funct3, uint32_t rs1, uint32_t rs2, int64_t offset)
{
	return s_type(RV_BRANCH, funct3, rs2, rs1,
		      (offset >> 1 & 0x800) | (offset & 0x7fe) | (offset >> 11 & 1));
}

static inline uint32_t jal(uint32_t rd, int64_t offset)
{
	return (offset >> 20 & 1) << 31 | (offset & 0x7fe) << 20 | (offset >> 11 & 1) << 20 |
	       (offset & 0xff000) | rd << 7 | RV_JAL;
}

#define CONSTANT_CYCLES 3

/* Loads a constant that lies among the instructions. */
static inline void emit_constant(struct code *code, uint32_t rd, uint64_t value)
{
	emit(code, rd << 7 | RV_AUIPC);
	emit(code, ld(rd, rd, 12));
	emit(code, jal(ZERO, 12));
	emit_bytes(code, &value, sizeof(value));
}

#endif
