// SPDX-License-Identifier: MIT
/* Machine mode: the control and status registers, traps, and the SYSTEM instructions. */
#include "hart.h"

enum {
	CSR_FFLAGS = 0x001,
	CSR_FRM = 0x002,
	CSR_FCSR = 0x003,
	CSR_MSTATUS = 0x300,
	CSR_MISA = 0x301,
	CSR_MIE = 0x304,
	CSR_MTVEC = 0x305,
	CSR_MSCRATCH = 0x340,
	CSR_MEPC = 0x341,
	CSR_MCAUSE = 0x342,
	CSR_MTVAL = 0x343,
	CSR_MIP = 0x344,
	CSR_MCYCLE = 0xb00,
	CSR_MINSTRET = 0xb02,
	CSR_CYCLE = 0xc00,
	CSR_TIME = 0xc01,
	CSR_INSTRET = 0xc02,
	CSR_MVENDORID = 0xf11,
	CSR_MIMPID = 0xf13,
	CSR_MHARTID = 0xf14,
};

#define MSTATUS_MIE (1ULL << 3)
#define MSTATUS_MPIE (1ULL << 7)
/* The previous mode is always machine mode, and the floating-point unit is always on. */
#define MSTATUS_FIXED (3ULL << 11 | 3ULL << 13 | 1ULL << 63)

#define EXTENSION(letter) (1ULL << ((letter) - 'A'))
#define MISA                                                                              \
	(2ULL << 62 | EXTENSION('I') | EXTENSION('M') | EXTENSION('A') | EXTENSION('F') | \
	 EXTENSION('D') | EXTENSION('C'))

#define RV_ECALL 0x00000073
#define RV_MRET 0x30200073
#define RV_WFI 0x10500073

bool m1_hart_read_csr(const struct m1_hart *hart, unsigned int number, uint64_t *value)
{
	const struct {
		unsigned int number;
		uint64_t value;
	} csrs[] = {
		{ CSR_FFLAGS, hart->fflags },
		{ CSR_FRM, hart->frm },
		{ CSR_FCSR, hart->frm << 5 | hart->fflags },
		{ CSR_MSTATUS, hart->mstatus | MSTATUS_FIXED },
		{ CSR_MISA, MISA },
		{ CSR_MIE, hart->mie },
		{ CSR_MTVEC, hart->mtvec },
		{ CSR_MSCRATCH, hart->mscratch },
		{ CSR_MEPC, hart->mepc },
		{ CSR_MCAUSE, hart->mcause },
		{ CSR_MTVAL, hart->mtval },
		{ CSR_MIP, 0 },
		{ CSR_MCYCLE, hart->time },
		{ CSR_MINSTRET, hart->retired },
		{ CSR_CYCLE, hart->time },
		{ CSR_TIME, hart->time },
		{ CSR_INSTRET, hart->retired },
		{ CSR_MHARTID, hart->id },
	};

	for (size_t i = 0; i < ARRAY_SIZE(csrs); i++) {
		if (csrs[i].number == number) {
			*value = csrs[i].value;
			return true;
		}
	}
	*value = 0;
	return number >= CSR_MVENDORID && number <= CSR_MIMPID;
}

bool m1_hart_write_csr(struct m1_hart *hart, unsigned int number, uint64_t value)
{
	switch (number) {
	case CSR_FCSR:
		hart->frm = (value >> 5) & 7;
		/* fall through */
	case CSR_FFLAGS:
		hart->fflags = value & 0x1f;
		return true;
	case CSR_FRM:
		hart->frm = value & 7;
		return true;
	case CSR_MSTATUS:
		hart->mstatus = value & (MSTATUS_MIE | MSTATUS_MPIE);
		return true;
	case CSR_MIE:
		hart->mie = value;
		return true;
	case CSR_MTVEC:
		hart->mtvec = value & ~3ULL;
		return true;
	case CSR_MSCRATCH:
		hart->mscratch = value;
		return true;
	case CSR_MEPC:
		hart->mepc = value & ~1ULL;
		return true;
	case CSR_MCAUSE:
		hart->mcause = value;
		return true;
	case CSR_MTVAL:
		hart->mtval = value;
		return true;
	default:
		/* These four ignore writes. */
		return number == CSR_MISA || number == CSR_MIP || number == CSR_MCYCLE ||
		       number == CSR_MINSTRET;
	}
}

static bool access_csr(struct m1_hart *hart, const struct m1_insn *insn)
{
	enum {
		SWAP = 1,
		SET,
		CLEAR
	} operation = m1_bits(insn->imm, 13, 12);
	unsigned int number = m1_bits(insn->imm, 31, 20);
	uint64_t value = m1_bits(insn->imm, 14, 14) ? insn->rs1 : hart->regs[insn->rs1], old;

	if (!operation || !m1_hart_read_csr(hart, number, &old))
		return false;
	if (operation != SWAP)
		value = operation == SET ? old | value : old & ~value;
	if ((operation == SWAP || insn->rs1) && !m1_hart_write_csr(hart, number, value))
		return false;
	hart->regs[insn->rd] = old;
	return true;
}

enum m1_stop m1_hart_system(struct m1_hart *hart, const struct m1_insn *insn)
{
	switch (insn->imm) {
	case RV_ECALL:
		return m1_hart_raise(hart, M1_CAUSE_ECALL, RV_ECALL);
	case RV_EBREAK:
		return m1_hart_raise(hart, M1_CAUSE_EBREAK, RV_EBREAK);
	case RV_MRET:
		hart->mstatus = MSTATUS_MPIE | (hart->mstatus & MSTATUS_MPIE ? MSTATUS_MIE : 0);
		hart->pc = hart->mepc;
		return M1_STOP_LIMIT;
	case RV_WFI:
		hart->pc += 4;
		return M1_STOP_WFI;
	default:
		if (!access_csr(hart, insn))
			return m1_hart_raise(hart, M1_CAUSE_ILLEGAL, (uint32_t)insn->imm);
		hart->pc += 4;
		return M1_STOP_LIMIT;
	}
}

void m1_hart_trap(struct m1_hart *hart)
{
	bool has_value = hart->cause != M1_CAUSE_ECALL && hart->cause != M1_CAUSE_EBREAK;

	hart->mstatus = hart->mstatus & MSTATUS_MIE ? MSTATUS_MPIE : 0;
	hart->mepc = hart->pc;
	hart->mcause = hart->cause;
	hart->mtval = has_value ? hart->cause_value : 0;
	hart->pc = hart->mtvec;
	hart->time++;
}
