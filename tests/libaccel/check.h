/* SPDX-License-Identifier: MIT */
/* cmocka, and the assertions that the suites of libaccel and the command share. */
#ifndef TEST_CHECK_H
#define TEST_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "accel.h"

#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))
#define MILLISECOND 1000000

#define assert_holds(text, part)                                    \
	do {                                                        \
		if (!strstr(text, part))                            \
			fail_msg("'%s' is not in: %s", part, text); \
	} while (0)

/* These use the `error` that is in scope. */
#define assert_ok(call)                                \
	do {                                           \
		if (call)                              \
			fail_msg("%s", error.message); \
	} while (0)
#define assert_made(object) assert_ok(!(object))
#define assert_error(expected, part)                      \
	do {                                              \
		assert_holds(error.message, part);        \
		assert_int_equal(error.status, expected); \
	} while (0)
#define assert_fails(call, expected, part)        \
	do {                                      \
		assert_int_equal(call, expected); \
		assert_error(expected, part);     \
	} while (0)

struct path {
	char text[32];
};

static inline struct path path_of(int fd)
{
	struct path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

/* A group's state. It is a node in a guest, so the same tests serve both back ends. */
static inline int open_any_device(void **state)
{
	*state = accel_device_open("auto", NULL, NULL);
	return !*state;
}

static inline int close_device(void **state)
{
	accel_device_close(*state);
	return 0;
}

#endif
