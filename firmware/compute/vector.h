/* SPDX-License-Identifier: MIT */
/* The vector engine: views of the scratchpad, and operations over the shape last set. */
#ifndef FIRMWARE_VECTOR_H
#define FIRMWARE_VECTOR_H

#include "compute/replay.h"

/* Laid out as a struct muntin_vector_operand, so that two stores program it. */
struct view {
	_Alignas(8) uint32_t address;
	int32_t stride[MUNTIN_VECTOR_DIMS]; /* bytes, lanes first */
	uint32_t dtype;
};

/* The view from `count` steps along an axis. */
static inline struct view view_from(const struct view *view, unsigned int axis, uint32_t count)
{
	struct view rest = *view;

	rest.address += count * view->stride[axis];
	return rest;
}

/* The narrowest compute type that holds every value of a type. */
static inline unsigned int compute_type_of(unsigned int dtype)
{
	if (dtype == MUNTIN_F64 || dtype == MUNTIN_S64)
		return dtype;
	return muntin_dtype_is_float(dtype) ? MUNTIN_F32 : MUNTIN_S32;
}

/* The elementwise operation behind an enum muntin_combine other than ASSIGN. */
unsigned int combine_op(unsigned int combine);

static inline void vector_shape(uint32_t lanes, uint32_t rows, uint32_t planes)
{
	CORE->vector.size[0] = lanes;
	CORE->vector.size[1] = rows;
	CORE->vector.size[2] = planes;
}

/* Returns the operand's part of a start word. */
static inline uint64_t vector_type(unsigned int operand, unsigned int dtype)
{
	return (uint64_t)dtype << MUNTIN_VECTOR_TYPE_SHIFT(operand);
}

static inline void vector_operand(unsigned int operand, const struct view *view)
{
	volatile uint64_t *words = (volatile uint64_t *)&CORE->vector.operand[operand];

	words[0] = ((const uint64_t *)view)[0];
	words[1] = ((const uint64_t *)view)[1];
}

void vector_unary(unsigned int op, unsigned int compute, const struct view *dst,
		  const struct view *a);
void vector_binary(unsigned int op, unsigned int compute, const struct view *dst,
		   const struct view *a, const struct view *b);
void vector_ternary(unsigned int op, unsigned int compute, const struct view *dst,
		    const struct view *a, const struct view *b, const struct view *c);

/* Converts. Between views of one type it keeps every bit. */
static inline void vector_copy(const struct view *dst, const struct view *src)
{
	vector_unary(MUNTIN_OP_COPY, compute_type_of(src->dtype), dst, src);
}

/* As vector_copy(), by a transpose where the layouts call for one. It changes the shape. */
void vector_rearrange(const struct view *dst, const struct view *src,
		      const uint32_t size[MUNTIN_VECTOR_DIMS]);

/* Writes `first` plus each index times its step. */
void vector_iota(const struct view *dst, int64_t first, const int32_t step[MUNTIN_VECTOR_DIMS]);

#endif
