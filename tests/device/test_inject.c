// SPDX-License-Identifier: MIT
/* Each injected fault does what the manual says, at the job that was asked for. */
#include <errno.h>

#include "device.h"
#include "fixture.h"

static void inject(struct rig *rig, const char *faults)
{
	char error[300];

	if (muntin_device_inject(rig->device, faults, error, sizeof(error)))
		fail_msg("%s", error);
}

static int count(struct rig *rig, enum muntin_irq irq)
{
	int posts;

	sem_getvalue(&rig->interrupts[irq], &posts);
	return posts;
}

/* Long enough for a sound device to finish a small job, many times over. */
static void assert_stays_silent(struct rig *rig)
{
	usleep(20000);
	assert_int_equal(count(rig, MUNTIN_IRQ_COMPLETION), 0);
}

/* The registers show that only by the time that passes. */
static bool is_frozen(struct rig *rig)
{
	bool frozen;

	m1_device_pause(rig->device);
	frozen = rig->device->frozen;
	m1_device_resume(rig->device);
	return frozen;
}

static void run_to_hang(struct rig *rig)
{
	rig_boot(rig);
	rig_submit(rig);
	EVENTUALLY(is_frozen(rig));
	assert_int_not_equal(rig_read(rig, MUNTIN_REG_JOB_COOKIE), 0);
	assert_stays_silent(rig);
}

static void a_hang_needs_a_core_reset(void **state)
{
	struct rig *rig = RECONFIGURE(state, .faults = "hang:job=2");
	uint64_t cycles;

	run_clean(rig);
	run_to_hang(rig);
	rig_write(rig, MUNTIN_REG_JOB_ABORT, 2);
	cycles = rig_read(rig, MUNTIN_REG_CYCLES);
	assert_stays_silent(rig);
	assert_int_equal(rig_read(rig, MUNTIN_REG_CYCLES), cycles);
	assert_int_equal(rig_read(rig, MUNTIN_REG_JOB_COOKIE), 2);
	run_clean(rig);
}

static void a_hang_can_wait_for_a_tag(void **state)
{
	struct rig *rig = RECONFIGURE(state, .faults = "hang:tag=7:core=1");

	emit_store(&rig->core[0], CORE_REG(tag), 7);
	run_clean(rig);
	for (size_t tag = 6; tag <= 7; tag++) {
		emit_store(&rig->core[1], CORE_REG(tag), tag);
		emit_clock(&rig->core[1]);
		emit_report(&rig->core[1], tag);
	}
	run_to_hang(rig);
	assert_int_not_equal(reported(rig, 6), 0);
	assert_int_equal(reported(rig, 7), 0);
}

static void assert_halted_at(struct rig *rig, uint64_t core, uint64_t pc, uint64_t tag)
{
	assert_int_equal(rig_read(rig, MUNTIN_REG_HALT_CORE), core);
	assert_int_equal(rig_read(rig, MUNTIN_REG_HALT_PC), pc);
	assert_int_equal(rig_read(rig, MUNTIN_REG_HALT_TAG), tag);
}

static void a_core_reset_shows_where_the_job_hung(void **state)
{
	struct rig *rig = RECONFIGURE(state, .faults = "hang:tag=7");
	uint64_t pc;

	/* Core 0 is unfinished too, but it is not the one that hangs. */
	emit_store(&rig->core[0], CORE_REG(tag), 5);
	emit_wait(&rig->core[0], 0, 1);
	emit_delay_until(&rig->core[2], 100);
	emit_store(&rig->core[2], CORE_REG(tag), 7);
	pc = rig_pc(rig, 2);
	run_to_hang(rig);
	assert_halted_at(rig, 0, 0, 0);
	for (int twice = 0; twice < 2; twice++) {
		rig_write(rig, MUNTIN_REG_CONTROL, 0);
		rig_write(rig, MUNTIN_REG_HALT_PC, 1);
		assert_halted_at(rig, 2, pc, 7);
	}
	run_clean(rig);
	rig_write(rig, MUNTIN_REG_CONTROL, 0);
	assert_halted_at(rig, 0, 0, 0);
}

