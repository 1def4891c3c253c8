// SPDX-License-Identifier: MIT
/*
 * Runs seeded random programs on the interpreter and on qemu-riscv64, and compares a
 * log of what each instruction did. The instructions are random bits under each major
 * opcode, so the two must also agree on which are illegal.
 */
#include <elf.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "assemble.h"
#include "check.h"
#include "cpu/hart.h"
#include "random.h"

#define NR_PROGRAMS 12
#define NR_ILLEGAL T5 /* a register that counts them */
#define LOG T6
#define DATA_SIZE 8192 /* at the start of private data; the rest is a stack for signals */
#define CSR_FFLAGS 1
#define CSR_FRM 2
#define MIN_OR_MAX 5 /* funct5 */
#define C_NOP 0x0001

struct entry {
	uint64_t integer, real, flags, nr_illegal;
};

#define MAX_ENTRIES 16384

struct program {
	uint64_t seed;
	struct m1_image image;
	struct code code;
	size_t start; /* past the part that only Linux needs */
	uint8_t data[DATA_SIZE];
	uint32_t words[MAX_ENTRIES];
	size_t nr_entries;
};

struct outcome {
	uint8_t data[DATA_SIZE];
	struct entry log[MAX_ENTRIES];
};

static unsigned int random_register(struct program *program)
{
	return 1 + random_below(&program->seed, NR_ILLEGAL - 1);
}

static uint32_t set_field(uint32_t word, unsigned int low, unsigned int width, uint32_t value)
{
	return (word & ~(((1U << width) - 1) << low)) | value << low;
}

static void refresh_integer(struct program *program, unsigned int reg)
{
	if (reg && reg < NR_ILLEGAL)
		emit_constant(&program->code, reg, random_integer(&program->seed));
}

/* Sometimes keeps the old value, which may be of the other format. */
static void refresh_real(struct program *program, unsigned int reg, bool is_double)
{
	if (!random_below(&program->seed, 8))
		return;
	emit_constant(&program->code, T0,
		      is_double ? random_float_bits(&program->seed, 11, 52) :
				  random_float_bits(&program->seed, 8, 23) | M1_NAN_BOX);
	emit(&program->code, i_type(RV_OP_FP, 0, reg, T0, 0xf20)); /* fmv.d.x */
}

static void point_at_data(struct program *program, unsigned int reg, uint32_t alignment)
{
	emit_constant(&program->code, reg,
		      MUNTIN_MAP_PRIVATE + DATA_SIZE / 2 +
			      (uint64_t)random_below(&program->seed, 64) * alignment);
}

static void log_result(struct program *program, uint32_t word, unsigned int rd)
{
	struct code *code = &program->code;

	program->words[program->nr_entries++] = word;
	emit(code, sd(rd, LOG, offsetof(struct entry, integer)));
	emit(code, s_type(RV_STORE_FP, 3, rd, LOG, offsetof(struct entry, real)));
	emit(code,
	     random_below(&program->seed, 2) ? csrr(T0, CSR_FFLAGS) : csrrw(T0, CSR_FFLAGS, ZERO));
	emit(code, sd(T0, LOG, offsetof(struct entry, flags)));
	emit(code, sd(NR_ILLEGAL, LOG, offsetof(struct entry, nr_illegal)));
	emit(code, addi(LOG, LOG, sizeof(struct entry)));
}

static uint32_t random_word(struct program *program, uint32_t opcode)
{
	uint32_t word = set_field(random_bits(&program->seed), 0, 7, opcode);

	word = set_field(word, 7, 5, random_below(&program->seed, NR_ILLEGAL));
	return set_field(word, 15, 5, random_register(program));
}

static void add_integer(struct program *program)
{
	static const uint8_t opcodes[] = { RV_OP,     RV_OP,	    RV_OP_32, RV_OP_32,
					   RV_OP_IMM, RV_OP_IMM_32, RV_LUI,   RV_AUIPC };
	static const uint8_t funct7s[] = { 0, 0, 1, 1, 0x20, 0x21 };
	uint32_t word = random_word(program, RANDOM_OF(&program->seed, opcodes));

	if (random_below(&program->seed, 4))
		word = set_field(word, 25, 7, RANDOM_OF(&program->seed, funct7s));
	refresh_integer(program, m1_bits(word, 19, 15));
	refresh_integer(program, m1_bits(word, 24, 20));
	emit(&program->code, word);
	log_result(program, word, m1_bits(word, 11, 7));
}

