/* SPDX-License-Identifier: MIT */
/* Assertions for the tests that hold released structures and constants to recorded values. */
#ifndef LAYOUT_H
#define LAYOUT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* LAYOUT(name, size, AT(field, offset), ...) */
#define AT(field, offset) assert_int_equal(offsetof(type, field), offset)
#define LAYOUT(name, size, ...)                       \
	({                                            \
		typedef struct name type;             \
		assert_int_equal(sizeof(type), size); \
		__VA_ARGS__;                          \
	})

/* The constants count up from `first`, in the order given. */
#define NUMBERED(first, ...)                                               \
	({                                                                 \
		const int numbers[] = { __VA_ARGS__ };                     \
		for (size_t i = 0; i < sizeof(numbers) / sizeof(int); i++) \
			assert_int_equal(numbers[i], (first) + (int)i);    \
	})

#endif
