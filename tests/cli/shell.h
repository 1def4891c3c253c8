/* SPDX-License-Identifier: MIT */
/* Runs the command as a user does: from a shell, in an empty folder, with `muntin` on PATH. */
#ifndef TEST_SHELL_H
#define TEST_SHELL_H

#include "check.h"

struct outcome {
	int status;
	char out[1 << 16];
	char err[1 << 12];
};

/* Of the last command. */
extern struct outcome last;

/* Takes the path of the executable. */
void shell_init(const char *muntin);

/* A test's set-up and tear-down. */
int enter_folder(void **state);
int leave_folder(void **state);

/* Returns the exit status. */
__attribute__((format(printf, 1, 2))) int shell(const char *format, ...);
void write_file(const char *path, const void *data, size_t size);

#define assert_exits(expected, ...)                                                                \
	do {                                                                                       \
		if (shell(__VA_ARGS__) != (expected))                                              \
			fail_msg("exit status %d, after:\n%s%s", last.status, last.out, last.err); \
	} while (0)

/* A failure says why on standard error, and prints nothing else. */
#define assert_refuses(expected, cause, ...)         \
	do {                                         \
		assert_exits(expected, __VA_ARGS__); \
		assert_holds(last.err, cause);       \
		assert_string_equal(last.out, "");   \
	} while (0)

#endif
