/* SPDX-License-Identifier: MIT */
/* The C functions that start.S jumps to. */
#ifndef FIRMWARE_ENTRY_H
#define FIRMWARE_ENTRY_H

#include <stdint.h>

_Noreturn void management_main(void);
_Noreturn void management_trap(uint64_t cause, uint64_t pc, uint64_t value);

/* Runs this core's list of the job's command buffer. */
_Noreturn void compute_main(void);

#endif
