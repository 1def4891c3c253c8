/* SPDX-License-Identifier: MIT */
/* The reference's scalars: a value of any element type, and muntin_ops.h's arithmetic on it. */
#ifndef NUMBER_H
#define NUMBER_H

#include <stdbool.h>
#include <stdint.h>

#include "muntin_dtype.h"
#include "muntin_ops.h"

struct number {
	bool is_float;
	double real; /* always set, though a large integer's is rounded */
	int64_t integer;
};

static inline struct number real_number(double value)
{
	return (struct number){ .is_float = true, .real = value };
}

static inline struct number whole_number(int64_t value)
{
	return (struct number){ .real = (double)value, .integer = value };
}

struct number number_convert(struct number value, unsigned int dtype);
struct number number_load(const void *data, unsigned int dtype, int64_t index);
void number_store(void *data, unsigned int dtype, int64_t index, struct number value);

/* Converts as many sources as the operation has to `compute`, and gives a result of that type. */
struct number number_apply(unsigned int op, unsigned int compute, const struct number *sources);

#endif
