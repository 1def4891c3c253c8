/* SPDX-License-Identifier: MIT */
/* The self-test's bench: a few arrays, and a command list for one core that works on them. */
#ifndef SELFTEST_BENCH_H
#define SELFTEST_BENCH_H

#include "accel.h"
#include "cli.h"
#include "muntin_cmd.h"

#define BENCH_ARRAYS 4
#define BENCH_ELEMENTS 4096 /* an array, of up to 8 bytes each */

/* Segments of every job, beside one for each array. */
#define SEGMENT_READ_ONLY BENCH_ARRAYS
#define SEGMENT_UNMAPPED (BENCH_ARRAYS + 1)
#define UNMAPPED_ADDRESS 0x7e57dead0000ULL

/* The scratchpad: the firmware's part, the kernels' workspace, and then room for data. */
#define BENCH_WORKSPACE_SIZE (64U << 10)
#define BENCH_SCRATCH (MUNTIN_CMD_RESERVED_BYTES + BENCH_WORKSPACE_SIZE)

struct bench {
	struct accel_device *device;
	struct accel_queue *queue;
	struct accel_buffer *buffers[BENCH_ARRAYS + 3];
	unsigned int core;

	struct muntin_job_result result; /* of the last job */
	char failure[1200];
};

/* A descriptor, with its tables. Dimensions end at the first of size zero. */
struct nest {
	uint8_t kind;
	uint8_t mode;
	uint8_t nr_operands;
	uint8_t nr_insns;
	double epsilon;
	struct muntin_operand operands[4];
	struct muntin_dim dims[5];
	struct muntin_insn insns[2];
};

/* Each of these returns false with the cause in `failure`. */
bool bench_open(struct bench *bench, struct accel_device *device);
void bench_close(struct bench *bench);
CLI_PRINTF(2) bool bench_fail(struct bench *bench, const char *format, ...);

/* Empties the list, and fills the arrays with small floats that differ from step to step. */
void bench_reset(struct bench *bench, unsigned int core, unsigned int seed);
void *bench_array(const struct bench *bench, unsigned int index);
void bench_add(struct bench *bench, const struct nest *nest);
bool bench_run(struct bench *bench);

/* Compares element `index` of array 0. */
bool bench_expect(struct bench *bench, unsigned int index, double expected);
/* Fails unless the last job kept an engine busy. */
bool bench_used(struct bench *bench, enum muntin_engine engine);

#define ARRAY(index)                                  \
	{                                             \
		.space = (index), .dtype = MUNTIN_F32 \
	}
#define INDICES(index)                                \
	{                                             \
		.space = (index), .dtype = MUNTIN_S64 \
	}
#define DIM(which, count, ...)                                                          \
	{                                                                               \
		.size = (count), .role = MUNTIN_ROLE_##which, .stride = { __VA_ARGS__ } \
	}

/* A rung of the ladder. */
struct step {
	const char *name;
	bool (*run)(struct bench *bench);
	const char *advice; /* what to check if it fails */
};

/* Each ends with an empty step. The engines' are run on every core. */
extern const struct step path_steps[];
extern const struct step engine_steps[];
extern const struct step kernel_steps[];

/* kernels.c. The engines' steps use these too. */
bool check_elementwise(struct bench *bench);
bool check_product(struct bench *bench, unsigned int m, unsigned int n, unsigned int k);

#endif