/* QEMU's U54 follows a draft in which FMIN and FMAX pass a signaling NaN on. */
static void quieten(struct program *program, unsigned int reg, uint32_t word)
{
	emit(&program->code,
	     i_type(RV_OP_FP, 0, reg, reg, MIN_OR_MAX << 7 | (word >> 20 & 32) | reg));
}

static void add_float(struct program *program)
{
	static const uint8_t funct5s[] = { 0, 1, 2, 3, 4, 5, 8, 11, 20, 24, 24, 26, 28, 30 };
	uint64_t *seed = &program->seed;
	bool fused = !random_below(seed, 3);
	uint32_t word =
		random_word(program, fused ? RV_MADD + 4 * random_below(seed, 4) : RV_OP_FP);
	unsigned int funct5 = RANDOM_OF(seed, funct5s);

	if (random_below(seed, 32)) {
		word = set_field(word, 26, 1, 0);
		word = set_field(word, 12, 3,
				 random_below(seed, 2) ? 0 : (7 + random_below(seed, 6)) % 8);
		if (!fused)
			word = set_field(word, 27, 5, funct5);
		if (!fused && funct5 > 5 && funct5 != 20)
			word = set_field(word, 20, 5, random_below(seed, funct5 / 4 == 6 ? 4 : 2));
	}
	if (!random_below(seed, 8))
		emit(&program->code, i_type(RV_SYSTEM, 5, ZERO, random_below(seed, 6), CSR_FRM));
	refresh_real(program, m1_bits(word, 19, 15),
		     m1_bits(word, 25, 25) != (!fused && funct5 == 8));
	refresh_real(program, m1_bits(word, 24, 20), m1_bits(word, 25, 25));
	if (fused)
		refresh_real(program, m1_bits(word, 31, 27), m1_bits(word, 25, 25));
	else
		refresh_integer(program, m1_bits(word, 19, 15));
	if (!fused && m1_bits(word, 31, 27) == MIN_OR_MAX) {
		quieten(program, m1_bits(word, 19, 15), word);
		quieten(program, m1_bits(word, 24, 20), word);
	}
	emit(&program->code, word);
	log_result(program, word, m1_bits(word, 11, 7));
}

static void add_memory(struct program *program)
{
	static const uint8_t opcodes[] = { RV_LOAD, RV_STORE, RV_LOAD_FP, RV_STORE_FP, RV_AMO };
	uint32_t opcode = RANDOM_OF(&program->seed, opcodes), word = random_word(program, opcode);
	unsigned int base = m1_bits(word, 19, 15);

	if (opcode == RV_AMO) {
		word = set_field(word, 13, 2, 1);
		word = set_field(word, 27, 2,
				 random_below(&program->seed, 2) * m1_bits(word, 28, 27));
	}
	/* The other widths are the V extension's, some of which QEMU 7 runs on any processor. */
	if (opcode == RV_LOAD_FP || opcode == RV_STORE_FP)
		word = set_field(word, 12, 3, 1 + random_below(&program->seed, 4));
	refresh_integer(program, m1_bits(word, 24, 20));
	point_at_data(program, base, opcode == RV_AMO ? 8 : 1);
	/* QEMU's reservations go by value, so each LR here has its SC at once. */
	if (opcode == RV_AMO && m1_bits(word, 31, 28) == 1) {
		if (!m1_bits(word, 27, 27))
			emit(&program->code,
			     set_field(set_field(word, 20, 5, 0), 7, 5, base == RA ? SP : RA));
		word = set_field(word, 27, 1, 1);
	}
	emit(&program->code, word);
	log_result(program, word, m1_bits(word, 11, 7));
}

/* Versions of QEMU differ over the encodings that are reserved for an operand of zero. */
static bool is_reserved_or_jumps(uint32_t half)
{
	unsigned int kind = (half & 3) << 3 | half >> 13;
	bool no_rd = !m1_bits(half, 11, 7), no_rs2 = !m1_bits(half, 6, 2);

	return kind >= 030 || (kind >= 015 && kind <= 017) || (kind == 024 && no_rs2) ||
	       (kind == 013 && no_rs2 && !m1_bits(half, 12, 12)) ||
	       (no_rd && (kind == 011 || kind == 022 || kind == 023));
}

