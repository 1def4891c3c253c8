/* SPDX-License-Identifier: MIT */
/* The modelled device's registers. A whole, aligned access cannot fail. */
#ifndef SIM_REGISTERS_H
#define SIM_REGISTERS_H

#include "muntin_device.h"
#include "muntin_regs.h"

static inline uint64_t register_read(struct muntin_device *hardware, uint64_t offset)
{
	uint64_t value = 0;

	muntin_device_read(hardware, MUNTIN_BAR_REGS, offset, &value, sizeof(value));
	return value;
}

static inline void register_write(struct muntin_device *hardware, uint64_t offset, uint64_t value)
{
	muntin_device_write(hardware, MUNTIN_BAR_REGS, offset, &value, sizeof(value));
}

/* For the registers that hold back a later read until their work is done. */
static inline void register_write_and_wait(struct muntin_device *hardware, uint64_t offset,
					   uint64_t value)
{
	register_write(hardware, offset, value);
	register_read(hardware, MUNTIN_REG_ID);
}

#endif
