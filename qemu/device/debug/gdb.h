/* SPDX-License-Identifier: MIT */
/*
 * A gdb stub on loopback. Hart n is thread n + 1, and all stop together. Stopping
 * changes neither a job's results nor its cycles.
 */
#ifndef M1_GDB_H
#define M1_GDB_H

#include "device.h"

/* Listens on the configured port, and holds the cores until a debugger lets them go. */
bool m1_gdb_create(struct muntin_device *device, char *error, size_t error_size);
void m1_gdb_destroy(struct m1_gdb *gdb);

/* For the device's thread. */
bool m1_gdb_is_stepping(const struct m1_gdb *gdb, const struct m1_hart *hart);
void m1_gdb_report(struct m1_gdb *gdb, struct m1_hart *hart);

/* Stops the cores if a compute core has met a breakpoint, or a step is complete. */
void m1_gdb_watch(struct m1_gdb *gdb);

#endif
