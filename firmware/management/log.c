/* SPDX-License-Identifier: MIT */
/* The log: lines of text in a ring in host memory, which the driver shows. */
#include <stdarg.h>
#include <stdio.h>

#include "management/management.h"

#define MAX_LINE 160

static volatile struct muntin_log *ring;
static uint32_t head;

void log_open(uint64_t address)
{
	ring = host_pointer(address);
	/* What an earlier boot wrote may say why this one was needed. */
	head = ring->head;
}

static void put(char character)
{
	ring->text[head++ % MUNTIN_LOG_SIZE] = character;
}

void log_line(const char *format, ...)
{
	char line[MAX_LINE];
	va_list arguments;

	if (!ring)
		return;
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);

	for (const char *next = line; *next; next++)
		put(*next);
	put('\n');
	host_fence();
	ring->head = head;
	MANAGEMENT->interrupt = MUNTIN_IRQ_EVENT;
}