static void add_compressed(struct program *program)
{
	uint32_t half = random_below(&program->seed, 1 << 16);
	unsigned int rd = m1_bits(half, 11, 7), high = 8 + rd % 8, low = 8 + m1_bits(half, 4, 2);

	if (is_reserved_or_jumps(half) || rd >= NR_ILLEGAL)
		return;
	refresh_integer(program, rd);
	refresh_integer(program, low);
	point_at_data(program, half & 3 ? SP : high, 1);
	emit(&program->code, C_NOP << 16 | half);
	if (!(half & 3))
		rd = low;
	else if ((half & 0xe003) == 0x8001)
		rd = high;
	log_result(program, half, rd);
}

/* Scatters the bits of an offset: places[i] is the bit that instruction bit i + 2 holds. */
static uint32_t compressed_jump(uint32_t base, const int8_t places[11], int64_t offset)
{
	for (int i = 0; i < 11; i++)
		base |= places[i] ? (offset >> places[i] & 1) << (i + 2) : 0;
	return C_NOP << 16 | base;
}

static uint32_t random_jump(struct program *program, int kind, int64_t offset)
{
	static const int8_t in_jump[11] = { 5, 1, 2, 3, 7, 6, 10, 8, 9, 4, 11 };
	static const int8_t in_branch[11] = { 5, 1, 2, 6, 7, 0, 0, 0, 3, 4, 8 };
	static const uint8_t conditions[] = { 0, 1, 4, 5, 6, 7 };
	uint32_t either = random_below(&program->seed, 2);

	switch (kind) {
	case 0:
		return compressed_jump(0xc001 | either << 13 | (A0 - 8) << 7, in_branch, offset);
	case 1:
		return compressed_jump(0xa001, in_jump, offset);
	case 2:
		return branch(RANDOM_OF(&program->seed, conditions), A0, A1, offset);
	case 3:
		return jal(RA, offset);
	default:
		emit(&program->code, A0 << 7 | RV_AUIPC);
		emit(&program->code, addi(A0, A0, offset + 8 + either));
		if (kind == 4)
			return i_type(RV_JALR, 0, RA, A0, 0);
		return C_NOP << 16 | 0x8002 | random_below(&program->seed, 2) << 12 | A0 << 7;
	}
}

static void emit_gap(struct code *code, size_t size)
{
	code->size += size; /* zeros, which are illegal */
}

/* RA records a link, or else whether the jump was taken. */
static void add_jump(struct program *program)
{
	static const uint32_t reaches[] = { 256, 2048, 4096, 16384, 2032, 2032 };
	struct code *code = &program->code;
	int kind = (int)random_below(&program->seed, ARRAY_SIZE(reaches));
	int64_t gap = 2 * (int64_t)random_below(&program->seed, (reaches[kind] - 16) / 2);
	bool backward = kind < 4 && random_below(&program->seed, 2);
	uint32_t word;

	refresh_integer(program, A0);
	refresh_integer(program, A1);
	if (backward) {
		emit(code, jal(ZERO, gap + 8));
		emit(code, jal(ZERO, gap + 12));
		emit_gap(code, gap);
	}
	word = random_jump(program, kind, backward ? -gap - 4 : gap + 12);
	emit(code, word);
	emit(code, addi(RA, RA, 1));
	if (!backward) {
		emit(code, jal(ZERO, gap + 4));
		emit_gap(code, gap);
	}
	log_result(program, word, RA);
}

static void emit_call(struct code *code, int number, uint64_t a0, uint64_t a1, uint64_t a2)
{
	emit_constant(code, A0, a0);
	emit_constant(code, A1, a1);
	emit_constant(code, A2, a2);
	emit(code, addi(A3, ZERO, 8));
	emit(code, addi(A7, ZERO, number));
	emit(code, ECALL);
}

enum {
	SYS_WRITE = 64,
	SYS_EXIT = 93,
	SYS_SIGALTSTACK = 132,
	SYS_SIGACTION = 134
};

