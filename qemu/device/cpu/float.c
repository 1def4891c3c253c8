// SPDX-License-Identifier: MIT
/* The instructions of the F and D extensions, other than loads and stores. */
#include <math.h>
#include <string.h>

#include "hart.h"
#include "ieee.h"

/* Values of funct5 under RV_OP_FP. */
enum {
	FADD = 0x00,
	FSUB = 0x01,
	FMUL = 0x02,
	FDIV = 0x03,
	FSGNJ = 0x04,
	FMINMAX = 0x05,
	FCVT_FLOAT = 0x08,
	FSQRT = 0x0b,
	FCOMPARE = 0x14,
	FCVT_TO_INTEGER = 0x18,
	FCVT_FROM_INTEGER = 0x1a,
	FMV_TO_INTEGER = 0x1c,
	FMV_FROM_INTEGER = 0x1e,
};

#define DYNAMIC_ROUNDING 7
#define SINGLE_NAN 0x7fc00000

/* One instruction in progress. */
struct operation {
	struct m1_hart *hart;
	const struct m1_insn *insn;
	bool is_double;
	unsigned int funct3;
	struct m1_ieee ieee;
};

static struct m1_format format_of(bool is_double)
{
	return is_double ? M1_DOUBLE : M1_SINGLE;
}

static uint64_t read_bits(const struct m1_hart *hart, unsigned int reg, bool is_double)
{
	uint64_t bits = hart->regs[M1_REG_FLOAT + reg];

	if (is_double)
		return bits;
	return bits >= M1_NAN_BOX ? (uint32_t)bits : SINGLE_NAN;
}

static struct m1_real read_real(const struct operation *op, unsigned int reg)
{
	return m1_real_unpack(op->ieee.format, read_bits(op->hart, reg, op->is_double));
}

static double read_host(const struct operation *op, unsigned int reg)
{
	uint64_t bits = read_bits(op->hart, reg, op->is_double);
	double wide;
	float narrow;

	memcpy(&wide, &bits, sizeof(wide));
	memcpy(&narrow, &bits, sizeof(narrow));
	return op->is_double ? wide : narrow;
}

static bool write_bits(const struct operation *op, uint64_t bits)
{
	op->hart->regs[M1_REG_FLOAT + m1_bits(op->insn->imm, 11, 7)] =
		op->is_double ? bits : bits | M1_NAN_BOX;
	return true;
}

static bool write_integer(const struct operation *op, uint64_t value)
{
	op->hart->regs[op->insn->rd] = value;
	return true;
}

static bool can_round(const struct operation *op)
{
	return op->ieee.rounding <= M1_NEAREST_AWAY;
}

static bool write_real(struct operation *op, struct m1_real value)
{
	return can_round(op) && write_bits(op, m1_real_pack(&op->ieee, value));
}

/*
 * The host's arithmetic serves when it rounds alike and no new flag can arise:
 * the inexact flag is up already, and the result is far from both ends of the range.
 */
static bool host_may_serve(const struct operation *op)
{
	return op->ieee.rounding == M1_NEAREST_EVEN && (op->ieee.flags & M1_INEXACT);
}

static bool write_host(const struct operation *op, double wide)
{
	uint64_t bits = 0;

	if (!(fabs(wide) > 0x1p-120 && fabs(wide) < 0x1p120))
		return false;
	if (op->is_double) {
		memcpy(&bits, &wide, sizeof(wide));
	} else {
		float narrow = (float)wide;

		memcpy(&bits, &narrow, sizeof(narrow));
	}
	return write_bits(op, bits);
}

static bool fused(struct operation *op, bool negate_product, bool negate_addend)
{
	unsigned int rs1 = op->insn->rs1, rs2 = op->insn->rs2, rs3 = m1_bits(op->insn->imm, 31, 27);

	if (host_may_serve(op)) {
		double x = negate_product ? -read_host(op, rs1) : read_host(op, rs1);
		double z = negate_addend ? -read_host(op, rs3) : read_host(op, rs3);
		double y = read_host(op, rs2);

		if (write_host(op, op->is_double ? fma(x, y, z) : fmaf(x, y, z)))
			return true;
	}

	struct m1_real product =
		m1_real_multiply(&op->ieee, read_real(op, rs1), read_real(op, rs2));
	struct m1_real addend = read_real(op, rs3);

	product.negative ^= negate_product;
	addend.negative ^= negate_addend;
	return write_real(op, m1_real_add(&op->ieee, product, addend));
}

static bool arithmetic(struct operation *op, unsigned int funct5)
{
	if (host_may_serve(op)) {
		/* A double has so many more bits that rounding a float's result twice is exact. */
		double x = read_host(op, op->insn->rs1), y = read_host(op, op->insn->rs2);
		double sum = funct5 == FSUB ? x - y : x + y;

		if (write_host(op, funct5 == FDIV ? x / y : funct5 == FMUL ? x * y : sum))
			return true;
	}

	struct m1_real a = read_real(op, op->insn->rs1), b = read_real(op, op->insn->rs2);

	if (funct5 == FMUL)
		return write_real(op, m1_real_multiply(&op->ieee, a, b));
	if (funct5 == FDIV)
		return write_real(op, m1_real_divide(&op->ieee, a, b));
	b.negative ^= funct5 == FSUB;
	return write_real(op, m1_real_add(&op->ieee, a, b));
}

