/* SPDX-License-Identifier: MIT */
/*
 * Every kind of nest, on seeded trials, against the reference. The result must agree,
 * and every other byte of host memory and the scratchpad must be as it was.
 *
 * Usage: test_kernels [TRIALS [FIRST_SEED [KIND]]]
 */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "reference.h"
#include "trial.h"

static uint64_t nr_trials = 80, first_seed;
static struct rig *rig;
static uint8_t *expected;

static void print_command(const struct command *command)
{
	const struct muntin_cmd_nest *nest = &command->nest;

	print_error("mode %u, compute %s, flags %#x, workspace %u\n", nest->mode,
		    muntin_dtype_name(nest->compute), nest->flags, nest->workspace_size);
	for (int i = 0; i < nest->nr_operands; i++) {
		const struct muntin_operand *operand = &command->operands[i];

		print_error("operand %d: %s in space %u at %lld, strides", i,
			    muntin_dtype_name(operand->dtype), operand->space, operand->offset);
		for (int d = 0; d < nest->nr_dims; d++)
			print_error(" %d", command->dims[d].stride[i]);
		print_error("\n");
	}
	for (const struct muntin_dim *dim = command->dims; dim < command->dims + nest->nr_dims;
	     dim++)
		print_error("role %u, size %u, tile %u\n", dim->role, dim->size, dim->tile);
	for (const struct muntin_insn *insn = command->insns;
	     insn < command->insns + nest->nr_insns; insn++)
		print_error("op %u in %s to %s of %u %u %u\n", insn->op,
			    muntin_dtype_name(insn->compute), muntin_dtype_name(insn->dtype),
			    insn->src[0], insn->src[1], insn->src[2]);
}

static void run_reference(const struct command *command)
{
	const struct muntin_cmd_nest *from = &command->nest;
	struct reference_nest nest = {
		from->head.kind,
		from->mode,
		from->flags,
		from->compute,
		.nr_operands = from->nr_operands,
		.nr_dims = from->nr_dims,
		.nr_insns = from->nr_insns,
	};

	memcpy(&nest.epsilon, &command->norm.epsilon, sizeof(nest.epsilon));
	memcpy(nest.axes, command->attention.axes, sizeof(nest.axes));
	memcpy(nest.insns, command->insns, sizeof(nest.insns));
	for (int i = 0; i < nest.nr_operands; i++) {
		const struct muntin_operand *operand = &command->operands[i];

		nest.operands[i].dtype = operand->dtype;
		if (operand->space == MUNTIN_SPACE_POSITION)
			nest.operands[i].offset = (int64_t)operand->offset;
		else
			nest.operands[i].data = expected + operand->offset;
	}
	for (int d = 0; d < nest.nr_dims; d++) {
		nest.dims[d] = (struct reference_dim){ command->dims[d].size,
						       .role = command->dims[d].role };
		for (int i = 0; i < nest.nr_operands; i++)
			nest.dims[d].stride[i] = command->dims[d].stride[i];
	}
	assert_true(reference_run(&nest));
}

/* A float result is compared by value. An integer one is left to the comparison of bytes. */
static bool floats_agree(const struct trial *trial)
{
	const struct placement *result = &trial->placements[0];
	unsigned int dtype = trial->command.operands[0].dtype;

	for (int64_t i = 0; i < (int64_t)result->count; i++) {
		double want = reference_load(expected + result->start, dtype, i);
		double got = reference_load(trial->memory + result->start, dtype, i);

		if (got == want || (isnan(got) && isnan(want)) ||
		    (isfinite(want) && fabs(got - want) <= trial->tolerance * fmax(fabs(want), 1)))
			continue;
		print_error("element %ld of the result's array is %.9g, not %.9g\n", i, got, want);
		return false;
	}
	return true;
}

static void accept_operand(const struct trial *trial, int operand)
{
	const struct placement *placement = &trial->placements[operand];

	memcpy(expected + placement->start, trial->memory + placement->start,
	       placement->count * muntin_dtype_size(trial->command.operands[operand].dtype));
}

static bool bytes_agree(const struct trial *trial, size_t start, size_t end)
{
	if (!memcmp(trial->memory + start, expected + start, end - start))
		return true;
	while (trial->memory[start] == expected[start])
		start++;
	print_error("byte %zu is %#x, not %#x\n", start, trial->memory[start], expected[start]);
	return false;
}

static bool passes(struct trial *trial)
{
	const struct muntin_cmd_nest *nest = &trial->command.nest;
	struct muntin_job_result result;

	trial_write(trial, rig);
	memcpy(expected, trial->memory, trial->host_end);
	run_reference(&trial->command);
	result = rig_run(rig);
	if (result.status != MUNTIN_STATUS_OK) {
		print_error("status %u at pc %#llx, value %#llx\n", result.status, result.pc,
			    result.value);
		return false;
	}

	if (muntin_dtype_is_float(trial->command.operands[0].dtype)) {
		if (!floats_agree(trial))
			return false;
		accept_operand(trial, 0);
	}
	if (trial->scratch)
		accept_operand(trial, trial->scratch);
	return bytes_agree(trial, 0, nest->workspace) &&
	       bytes_agree(trial, nest->workspace + nest->workspace_size, trial->host_end);
}

static void matches_the_reference(void **state)
{
	unsigned int kind = *(const unsigned int *)*state;

	for (uint64_t seed = first_seed; seed < first_seed + nr_trials; seed++) {
		struct trial trial;

		trial_begin(&trial, rig->memory, kind, seed);
		trial_draw(&trial);
		if (!passes(&trial)) {
			print_command(&trial.command);
			fail_msg("to repeat: test_kernels 1 %lu %s", seed,
				 muntin_cmd_kind_name(kind));
		}
	}
}

int main(int argc, char **argv)
{
	struct CMUnitTest tests[MUNTIN_NR_CMD_KINDS - MUNTIN_CMD_TRANSFER];
	unsigned int kinds[ARRAY_SIZE(tests)];
	int failures;

	if (argc > 1)
		nr_trials = strtoull(argv[1], NULL, 0);
	if (argc > 2)
		first_seed = strtoull(argv[2], NULL, 0);
	if (argc > 3)
		cmocka_set_test_filter(argv[3]);
	for (size_t i = 0; i < ARRAY_SIZE(tests); i++) {
		kinds[i] = MUNTIN_CMD_TRANSFER + i;
		tests[i] = (struct CMUnitTest){ muntin_cmd_kind_name(kinds[i]),
						matches_the_reference, .initial_state = &kinds[i] };
	}

	rig = rig_open(1, TRIAL_MEMORY_SIZE);
	expected = malloc(TRIAL_MEMORY_SIZE);
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	free(expected);
	rig_close(rig);
	return failures;
}
