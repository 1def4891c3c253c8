/* SPDX-License-Identifier: MIT */
/* Writes the archive format that Linux unpacks as its initramfs. */
#ifndef VM_CPIO_H
#define VM_CPIO_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* Paths are absolute, and their folders are made. Write errors stay in the stream. */
void cpio_add(FILE *archive, const char *path, mode_t mode, const void *data, size_t size);
/* Adds a file of the host's. Prints why it cannot. */
bool cpio_copy(FILE *archive, const char *path, const char *source);
void cpio_finish(FILE *archive);

#endif
