/* SPDX-License-Identifier: MIT */
/* Text in the arena. Its room doubles, so what is left behind is less than what is used. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "text.h"

#define FIRST_CAPACITY 64

struct text text_create(struct ir_graph *graph)
{
	return (struct text){ graph, ir_alloc(graph, FIRST_CAPACITY, 1), 0, FIRST_CAPACITY };
}

void text_add(struct text *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	size_t added = (size_t)vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);

	if (text->length + added >= text->capacity) {
		text->capacity = 2 * (text->length + added);
		text->data =
			memcpy(ir_alloc(text->graph, text->capacity, 1), text->data, text->length);
	}
	va_start(arguments, format);
	vsnprintf(text->data + text->length, added + 1, format, arguments);
	va_end(arguments);
	text->length += added;
}
