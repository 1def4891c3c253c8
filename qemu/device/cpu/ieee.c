// SPDX-License-Identifier: MIT
/*
 * Each operation works on 128-bit significands, and folds whatever it drops
 * into the lowest bit. That is far enough below a double's last to round right.
 */
#include "ieee.h"

typedef unsigned __int128 u128;

#define TOP_BIT 125 /* leaves room for a sum's carry */

static int bit_length(u128 value)
{
	uint64_t high = value >> 64;

	return high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll((uint64_t)value);
}

static struct m1_real normalise(struct m1_real a, int top_bit)
{
	int shift = top_bit + 1 - bit_length(a.significand);

	a.significand <<= shift;
	a.exponent -= shift;
	return a;
}

static u128 shift_sticky(u128 value, int shift)
{
	if (shift >= 128)
		return value != 0;
	return value >> shift | (value >> shift << shift != value);
}

struct m1_real m1_real_unpack(struct m1_format format, uint64_t bits)
{
	int all_ones = (1 << format.exponent_bits) - 1;
	int field = (int)(bits >> format.fraction_bits) & all_ones;
	uint64_t one = 1ULL << format.fraction_bits, fraction = bits & (one - 1);
	struct m1_real a = {
		.kind = field || fraction ? M1_FINITE : M1_ZERO,
		.negative = (bits >> (format.exponent_bits + format.fraction_bits)) & 1,
		.exponent = (field ? field : 1) - all_ones / 2 - format.fraction_bits,
		.significand = field ? one | fraction : fraction,
	};

	if (field == all_ones && !fraction)
		a.kind = M1_INFINITE;
	else if (field == all_ones)
		a.kind = fraction >= one / 2 ? M1_QUIET_NAN : M1_SIGNALING_NAN;
	return a;
}

struct m1_real m1_real_from_integer(uint64_t value, bool is_signed)
{
	bool negative = is_signed && (int64_t)value < 0;

	return (struct m1_real){ value ? M1_FINITE : M1_ZERO, negative, 0,
				 negative ? -value : value };
}

static struct m1_real not_a_number(struct m1_ieee *ieee, bool invalid)
{
	if (invalid)
		ieee->flags |= M1_INVALID;
	return (struct m1_real){ .kind = M1_QUIET_NAN };
}

static struct m1_real pass_nan(struct m1_ieee *ieee, struct m1_real a, struct m1_real b)
{
	return not_a_number(ieee, a.kind == M1_SIGNALING_NAN || b.kind == M1_SIGNALING_NAN);
}

struct m1_real m1_real_add(struct m1_ieee *ieee, struct m1_real a, struct m1_real b)
{
	struct m1_real cancelled = { .kind = M1_ZERO, .negative = ieee->rounding == M1_DOWN };
	bool opposite = a.negative != b.negative;

	if (m1_real_is_nan(a) || m1_real_is_nan(b))
		return pass_nan(ieee, a, b);
	if (a.kind == b.kind && a.kind != M1_FINITE && opposite)
		return a.kind == M1_ZERO ? cancelled : not_a_number(ieee, true);
	if (a.kind == M1_INFINITE || b.kind == M1_ZERO)
		return a;
	if (b.kind == M1_INFINITE || a.kind == M1_ZERO)
		return b;

	a = normalise(a, TOP_BIT);
	b = normalise(b, TOP_BIT);
	bool a_larger = a.exponent != b.exponent ? a.exponent > b.exponent :
						   a.significand > b.significand;
	struct m1_real sum = a_larger ? a : b, smaller = a_larger ? b : a;
	u128 aligned = shift_sticky(smaller.significand, sum.exponent - smaller.exponent);

	sum.significand += opposite ? -aligned : aligned;
	return sum.significand ? sum : cancelled;
}

struct m1_real m1_real_multiply(struct m1_ieee *ieee, struct m1_real a, struct m1_real b)
{
	bool zero = a.kind == M1_ZERO || b.kind == M1_ZERO;
	bool infinite = a.kind == M1_INFINITE || b.kind == M1_INFINITE;
	struct m1_real product = { M1_FINITE, a.negative != b.negative, a.exponent + b.exponent,
				   a.significand * b.significand };

	if (m1_real_is_nan(a) || m1_real_is_nan(b))
		return pass_nan(ieee, a, b);
	if (zero && infinite)
		return not_a_number(ieee, true);
	if (zero || infinite)
		product.kind = zero ? M1_ZERO : M1_INFINITE;
	return product;
}

struct m1_real m1_real_divide(struct m1_ieee *ieee, struct m1_real a, struct m1_real b)
{
	struct m1_real quotient = { .kind = M1_FINITE, .negative = a.negative != b.negative };

