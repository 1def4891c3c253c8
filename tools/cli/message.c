/* SPDX-License-Identifier: MIT */
/* The command's messages and its progress line, which share standard error. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "cli.h"

#define ERASE_LINE "\r\033[K"
/* A line that wrapped could not be erased. */
#define WITHOUT_WRAP(text) "\033[?7l" text "\033[?7h"

static bool progress_shown;

void cli_progress(const char *format, ...)
{
	char line[256];
	va_list args;

	if (!isatty(STDERR_FILENO))
		return;
	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fprintf(stderr, ERASE_LINE WITHOUT_WRAP("%s"), line);
	progress_shown = true;
}

void cli_progress_end(void)
{
	if (progress_shown)
		fputs(ERASE_LINE, stderr);
	progress_shown = false;
}

static __attribute__((format(printf, 1, 0))) void say(const char *format, va_list args)
{
	cli_progress_end();
	fprintf(stderr, "%s: ", program_invocation_name);
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
}

void cli_note(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(format, args);
	va_end(args);
}

int cli_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(format, args);
	va_end(args);
	return CLI_FAILED;
}

int cli_try_help(void)
{
	fprintf(stderr, "Try '%s --help'.\n", program_invocation_name);
	return CLI_USAGE;
}

int cli_usage(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(format, args);
	va_end(args);
	return cli_try_help();
}