static bool inject_sign(const struct operation *op)
{
	uint64_t a = read_bits(op->hart, op->insn->rs1, op->is_double);
	uint64_t b = read_bits(op->hart, op->insn->rs2, op->is_double);
	uint64_t sign = op->is_double ? 1ULL << 63 : 1ULL << 31, sources[] = { b, ~b, a ^ b };

	return op->funct3 < 3 && write_bits(op, (a & ~sign) | (sources[op->funct3] & sign));
}

/* Raises the invalid flag for a signaling NaN among the two sources, or for any NaN. */
static void check_nans(struct operation *op, bool quiet_too)
{
	for (int i = 0; i < 2; i++) {
		struct m1_real source = read_real(op, i ? op->insn->rs2 : op->insn->rs1);

		if (quiet_too ? m1_real_is_nan(source) : source.kind == M1_SIGNALING_NAN)
			op->ieee.flags |= M1_INVALID;
	}
}

static bool min_or_max(struct operation *op)
{
	double a = read_host(op, op->insn->rs1), b = read_host(op, op->insn->rs2);
	bool a_less = a < b || (a == b && signbit(a));
	bool take_a = isnan(b) || (!isnan(a) && a_less != op->funct3);

	check_nans(op, false);
	return op->funct3 < 2 &&
	       write_real(op, read_real(op, take_a ? op->insn->rs1 : op->insn->rs2));
}

static bool compare(struct operation *op)
{
	enum {
		LESS_OR_EQUAL,
		LESS,
		EQUAL
	};
	double a = read_host(op, op->insn->rs1), b = read_host(op, op->insn->rs2);
	bool results[] = { [LESS_OR_EQUAL] = a <= b, [LESS] = a < b, [EQUAL] = a == b };

	if (isunordered(a, b))
		check_nans(op, op->funct3 != EQUAL);
	return op->funct3 <= EQUAL && write_integer(op, results[op->funct3]);
}

static uint64_t classify(const struct operation *op)
{
	struct m1_real a = read_real(op, op->insn->rs1);
	unsigned int from_zero = a.kind == M1_ZERO ? 0 : 3;

	if (m1_real_is_nan(a))
		return a.kind == M1_QUIET_NAN ? 1 << 9 : 1 << 8;
	if (a.kind == M1_FINITE)
		from_zero = a.significand >> op->ieee.format.fraction_bits ? 2 : 1;
	return 1ULL << (a.negative ? 3 - from_zero : 4 + from_zero);
}

/* In both directions rs2 names the integer type: W, WU, L or LU. */
static bool convert_integer(struct operation *op, bool to_integer)
{
	bool is_signed = !(op->insn->rs2 & 1), is_word = op->insn->rs2 < 2;
	uint64_t value = op->hart->regs[op->insn->rs1];

	if (op->insn->rs2 > 3 || !can_round(op))
		return false;
	if (to_integer) {
		value = m1_real_to_integer(&op->ieee, read_real(op, op->insn->rs1),
					   is_word ? 32 : 64, is_signed);
		return write_integer(op, is_word ? (uint64_t)(int32_t)value : value);
	}
	if (is_word)
		value = is_signed ? (uint64_t)(int32_t)value : (uint32_t)value;
	return write_real(op, m1_real_from_integer(value, is_signed));
}

static bool run_op_fp(struct operation *op)
{
	unsigned int funct5 = m1_bits(op->insn->imm, 31, 27);
	unsigned int rs1 = op->insn->rs1, rs2 = op->insn->rs2;
	uint64_t raw = op->hart->regs[M1_REG_FLOAT + rs1];

	switch (funct5) {
	case FADD ... FDIV:
		return arithmetic(op, funct5);
	case FSQRT:
		return !rs2 && write_real(op, m1_real_sqrt(&op->ieee, read_real(op, rs1)));
	case FSGNJ:
		return inject_sign(op);
	case FMINMAX:
		return min_or_max(op);
	case FCOMPARE:
		return compare(op);
	case FCVT_FLOAT:
		return rs2 == !op->is_double &&
		       write_real(op,
				  m1_real_unpack(format_of(rs2), read_bits(op->hart, rs1, rs2)));
	case FCVT_TO_INTEGER:
	case FCVT_FROM_INTEGER:
		return convert_integer(op, funct5 == FCVT_TO_INTEGER);
	case FMV_TO_INTEGER:
		if (op->funct3 == 1)
			return !rs2 && write_integer(op, classify(op));
		return !rs2 && !op->funct3 &&
		       write_integer(op, op->is_double ? raw : (uint64_t)(int32_t)raw);
	case FMV_FROM_INTEGER:
		return !rs2 && !op->funct3 && write_bits(op, op->hart->regs[rs1]);
	default:
		return false;
	}
}

bool m1_hart_float(struct m1_hart *hart, const struct m1_insn *insn)
{
	unsigned int opcode = insn->imm & 0x7f, format = m1_bits(insn->imm, 26, 25);
	unsigned int funct3 = m1_bits(insn->imm, 14, 12);
	struct operation op = {
		.hart = hart,
		.insn = insn,
		.is_double = format,
		.funct3 = funct3,
		.ieee = { format_of(format), funct3 == DYNAMIC_ROUNDING ? hart->frm : funct3,
			  hart->fflags },
	};
	bool legal;

	if (format > 1)
		return false;
	if (opcode == RV_OP_FP)
		legal = run_op_fp(&op);
	else
		legal = fused(&op, opcode >= RV_NMSUB, opcode == RV_MSUB || opcode == RV_NMADD);
	if (legal)
		hart->fflags = op.ieee.flags;
	return legal;
}