static void a_hang_without_a_tag_strikes_at_the_entry(void **state)
{
	static const char *const faults[] = { "hang", "hang:core=1", "wedge:core=2" };
	struct rig *rig = *state;

	for (size_t core = 0; core < ARRAY_SIZE(faults); core++) {
		inject(rig, faults[core]);
		run_to_hang(rig);
		rig_write(rig, MUNTIN_REG_CONTROL, 0);
		assert_halted_at(rig, core, MUNTIN_MAP_ENTRY, 0);
		muntin_device_reset(rig->device);
		assert_halted_at(rig, 0, 0, 0);
	}
}

static void a_wedge_needs_a_function_reset(void **state)
{
	struct rig *rig = RECONFIGURE(state, .faults = "wedge");

	run_to_hang(rig);
	rig_boot(rig);
	rig_submit(rig);
	assert_stays_silent(rig);
	assert_int_equal(rig_read(rig, MUNTIN_REG_FW_STATUS), MUNTIN_FW_BOOTING);
	muntin_device_reset(rig->device);
	run_clean(rig);
}

static void a_spin_or_dead_firmware_starts_no_job(void **state)
{
	struct rig *rig = *state;

	for (int spins = 0; spins < 2; spins++) {
		uint64_t cycles;

		inject(rig, spins ? "spin" : "dead-firmware");
		rig_boot(rig);
		rig_submit(rig);
		/* By then the manager has read the submission and written the start. */
		EVENTUALLY(rig_read(rig, MUNTIN_REG_CYCLES) > 7000);
		assert_stays_silent(rig);
		cycles = rig_read(rig, MUNTIN_REG_CYCLES);
		assert_int_equal(rig_read(rig, MUNTIN_REG_CYCLES) > cycles, spins);
		assert_int_equal(rig_read(rig, MUNTIN_REG_LAST_COOKIE), 0);
		muntin_device_reset(rig->device);
	}
	run_clean(rig);
}

static void a_boot_can_fail(void **state)
{
	struct rig *rig = RECONFIGURE(state, .faults = "failed-boot:boot=2");

	run_clean(rig);
	rig_boot(rig);
	rig_submit(rig);
	assert_stays_silent(rig);
	assert_int_equal(rig_read(rig, MUNTIN_REG_FW_STATUS), MUNTIN_FW_BOOTING);
	run_clean(rig);
}

static void interrupts_are_lost_and_invented(void **state)
{
	struct rig *rig = RECONFIGURE(state, .faults = "lost-irq,spurious-irq:job=2");
	struct muntin_ring *ring = &rig->memory->ring;

	rig_boot(rig);
	rig_submit(rig);
	EVENTUALLY(__atomic_load_n(&ring->completed, __ATOMIC_ACQUIRE));
	assert_stays_silent(rig);
	rig_submit(rig);
	EVENTUALLY(count(rig, MUNTIN_IRQ_COMPLETION) == 2);
	assert_int_equal(count(rig, MUNTIN_IRQ_EVENT), 1);
}

static void a_dma_error_repeats_on_schedule(void **state)
{
	struct rig *rig = RECONFIGURE(state, .faults = "dma-error:job=2:every=3");

	for (int job = 1; job <= 8; job++) {
		emit_dma(&rig->core[0], 0, plain_dma(MUNTIN_DMA_READ, 0, RIG_DATA, 8), 0);
		assert_int_equal(rig_run(rig).status,
				 job % 3 == 2 ? MUNTIN_STATUS_BUS_ERROR : MUNTIN_STATUS_OK);
	}
}