/* A SIGILL handler that counts the instruction and steps over it. Returns the entry point. */
static size_t emit_linux_prologue(struct code *code)
{
	enum {
		SAVED_PC = 176,
		SIGINFO_ON_STACK = 0x08000004
	};
	const uint64_t action[] = { MUNTIN_MAP_IMAGE + 48, SIGINFO_ON_STACK, 0 };
	const uint64_t stack[] = { MUNTIN_MAP_PRIVATE + DATA_SIZE, 0,
				   MUNTIN_MAP_PRIVATE_SIZE - DATA_SIZE };
	size_t entry;

	emit_bytes(code, action, sizeof(action));
	emit_bytes(code, stack, sizeof(stack));
	for (int i = 0; i < 2; i++) {
		emit(code, ld(T0, A2, SAVED_PC + i * 8 * NR_ILLEGAL));
		emit(code, addi(T0, T0, i ? 1 : 4));
		emit(code, sd(T0, A2, SAVED_PC + i * 8 * NR_ILLEGAL));
	}
	emit(code, i_type(RV_JALR, 0, ZERO, RA, 0));
	entry = code->size;
	emit_call(code, SYS_SIGALTSTACK, MUNTIN_MAP_IMAGE + sizeof(action), 0, 0);
	emit_call(code, SYS_SIGACTION, SIGILL, MUNTIN_MAP_IMAGE, 0);
	return entry;
}

static size_t generate(struct program *program)
{
	static void (*const kinds[])(struct program *) = { add_integer, add_float, add_float,
							   add_memory, add_compressed };
	struct code *code = &program->code;
	size_t entry;

	*code = (struct code){ .bytes = program->image.bytes, .room = MUNTIN_MAP_IMAGE_SIZE };
	random_fill(&program->seed, program->data, DATA_SIZE);
	entry = emit_linux_prologue(code);
	program->start = code->size;
	for (unsigned int reg = 1; reg < LOG; reg++)
		emit(code, addi(reg, ZERO, 0));
	emit_constant(code, LOG, MUNTIN_MAP_SCRATCHPAD);
	while (code->size < code->room - 32768 && program->nr_entries < MAX_ENTRIES)
		(random_below(&program->seed, 100) ? RANDOM_OF(&program->seed, kinds) :
						     add_jump)(program);
	emit_call(code, SYS_WRITE, STDOUT_FILENO, MUNTIN_MAP_PRIVATE, DATA_SIZE);
	emit_call(code, SYS_WRITE, STDOUT_FILENO, MUNTIN_MAP_SCRATCHPAD,
		  program->nr_entries * sizeof(struct entry));
	emit_call(code, SYS_EXIT, 0, 0, 0);
	return entry;
}

static void write_elf(int file, const struct program *program, size_t entry)
{
	enum {
		CODE_AT = 4096,
		DATA_AT = CODE_AT + MUNTIN_MAP_IMAGE_SIZE
	};
	const struct {
		Elf64_Ehdr header;
		Elf64_Phdr segments[3];
	} elf = {
		{ .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			       EV_CURRENT },
		  .e_type = ET_EXEC,
		  .e_machine = EM_RISCV,
		  .e_version = EV_CURRENT,
		  .e_entry = MUNTIN_MAP_IMAGE + entry,
		  .e_phoff = sizeof(Elf64_Ehdr),
		  .e_ehsize = sizeof(Elf64_Ehdr),
		  .e_phentsize = sizeof(Elf64_Phdr),
		  .e_phnum = 3 },
		{ { PT_LOAD, PF_R | PF_X, CODE_AT, MUNTIN_MAP_IMAGE, 0, MUNTIN_MAP_IMAGE_SIZE,
		    MUNTIN_MAP_IMAGE_SIZE, 4096 },
		  { PT_LOAD, PF_R | PF_W, DATA_AT, MUNTIN_MAP_PRIVATE, 0, DATA_SIZE,
		    MUNTIN_MAP_PRIVATE_SIZE, 4096 },
		  { PT_LOAD, PF_R | PF_W, DATA_AT, MUNTIN_MAP_SCRATCHPAD, 0, DATA_SIZE,
		    sizeof(struct outcome), 4096 } },
	};

	assert_int_equal(pwrite(file, &elf, sizeof(elf), 0), sizeof(elf));
	assert_int_equal(pwrite(file, program->image.bytes, MUNTIN_MAP_IMAGE_SIZE, CODE_AT),
			 MUNTIN_MAP_IMAGE_SIZE);
	assert_int_equal(pwrite(file, program->data, DATA_SIZE, DATA_AT), DATA_SIZE);
}

