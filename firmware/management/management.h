/* SPDX-License-Identifier: MIT */
/* The management core's view of the device and the host, and the parts that run on it. */
#ifndef FIRMWARE_MANAGEMENT_H
#define FIRMWARE_MANAGEMENT_H

#include <stdint.h>

#include "muntin_core.h"
#include "muntin_fw.h"

#define MANAGEMENT ((volatile struct muntin_mgmt_regs *)MUNTIN_MAP_REGS)

/* An address in the driver's context. Each access costs MUNTIN_HOST_LATENCY. */
static inline volatile void *host_pointer(uint64_t address)
{
	return (volatile void *)(MUNTIN_MAP_HOST + address);
}

/* Orders the accesses to the host before it and after it. */
static inline void host_fence(void)
{
	__asm__ volatile("fence" ::: "memory");
}

void log_open(uint64_t address);

/* Appends a line, and tells the host. */
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

void queues_open(uint64_t address);

/* Looks at the queues whose doorbells have rung. */
void queues_answer_doorbells(void);

/* Reports the job that has just ended. */
void queues_finish_job(void);

/* Starts the most deserving job, unless one is running or none is waiting. */
void queues_start_job(void);

#endif
