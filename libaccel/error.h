/* SPDX-License-Identifier: MIT */
/* Filling in a caller's struct accel_error, and reading a caller's option structures. */
#ifndef ERROR_H
#define ERROR_H

#include "accel.h"

#define ERROR_PRINTF(string) __attribute__((format(printf, string, (string) + 1)))

ERROR_PRINTF(3) void error_set(struct accel_error *error, int status, const char *format, ...);

/* A macro, so that the compiler sees that a failure is never zero. */
#define fail(error, status, ...) (error_set(error, status, __VA_ARGS__), (status))
#define fail_no_memory(error) fail(error, ACCEL_NO_MEMORY, "out of memory")

/* Adds errno's text, and picks the status from it. */
ERROR_PRINTF(2) int fail_errno(struct accel_error *error, const char *format, ...);

/* Add to a message that is already there. */
ERROR_PRINTF(2) void error_append(struct accel_error *error, const char *format, ...);
void error_prefix(struct accel_error *error, const char *subject);

/* Zeroed memory, or NULL with the error set. */
void *allocate(size_t size, struct accel_error *error);

/*
 * Copies a structure from a caller that may be older or newer than the library: what
 * it lacks is zero, and what the library lacks must be.
 */
int copy_struct(void *to, size_t to_size, const void *from, size_t from_size,
		struct accel_error *error);

/* The same for one that starts with its size. NULL gives zeros. */
int copy_options(void *to, size_t to_size, const void *from, struct accel_error *error);

int check_flags(uint32_t flags, uint32_t known, struct accel_error *error);
/* Padding must be zero, so that a later version can give it a meaning. */
int check_pad(uint32_t pad, struct accel_error *error);

#endif
