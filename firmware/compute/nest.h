/* SPDX-License-Identifier: MIT */
/* The kernel that this core is running: its private, checked copy, and its kind. */
#ifndef FIRMWARE_NEST_H
#define FIRMWARE_NEST_H

#include "compute/list.h"

#define ROLE(name) BIT(MUNTIN_ROLE_##name)

/* What a kind of nest accepts, and how it runs. */
struct kernel {
	uint8_t size; /* of its descriptor's structure */
	uint8_t min_operands, max_operands;
	uint8_t first_source; /* the first operand that its program may read; 0 without programs */
	uint8_t modes; /* a bit for each that it takes, beside zero */
	uint8_t flags;
	bool has_compute; /* plan() checks the compute type, which must otherwise be zero */

	uint8_t roles[MUNTIN_MAX_OPERANDS]; /* for each operand, a bit for each role it may have */

	/* Checks the rest, chooses tiles and lays out the workspace. Starts no engine. */
	void (*plan)(void);
	void (*run)(void);
};

/* A set of the nest's dimensions, a bit each. */
typedef unsigned int dim_set;

struct nest {
	union {
		_Alignas(8) struct muntin_cmd_nest cmd;
		struct muntin_cmd_norm norm;
		struct muntin_cmd_attention attention;
	};

	const struct kernel *kernel;

	/* By role. A dimension of size 1 is left out, unless it is INDEXED. */
	dim_set dims_of[MUNTIN_NR_ROLES];
	bool staging; /* some operand goes through the workspace */
	bool on_processor; /* the processor works on the data itself */

	/*
	 * For each operand: its address, the bytes that its strides count (1 for positions),
	 * and how many of those the current tile lies from the address.
	 */
	uint64_t base[MUNTIN_MAX_OPERANDS];
	uint8_t unit[MUNTIN_MAX_OPERANDS];
	int64_t cursor[MUNTIN_MAX_OPERANDS];

	/* For one in the scratchpad: the bytes that it spans before its address, and from there. */
	uint32_t below[MUNTIN_MAX_OPERANDS], above[MUNTIN_MAX_OPERANDS];

	struct muntin_operand operands[MUNTIN_MAX_OPERANDS];
	_Alignas(8) struct muntin_dim dims[MUNTIN_MAX_DIMS];
	struct muntin_insn insns[MUNTIN_MAX_INSNS];
};

extern struct nest nest;

/* Copies a descriptor into `nest`, and checks all of it that `kernel` describes. */
void nest_read(const struct kernel *kernel, struct descriptor descriptor);

/* Appends another view of an operand, and returns its number. There must be room. */
unsigned int nest_repeat_operand(unsigned int operand);

/* Makes an operand stand for part of the workspace. It has no strides until they are set. */
void nest_lend_operand(unsigned int operand, unsigned int dtype);

static inline void nest_set_stride(unsigned int operand, const struct muntin_dim *dim,
				   int32_t stride)
{
	nest.dims[dim - nest.dims].stride[operand] = stride;
}

/* Says where such an operand's current tile is. */
static inline void nest_place_operand(unsigned int operand, uint32_t address)
{
	nest.base[operand] = address - nest.cursor[operand] * nest.unit[operand];
}

/* The dimension on which the operand moves least without standing still, or else the last. */
unsigned int nest_densest(dim_set dims, unsigned int operand);

static inline bool is_compute_type(unsigned int dtype)
{
	return dtype < MUNTIN_NR_DTYPES &&
	       (BIT(MUNTIN_F32) | BIT(MUNTIN_F64) | BIT(MUNTIN_S32) | BIT(MUNTIN_S64)) >> dtype & 1;
}

static inline unsigned int operand_type(unsigned int operand)
{
	return nest.operands[operand].dtype;
}

static inline bool operand_in_host(unsigned int operand)
{
	return nest.operands[operand].space < MUNTIN_NR_SEGMENTS;
}

static inline bool operand_is_position(unsigned int operand)
{
	return nest.operands[operand].space == MUNTIN_SPACE_POSITION;
}

/* Of the current tile's first element. */
static inline uint64_t operand_address(unsigned int operand)
{
	return nest.base[operand] + nest.cursor[operand] * nest.unit[operand];
}

/* In bytes. */
static inline int64_t operand_stride(unsigned int operand, const struct muntin_dim *dim)
{
	return (int64_t)dim->stride[operand] * nest.unit[operand];
}

/* The DMA modes that bring an operand to the workspace, and take it back. */
static inline uint64_t operand_read_mode(unsigned int operand)
{
	return operand_in_host(operand) ? MUNTIN_DMA_READ : MUNTIN_DMA_GET;
}

static inline uint64_t operand_write_mode(unsigned int operand)
{
	return operand_in_host(operand) ? MUNTIN_DMA_WRITE : MUNTIN_DMA_PUT;
}

#endif