	if (m1_real_is_nan(a) || m1_real_is_nan(b))
		return pass_nan(ieee, a, b);
	if (a.kind == b.kind && a.kind != M1_FINITE)
		return not_a_number(ieee, true);
	if (a.kind == M1_FINITE && b.kind == M1_ZERO)
		ieee->flags |= M1_DIVIDE_BY_ZERO;
	if (a.kind != M1_FINITE || b.kind != M1_FINITE) {
		quotient.kind = a.kind == M1_ZERO || b.kind == M1_INFINITE ? M1_ZERO : M1_INFINITE;
		return quotient;
	}
	a = normalise(a, TOP_BIT);
	quotient.exponent = a.exponent - b.exponent;
	quotient.significand = a.significand / b.significand | (a.significand % b.significand != 0);
	return quotient;
}

struct m1_real m1_real_sqrt(struct m1_ieee *ieee, struct m1_real a)
{
	uint64_t root = 0;

	if (m1_real_is_nan(a))
		return pass_nan(ieee, a, a);
	if (a.negative && a.kind != M1_ZERO)
		return not_a_number(ieee, true);
	if (a.kind != M1_FINITE)
		return a;
	a = normalise(a, TOP_BIT);
	if (a.exponent % 2)
		a = normalise(a, TOP_BIT + 1);
	for (uint64_t bit = 1ULL << 63; bit; bit >>= 1)
		if ((u128)(root | bit) * (root | bit) <= a.significand)
			root |= bit;
	a.significand = root | ((u128)root * root != a.significand);
	a.exponent /= 2;
	return a;
}

/* Rounds to a whole number of 2^unit, which must not be far below the exponent. */
static u128 round_to(enum m1_rounding rounding, struct m1_real a, int unit, bool *inexact)
{
	int shift = unit - a.exponent - 2;
	u128 quarters = shift >= 0 ? shift_sticky(a.significand, shift) : a.significand << -shift;
	unsigned int rest = quarters & 3;
	u128 whole = quarters >> 2;

	*inexact = rest;
	switch (rounding) {
	case M1_NEAREST_EVEN:
		return whole + (rest + (whole & 1) > 2);
	case M1_NEAREST_AWAY:
		return whole + (rest >= 2);
	default:
		return whole + (rest && rounding == (a.negative ? M1_DOWN : M1_UP));
	}
}

static uint64_t pack_magnitude(struct m1_ieee *ieee, struct m1_real a, uint64_t infinity)
{
	int fraction_bits = ieee->format.fraction_bits;
	int least_unit = 2 - (1 << (ieee->format.exponent_bits - 1)) - fraction_bits;
	int unit = a.exponent + bit_length(a.significand) - 1 - fraction_bits;
	bool tiny = false, inexact;
	u128 bits = round_to(ieee->rounding, a, unit, &inexact);

	if (unit < least_unit) {
		/* Tininess is judged after rounding, as if exponents had no bound. */
		tiny = unit + (int)(bits >> (fraction_bits + 1)) < least_unit;
		unit = least_unit;
		bits = round_to(ieee->rounding, a, unit, &inexact);
	}
	/* The leading one, and any carry out of it, add to the exponent field. */
	bits += (u128)(unit - least_unit) << fraction_bits;
	if (bits >= infinity) {
		bool inward = ieee->rounding == M1_TO_ZERO ||
			      ieee->rounding == (a.negative ? M1_UP : M1_DOWN);

		ieee->flags |= M1_OVERFLOW | M1_INEXACT;
		return infinity - inward;
	}
	if (inexact)
		ieee->flags |= M1_INEXACT | (tiny ? M1_UNDERFLOW : 0);
	return bits;
}

uint64_t m1_real_pack(struct m1_ieee *ieee, struct m1_real a)
{
	struct m1_format format = ieee->format;
	uint64_t infinity = ((1ULL << format.exponent_bits) - 1) << format.fraction_bits;
	uint64_t sign = (uint64_t)a.negative << (format.exponent_bits + format.fraction_bits);

	switch (a.kind) {
	case M1_ZERO:
		return sign;
	case M1_FINITE:
		return sign | pack_magnitude(ieee, a, infinity);
	case M1_INFINITE:
		return sign | infinity;
	default:
		pass_nan(ieee, a, a);
		return infinity | 1ULL << (format.fraction_bits - 1);
	}
}

uint64_t m1_real_to_integer(struct m1_ieee *ieee, struct m1_real a, int width, bool is_signed)
{
	bool negative = a.negative && !m1_real_is_nan(a), inexact = false;
	uint64_t most = UINT64_MAX >> (64 - width + is_signed);
	u128 magnitude = a.kind == M1_ZERO ? 0 : ~(u128)0;

	if (negative)
		most = is_signed ? most + 1 : 0;
	if (a.kind == M1_FINITE && a.exponent < 64)
		magnitude = round_to(ieee->rounding, a, 0, &inexact);
	if (magnitude > most) {
		ieee->flags |= M1_INVALID;
		magnitude = most;
	} else if (inexact) {
		ieee->flags |= M1_INEXACT;
	}
	return negative ? -magnitude : magnitude;
}
