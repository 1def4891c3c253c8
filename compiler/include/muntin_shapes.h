/* SPDX-License-Identifier: MIT */
/*
 * Shape inference run backward: from a traced module and the ranks of its inputs to the
 * smallest sizes that it accepts. docs/shapes.md gives the format of a trace.
 */
#ifndef MUNTIN_SHAPES_H
#define MUNTIN_SHAPES_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/*
 * Reads a trace in JSON, and sets *text to a string that the caller gives to free().
 *   0         the sizes in JSON, such as [[null, 328]], where null marks a free size
 *   -ENOTSUP  a message that lists the operations that have no rule
 *   -EINVAL   a message that names the demands that conflict, or another cause
 *   -ENOMEM   NULL
 */
int muntin_shapes_infer(const char *trace, size_t size, char **text);

/*
 * The same, but the JSON is the value of the trace's last node: an integer, the length of a
 * list, or null if that depends on an unknown size or on data. It lets a tracer follow a
 * branch on a rank, or a loop over a shape.
 */
int muntin_shapes_evaluate(const char *trace, size_t size, char **text);

/* The i-th operation that a trace may hold, or NULL past the last. */
const char *muntin_shapes_operation(unsigned int i);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
