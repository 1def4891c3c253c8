// SPDX-License-Identifier: MIT
/*
 * The guest's console is hidden until something goes wrong. Each line is checked
 * for the words that open the kernel's reports, since lockdep and some others
 * leave no taint. Old lines make room for new ones only until the first report.
 */
#include <string.h>

#include "vm.h"

#define LINES_BEFORE_FAULT 10
#define LINES_WITHOUT_FAULT 40

static bool opens_report(const char *line, size_t size)
{
	static const char *const openings[] = {
		"------------[ cut here ]",
		"BUG",
		"INFO: trying to register non-static key",
		"Internal error:",
		"Kernel panic",
		"Oops",
		"UBSAN:",
		"Unable to handle kernel",
		"WARNING:",
	};
	const char *end = line + size, *bracket;

	/* The time and the caller come first, in brackets. */
	while (*line == '[' && (bracket = memchr(line, ']', end - line)))
		line = bracket + 1;
	line += *line == ' ';

	for (size_t i = 0; i < sizeof(openings) / sizeof(openings[0]); i++) {
		size_t length = strlen(openings[i]);

		if ((size_t)(end - line) >= length && !memcmp(line, openings[i], length))
			return true;
	}
	return false;
}

static void forget_older_half(struct console *console)
{
	size_t half = sizeof(console->text) / 2;

	memmove(console->text, console->text + half, console->size - half);
	console->size -= half;
	console->checked = console->checked > half ? console->checked - half : 0;
}

static void add_byte(struct console *console, char byte)
{
	/* A quarter is kept free, so that a report has room. */
	if (!console->fault && console->size > sizeof(console->text) / 4 * 3)
		forget_older_half(console);
	if (console->size == sizeof(console->text))
		return;
	console->text[console->size++] = byte;

	if (byte == '\n' && !console->fault) {
		const char *line = console->text + console->checked;

		if (opens_report(line, console->size - console->checked))
			console->fault = line;
		console->checked = console->size;
	}
}

void console_add(struct console *console, const char *text, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (text[i] == '\r')
			continue;
		add_byte(console, text[i]);
		if (console->copy)
			fputc(text[i], console->copy);
	}
}

void console_print(const struct console *console)
{
	const char *end = console->text + console->size, *start = console->fault ?: end;
	int nr_lines = console->fault ? LINES_BEFORE_FAULT : LINES_WITHOUT_FAULT;

	while (start > console->text && (start[-1] != '\n' || nr_lines--))
		start--;
	fwrite(start, 1, end - start, stderr);
	if (end > start && end[-1] != '\n')
		fputc('\n', stderr);
}
