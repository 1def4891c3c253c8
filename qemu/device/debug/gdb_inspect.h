/* SPDX-License-Identifier: MIT */
/* Answers those of gdb's packets that look at or change a stopped hart. */
#ifndef M1_GDB_INSPECT_H
#define M1_GDB_INSPECT_H

#include "device.h"
#include "gdb_link.h"

/* `reply` has M1_GDB_PACKET_SIZE + 1 bytes, and stays empty for a packet that is not known. */
void m1_gdb_inspect(struct muntin_device *device, struct m1_hart *hart, const char *packet,
		    char *reply);

/* Matches the start of a packet, and steps over it. */
bool m1_gdb_skip(const char **packet, const char *prefix);

/* Takes a hexadecimal number and the one separator after it. */
uint64_t m1_gdb_number(const char **packet);

#endif
