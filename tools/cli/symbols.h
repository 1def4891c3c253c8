/* SPDX-License-Identifier: MIT */
/* The firmware's symbols and source lines, from its ELF file. */
#ifndef SYMBOLS_H
#define SYMBOLS_H

#include <stdint.h>

#include "muntin_fw.h"

/* The ELF file of the firmware that came with this command, or NULL. The caller frees it. */
char *symbols_builtin_path(void);

/*
 * Prints the function and line at `pc`, and those that it was inlined into, unless the
 * file is not that of the image with this header. Returns NULL, or what is wrong.
 */
const char *symbols_print(const char *path, const struct muntin_fw_header *image, uint64_t pc);

#endif
