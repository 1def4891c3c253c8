/* SPDX-License-Identifier: MIT */
/* The kernels, each defined by the file of its name. muntin_cmd.h says what they compute. */
#ifndef FIRMWARE_KERNELS_H
#define FIRMWARE_KERNELS_H

#include "compute/nest.h"

extern const struct kernel kernel_map;
extern const struct kernel kernel_matmul;
extern const struct kernel kernel_attention;
extern const struct kernel kernel_norm;
extern const struct kernel kernel_reduce;
extern const struct kernel kernel_scan;
extern const struct kernel kernel_sort;
extern const struct kernel kernel_gather;
extern const struct kernel kernel_scatter;

/* For struct kernel's roles: every operand from `first` on. */
#define OPERANDS_FROM(first) (first)...(MUNTIN_MAX_OPERANDS - 1)

/* For its modes. */
#define COMBINE_MODES                                                                      \
	(BIT(MUNTIN_COMBINE_SUM) | BIT(MUNTIN_COMBINE_PRODUCT) | BIT(MUNTIN_COMBINE_MIN) | \
	 BIT(MUNTIN_COMBINE_MAX))

/* A softmax's sum holds exp(0) unless the row is empty, so this floor changes no other row. */
#define SOFTMAX_LEAST_SUM 0.5

#endif
