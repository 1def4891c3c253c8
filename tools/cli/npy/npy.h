/* SPDX-License-Identifier: MIT */
/* NumPy's .npy files, formats 1 to 3, as a model's tensors. Nothing is ever unpickled. */
#ifndef NPY_H
#define NPY_H

#include <stdbool.h>
#include <stdio.h>

#include "accel.h"

#define NPY_MAGIC "\x93NUMPY"
#define NPY_MAX_RANK 64 /* NumPy's own limit */
#define NPY_MAX_HEADER (64U << 10)

enum npy_kind {
	NPY_FLOAT = 'f',
	NPY_SIGNED = 'i',
	NPY_UNSIGNED = 'u',
	NPY_BOOL = 'b',
	NPY_BFLOAT = 'V', /* NumPy has none, and ml_dtypes' is saved as two raw bytes */
};

struct npy_type {
	enum npy_kind kind;
	unsigned int size; /* bytes */
};

struct npy_header {
	struct npy_type type;
	bool big_endian;
	bool fortran_order;
	unsigned int rank;
	uint64_t shape[NPY_MAX_RANK];
};

/* Why a file was refused, or after success a note on it, or nothing. */
struct npy_message {
	char text[1024];
};

#define npy_refuse(message, ...) \
	(snprintf((message)->text, sizeof((message)->text), __VA_ARGS__), false)

/* header.c */

/* Leaves the file at its first element. */
bool npy_read_header(FILE *file, struct npy_header *header, struct npy_message *message);
/* The bytes before the elements of a row-major array. Returns how many. */
#define NPY_WRITTEN_HEADER_MAX 320
size_t npy_format_header(char text[NPY_WRITTEN_HEADER_MAX], struct npy_type type, unsigned int rank,
			 const uint64_t *shape);

/* elements.c */

struct npy_type npy_type_of(uint32_t dtype);
const char *npy_type_name(struct npy_type type);
bool npy_is_float(struct npy_type type);
/*
 * Converts one little-endian element between two float types, rounding to nearest even, or
 * between two others. Returns false if the value is outside the new type's range.
 */
bool npy_convert(void *to, struct npy_type to_type, const void *from, struct npy_type from_type);

/* read.c */

/* Fills the tensor from a file of its shape, in any order and of any type that converts. */
bool npy_read(FILE *file, const struct accel_tensor *tensor, struct npy_message *message);

/* "1x3x224x224", or "scalar". */
#define SHAPE_TEXT_SIZE 200
const char *npy_shape_text(char text[SHAPE_TEXT_SIZE], unsigned int rank, const uint64_t *shape);

#endif
