// SPDX-License-Identifier: MIT
/* Decodes the two-byte instructions, each into the instruction that it abbreviates. */
#include "decode.h"

enum {
	RA = 1,
	SP = 2
};

#define ILLEGAL m1_insn(M1_ILLEGAL, 0, 0, 0, 0)

/* Bits high to low of the instruction, which are bits from `to` upward of an immediate. */
static int32_t place(uint32_t half, unsigned int high, unsigned int low, unsigned int to)
{
	return (int32_t)(m1_bits(half, high, low) << to);
}

static int32_t small_immediate(uint32_t half)
{
	return m1_sign_extend(place(half, 12, 12, 5) | place(half, 6, 2, 0), 6);
}

static struct m1_insn decode_quadrant0(uint32_t half)
{
	unsigned int data = 8 + m1_bits(half, 4, 2), base = 8 + m1_bits(half, 9, 7);
	int32_t word = place(half, 12, 10, 3) | place(half, 6, 6, 2) | place(half, 5, 5, 6);
	int32_t dword = place(half, 12, 10, 3) | place(half, 6, 5, 6);
	int32_t frame = place(half, 12, 11, 4) | place(half, 10, 7, 6) | place(half, 6, 6, 2) |
			place(half, 5, 5, 3);

	switch (half >> 13) {
	case 0:
		return frame ? m1_insn(M1_ADDI, data, SP, 0, frame) : ILLEGAL;
	case 1:
		return m1_insn(M1_LD, M1_REG_FLOAT + data, base, 0, dword);
	case 2:
		return m1_insn(M1_LW, data, base, 0, word);
	case 3:
		return m1_insn(M1_LD, data, base, 0, dword);
	case 5:
		return m1_insn(M1_SD, 0, base, M1_REG_FLOAT + data, dword);
	case 6:
		return m1_insn(M1_SW, 0, base, data, word);
	case 7:
		return m1_insn(M1_SD, 0, base, data, dword);
	default:
		return ILLEGAL;
	}
}

static struct m1_insn decode_arithmetic(uint32_t half)
{
	static const uint8_t with_immediate[] = { M1_SRLI, M1_SRAI, M1_ANDI };
	static const uint8_t with_register[] = { M1_SUB,  M1_XOR,  M1_OR,      M1_AND,
						 M1_SUBW, M1_ADDW, M1_ILLEGAL, M1_ILLEGAL };
	unsigned int rd = 8 + m1_bits(half, 9, 7), kind = m1_bits(half, 11, 10);

	if (kind < ARRAY_SIZE(with_immediate))
		return m1_insn(with_immediate[kind], rd, rd, 0, small_immediate(half));
	return m1_insn(with_register[place(half, 12, 12, 2) | place(half, 6, 5, 0)], rd, rd,
		       8 + m1_bits(half, 4, 2), 0);
}

static struct m1_insn decode_quadrant1(uint32_t half)
{
	unsigned int rd = m1_bits(half, 11, 7);
	int32_t imm = small_immediate(half);

	switch (half >> 13) {
	case 0:
		return m1_insn(M1_ADDI, rd, rd, 0, imm);
	case 1:
		return rd ? m1_insn(M1_ADDIW, rd, rd, 0, imm) : ILLEGAL;
	case 2:
		return m1_insn(M1_LI, rd, 0, 0, imm);
	case 3:
		if (!imm)
			return ILLEGAL;
		if (rd != SP)
			return m1_insn(M1_LI, rd, 0, 0, imm * 4096);
		imm = place(half, 12, 12, 9) | place(half, 6, 6, 4) | place(half, 5, 5, 6) |
		      place(half, 4, 3, 7) | place(half, 2, 2, 5);
		return m1_insn(M1_ADDI, SP, SP, 0, m1_sign_extend(imm, 10));
	case 4:
		return decode_arithmetic(half);
	case 5:
		imm = place(half, 12, 12, 11) | place(half, 11, 11, 4) | place(half, 10, 9, 8) |
		      place(half, 8, 8, 10) | place(half, 7, 7, 6) | place(half, 6, 6, 7) |
		      place(half, 5, 3, 1) | place(half, 2, 2, 5);
		return m1_insn(M1_JAL, 0, 0, 0, m1_sign_extend(imm, 12) / 2);
	default:
		imm = place(half, 12, 12, 8) | place(half, 11, 10, 3) | place(half, 6, 5, 6) |
		      place(half, 4, 3, 1) | place(half, 2, 2, 5);
		return m1_insn(half >> 13 == 6 ? M1_BEQ : M1_BNE, 0, 8 + rd % 8, 0,
			       m1_sign_extend(imm, 9) / 2);
	}
}

static struct m1_insn decode_jump_or_move(uint32_t half)
{
	unsigned int rd = m1_bits(half, 11, 7), rs2 = m1_bits(half, 6, 2);
	bool second_form = m1_bits(half, 12, 12);

	if (rs2)
		return m1_insn(M1_ADD, rd, second_form ? rd : 0, rs2, 0);
	if (rd)
		return m1_insn(M1_JALR, second_form ? RA : 0, rd, 0, 0);
	return second_form ? m1_insn(M1_SYSTEM, 0, 0, 0, RV_EBREAK) : ILLEGAL;
}

static struct m1_insn decode_quadrant2(uint32_t half)
{
	unsigned int rd = m1_bits(half, 11, 7), rs2 = m1_bits(half, 6, 2);
	int32_t load_word = place(half, 12, 12, 5) | place(half, 6, 4, 2) | place(half, 3, 2, 6);
	int32_t load_dword = place(half, 12, 12, 5) | place(half, 6, 5, 3) | place(half, 4, 2, 6);
	int32_t store_word = place(half, 12, 9, 2) | place(half, 8, 7, 6);
	int32_t store_dword = place(half, 12, 10, 3) | place(half, 9, 7, 6);

	switch (half >> 13) {
	case 0:
		return m1_insn(M1_SLLI, rd, rd, 0, small_immediate(half));
	case 1:
		return m1_insn(M1_LD, M1_REG_FLOAT + rd, SP, 0, load_dword);
	case 2:
		return rd ? m1_insn(M1_LW, rd, SP, 0, load_word) : ILLEGAL;
	case 3:
		return rd ? m1_insn(M1_LD, rd, SP, 0, load_dword) : ILLEGAL;
	case 4:
		return decode_jump_or_move(half);
	case 5:
		return m1_insn(M1_SD, 0, SP, M1_REG_FLOAT + rs2, store_dword);
	case 6:
		return m1_insn(M1_SW, 0, SP, rs2, store_word);
	default:
		return m1_insn(M1_SD, 0, SP, rs2, store_dword);
	}
}

struct m1_insn m1_decode_compressed(uint32_t half)
{
	switch (half & 3) {
	case 0:
		return decode_quadrant0(half);
	case 1:
		return decode_quadrant1(half);
	default:
		return decode_quadrant2(half);
	}
}