static void run_on_qemu(const struct program *program, size_t entry, struct outcome *outcome)
{
	int elf = memfd_create("program", 0), output = memfd_create("output", 0), status;
	/* That processor has RV64GC and nothing more. */
	char *arguments[] = { "qemu-riscv64", "-cpu", "sifive-u54", "/dev/stdin", NULL };
	posix_spawn_file_actions_t actions;
	pid_t child;

	write_elf(elf, program, entry);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, elf, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	assert_int_equal(posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ), 0);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	assert_int_equal(pread(output, outcome, sizeof(*outcome), 0),
			 DATA_SIZE + program->nr_entries * sizeof(struct entry));
	posix_spawn_file_actions_destroy(&actions);
	close(output);
	close(elf);
}

static void run_on_model(struct program *program, struct outcome *outcome)
{
	static struct m1_hart hart;

	m1_hart_reset(&hart);
	hart.image = &program->image;
	hart.pc = MUNTIN_MAP_IMAGE + program->start;
	memcpy(hart.private_data, program->data, DATA_SIZE);
	for (;;) {
		enum m1_stop stop = m1_hart_run(&hart, hart.time + 1000);

		if (stop == M1_STOP_ACCESS) {
			uint64_t offset = hart.access.address - MUNTIN_MAP_SCRATCHPAD;

			assert_in_range(offset, 0, sizeof(outcome->log) - sizeof(uint64_t));
			m1_hart_grant(&hart, (uint8_t *)outcome->log + offset);
		} else if (stop == M1_STOP_EXCEPTION && hart.cause == M1_CAUSE_ILLEGAL) {
			hart.regs[NR_ILLEGAL]++;
			hart.pc += 4;
		} else if (stop != M1_STOP_LIMIT) {
			break;
		}
	}
	assert_int_equal(hart.cause, M1_CAUSE_ECALL);
	assert_int_equal(hart.time, hart.retired);
	memcpy(outcome->data, hart.private_data, DATA_SIZE);
}

static void random_programs_match_qemu(void **state)
{
	static struct outcome ours, theirs;

	for (uint64_t seed = 1; seed <= NR_PROGRAMS; seed++) {
		struct program *program = calloc(1, sizeof(*program));

		assert_non_null(program);
		program->seed = seed << 32;
		run_on_qemu(program, generate(program), &theirs);
		run_on_model(program, &ours);
		for (size_t i = 0; i < program->nr_entries; i++) {
			const struct entry *a = &ours.log[i], *b = &theirs.log[i];

			if (memcmp(a, b, sizeof(*a)) != 0)
				fail_msg(
					"program %lu, instruction %zu (%#x): x %lx f %lx flags %lx illegal %lu, but QEMU has %lx %lx %lx %lu",
					seed, i, program->words[i], a->integer, a->real, a->flags,
					a->nr_illegal, b->integer, b->real, b->flags,
					b->nr_illegal);
		}
		assert_memory_equal(ours.data, theirs.data, DATA_SIZE);
		/* Most must be legal, or the programs would show little. */
		assert_in_range(ours.log[program->nr_entries - 1].nr_illegal, 1,
				program->nr_entries / 3);
		free(program);
	}
}

static void minimum_ignores_a_signaling_nan(void **state)
{
	static struct m1_hart hart;
	struct m1_insn insn = { .rs1 = 1, .rs2 = 2 };

	insn.imm = (int32_t)i_type(RV_OP_FP, 0, 3, 1, MIN_OR_MAX << 7 | 32 | 2);
	hart.regs[M1_REG_FLOAT + 1] = 0x7ff0000000000001;
	hart.regs[M1_REG_FLOAT + 2] = 0x4000000000000000;
	assert_true(m1_hart_float(&hart, &insn));
	assert_int_equal(hart.regs[M1_REG_FLOAT + 3], 0x4000000000000000);
	assert_int_equal(hart.fflags, 0x10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_programs_match_qemu),
		cmocka_unit_test(minimum_ignores_a_signaling_nan),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
