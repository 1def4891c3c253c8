/* SPDX-License-Identifier: MIT */
/* Error messages, and the checks that every entry point makes of its arguments. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"

/* A larger size is taken for a field that was never set. */
#define MAX_STRUCT_SIZE 4096

static __attribute__((format(printf, 2, 0))) void append(struct accel_error *error,
							 const char *format, va_list args)
{
	size_t used = strlen(error->message);

	vsnprintf(error->message + used, sizeof(error->message) - used, format, args);
}

void error_set(struct accel_error *error, int status, const char *format, ...)
{
	va_list args;

	if (!error)
		return;
	error->status = status;
	error->message[0] = '\0';
	va_start(args, format);
	append(error, format, args);
	va_end(args);
}

void error_append(struct accel_error *error, const char *format, ...)
{
	va_list args;

	if (!error)
		return;
	va_start(args, format);
	append(error, format, args);
	va_end(args);
}

void error_prefix(struct accel_error *error, const char *subject)
{
	/* Of a very long path only the end is kept, so that the cause still fits. */
	const size_t room = sizeof(error->message) / 2;
	size_t length = strlen(subject);
	struct accel_error old;

	if (!error)
		return;
	old = *error;
	error_set(error, old.status, "%s%s: %s", length > room ? "..." : "",
		  subject + (length > room ? length - room : 0), old.message);
}

static int status_of_errno(int number)
{
	switch (number) {
	case ENOMEM:
		return ACCEL_NO_MEMORY;
	case ENODEV:
		return ACCEL_NO_DEVICE;
	case EINVAL:
		return ACCEL_INVALID;
	default:
		return ACCEL_SYSTEM;
	}
}

int fail_errno(struct accel_error *error, const char *format, ...)
{
	int number = errno, status = status_of_errno(number);
	char text[128];
	va_list args;

	if (!error)
		return status;
	*error = (struct accel_error){ .status = status };
	va_start(args, format);
	append(error, format, args);
	va_end(args);
	error_append(error, ": %s", strerror_r(number, text, sizeof(text)));
	return status;
}

void *allocate(size_t size, struct accel_error *error)
{
	void *memory = calloc(1, size ?: 1);

	if (!memory)
		(void)fail_no_memory(error);
	return memory;
}

int check_pad(uint32_t pad, struct accel_error *error)
{
	if (pad)
		return fail(error, ACCEL_UNSUPPORTED,
			    "a structure sets a field that is newer than libaccel %s",
			    accel_version());
	return ACCEL_OK;
}

int copy_struct(void *to, size_t to_size, const void *from, size_t from_size,
		struct accel_error *error)
{
	memset(to, 0, to_size);
	if (!from || from_size < sizeof(uint32_t) || from_size > MAX_STRUCT_SIZE)
		return fail(error, ACCEL_INVALID,
			    "a structure is missing, or its size field is not its sizeof");
	for (size_t i = to_size; i < from_size; i++)
		if (check_pad(((const uint8_t *)from)[i], error))
			return ACCEL_UNSUPPORTED;
	memcpy(to, from, from_size < to_size ? from_size : to_size);
	return ACCEL_OK;
}

int copy_options(void *to, size_t to_size, const void *from, struct accel_error *error)
{
	if (from)
		return copy_struct(to, to_size, from, *(const uint32_t *)from, error);
	memset(to, 0, to_size);
	return ACCEL_OK;
}

int check_flags(uint32_t flags, uint32_t known, struct accel_error *error)
{
	if (flags & ~known)
		return fail(error, ACCEL_UNSUPPORTED, "libaccel %s does not know the flags %#x",
			    accel_version(), flags & ~known);
	return ACCEL_OK;
}
