/* SPDX-License-Identifier: MIT */
/*
 * IEEE 754 arithmetic in integers, as RISC-V defines it. Hosts lack one of its
 * rounding modes and disagree about underflow, so their own will not do.
 */
#ifndef M1_IEEE_H
#define M1_IEEE_H

#include "base.h"

enum m1_rounding {
	M1_NEAREST_EVEN,
	M1_TO_ZERO,
	M1_DOWN,
	M1_UP,
	M1_NEAREST_AWAY
};

/* The bits of fflags. */
enum {
	M1_INEXACT = 1,
	M1_UNDERFLOW = 2,
	M1_OVERFLOW = 4,
	M1_DIVIDE_BY_ZERO = 8,
	M1_INVALID = 16
};

struct m1_format {
	int exponent_bits;
	int fraction_bits;
};

#define M1_SINGLE ((struct m1_format){ 8, 23 })
#define M1_DOUBLE ((struct m1_format){ 11, 52 })

struct m1_ieee {
	struct m1_format format; /* of results */
	enum m1_rounding rounding;
	unsigned int flags; /* only ever gains bits */
};

/* A finite one is significand * 2^exponent. */
struct m1_real {
	enum {
		M1_ZERO,
		M1_FINITE,
		M1_INFINITE,
		M1_QUIET_NAN,
		M1_SIGNALING_NAN
	} kind;
	bool negative;
	int exponent;
	unsigned __int128 significand;
};

static inline bool m1_real_is_nan(struct m1_real a)
{
	return a.kind >= M1_QUIET_NAN;
}

struct m1_real m1_real_unpack(struct m1_format format, uint64_t bits);
struct m1_real m1_real_from_integer(uint64_t value, bool is_signed);

/* These are exact, or keep enough bits for one rounding to come. */
struct m1_real m1_real_add(struct m1_ieee *ieee, struct m1_real a, struct m1_real b);
struct m1_real m1_real_multiply(struct m1_ieee *ieee, struct m1_real a, struct m1_real b);
struct m1_real m1_real_divide(struct m1_ieee *ieee, struct m1_real a, struct m1_real b);
struct m1_real m1_real_sqrt(struct m1_ieee *ieee, struct m1_real a);

/* These round. */
uint64_t m1_real_pack(struct m1_ieee *ieee, struct m1_real a);
uint64_t m1_real_to_integer(struct m1_ieee *ieee, struct m1_real a, int width, bool is_signed);

#endif