static void what_the_firmware_writes_is_corrupted(void **state)
{
	struct rig *rig = RECONFIGURE(
		state, .faults = "corrupt-completion,corrupt-index:job=2,corrupt-log:job=3");
	const struct rig_memory *memory = rig->memory;

	for (uint64_t job = 1; job <= 3; job++) {
		run_clean(rig);
		assert_int_equal(memory->ring.completions[0].cookie != job, job == 1);
		assert_int_equal(memory->ring.completed > MUNTIN_RING_ENTRIES, job == 2);
		assert_int_equal(memory->log.head > MUNTIN_LOG_SIZE, job == 3);
	}
}

static void only_the_named_engine_breaks(void **state)
{
	struct rig *rig = RECONFIGURE(
		state,
		.faults = "broken-engine:core=1:engine=vector,broken-engine:core=2:engine=dma1");

	for (unsigned int i = 0; i < 3; i++) {
		struct muntin_vector_regs iota =
			plain_vector(MUNTIN_OP_IOTA, MUNTIN_S64, MUNTIN_S64, 1, 1);

		iota.operand[1].address = 5;
		emit_vector(&rig->core[i], iota, 0);
		emit_load(&rig->core[i], MUNTIN_MAP_SCRATCHPAD);
		emit_report(&rig->core[i], i);
	}
	memset(rig->data, 0xff, 24);
	run_clean(rig);
	assert_int_equal(reported(rig, 0), 5);
	assert_int_equal(reported(rig, 1), 0);
	assert_int_equal(reported(rig, 2), UINT64_MAX);
}

static void lasting_faults_last_until_disarmed(void **state)
{
	struct rig *rig = RECONFIGURE(state, .faults = "broken-mmu");

	emit_dma(&rig->core[0], 0, plain_dma(MUNTIN_DMA_WRITE, RIG_UNMAPPED, 0, 8), 0);
	run_clean(rig);
	inject(rig, "broken-doorbell,broken-irq");
	rig_submit(rig);
	rig_write(rig, MUNTIN_REG_IRQ_TEST, 0);
	assert_stays_silent(rig);
	assert_int_equal(rig->memory->ring.completed, 0);
	assert_int_equal(count(rig, MUNTIN_IRQ_TEST), 0);
	inject(rig, "absent");
	muntin_device_reset(rig->device);
	assert_int_equal(rig_read(rig, MUNTIN_REG_ID), UINT64_MAX);
	inject(rig, "none");
	run_clean(rig);
}

static uint64_t inject_by_register(struct rig *rig, const char *text)
{
	for (size_t at = 0; at <= strlen(text); at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, text + at, strnlen(text + at, sizeof(word)));
		rig_write(rig, MUNTIN_REG_INJECT, word);
	}
	return rig_read(rig, MUNTIN_REG_INJECT);
}

static void bad_text_arms_nothing(void **state)
{
	struct rig *rig = *state;
	char endless[2000] = { 0 };

	assert_int_equal(muntin_device_inject(rig->device, "hang,nonsense", NULL, 0), -EINVAL);
	assert_int_equal(inject_by_register(rig, "hang,nonsense"), 1);
	assert_int_equal(inject_by_register(rig, memset(endless, 'x', sizeof(endless) - 1)), 1);
	run_clean(rig);
	assert_int_equal(inject_by_register(rig, "hang:job=0000001"), 0);
	run_to_hang(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_hang_needs_a_core_reset),
		rig_test(a_hang_can_wait_for_a_tag),
		rig_test(a_core_reset_shows_where_the_job_hung),
		rig_test(a_hang_without_a_tag_strikes_at_the_entry),
		rig_test(a_wedge_needs_a_function_reset),
		rig_test(a_spin_or_dead_firmware_starts_no_job),
		rig_test(a_boot_can_fail),
		rig_test(interrupts_are_lost_and_invented),
		rig_test(a_dma_error_repeats_on_schedule),
		rig_test(what_the_firmware_writes_is_corrupted),
		rig_test(only_the_named_engine_breaks),
		rig_test(lasting_faults_last_until_disarmed),
		rig_test(bad_text_arms_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
