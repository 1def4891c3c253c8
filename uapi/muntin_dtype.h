/* SPDX-License-Identifier: MIT */
/* Element types, shared by the engines, command buffers and model files. */
#ifndef MUNTIN_DTYPE_H
#define MUNTIN_DTYPE_H

#include <linux/types.h>

/* Every contract in this folder is little-endian. */
enum muntin_dtype {
	MUNTIN_F32 = 0,
	MUNTIN_F16 = 1,
	MUNTIN_BF16 = 2,
	MUNTIN_F64 = 3,
	MUNTIN_S8 = 4,
	MUNTIN_S16 = 5,
	MUNTIN_S32 = 6,
	MUNTIN_S64 = 7,
	MUNTIN_U8 = 8,
	/* Loaded and stored as MUNTIN_U8. Whoever writes one keeps it 0 or 1. */
	MUNTIN_BOOL = 9,
	MUNTIN_NR_DTYPES
};

/* Bytes an element. One hexadecimal digit a type, MUNTIN_F32 last. */
static inline __u32 muntin_dtype_size(__u32 dtype)
{
	return (0x1184218224ULL >> (4 * dtype)) & 0xf;
}

static inline int muntin_dtype_is_float(__u32 dtype)
{
	return dtype <= MUNTIN_F64;
}

/* PyTorch's name for the type. */
static inline const char *muntin_dtype_name(__u32 dtype)
{
	static const char *const names[MUNTIN_NR_DTYPES] = {
		"float32", "float16", "bfloat16", "float64", "int8",
		"int16",   "int32",   "int64",	  "uint8",   "bool",
	};

	return dtype < MUNTIN_NR_DTYPES ? names[dtype] : "unknown";
}

#endif
