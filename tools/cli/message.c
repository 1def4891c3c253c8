/* SPDX-License-Identifier: MIT */
/* The command's messages and its progress line, which share standard error. */
#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli.h"

#define ERASE_LINE "\r\033[K"
/* A line that wrapped could not be erased. */
#define WITHOUT_WRAP(text) "\033[?7l" text "\033[?7h"

static bool progress_shown;

void *cli_need(void *allocated)
{
	if (!allocated) {
		fprintf(stderr, "%s: out of memory\n", program_invocation_name);
		exit(CLI_FAILED);
	}
	return allocated;
}

char *cli_vformat(const char *format, va_list args)
{
	char *text;

	return cli_need(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *cli_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = cli_vformat(format, args);
	va_end(args);
	return text;
}

char *cli_make_printable(char *text, bool keep_lines)
{
	for (char *next = text; *next; next++)
		if (iscntrl((unsigned char)*next) &&
		    !(keep_lines && (*next == '\n' || *next == '\t')))
			*next = '?';
	return text;
}

void cli_progress(const char *format, ...)
{
	char line[256];
	va_list args;

	if (!isatty(STDERR_FILENO))
		return;
	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fprintf(stderr, ERASE_LINE WITHOUT_WRAP("%s"), cli_make_printable(line, false));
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
	char *text = cli_vformat(format, args);

	cli_progress_end();
	fprintf(stderr, "%s: %s\n", program_invocation_name, cli_make_printable(text, true));
	free(text);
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
