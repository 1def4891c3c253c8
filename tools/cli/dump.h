/* SPDX-License-Identifier: MIT */
/* The driver's devcoredump, decoded. */
#ifndef DUMP_H
#define DUMP_H

#include <stddef.h>

#define DUMP_MAX_SIZE (16U << 20)

/* Returns NULL, or what is wrong, having printed nothing. `elf` has the symbols, or is NULL. */
const char *dump_print(const void *data, size_t size, const char *elf);

#endif
