/* SPDX-License-Identifier: MIT */
/* The element types of .npy files, and exact or correctly rounded conversion between them. */
#include <math.h>
#include <string.h>

#include "npy.h"

#define SIGN_16 0x8000

struct npy_type npy_type_of(uint32_t dtype)
{
	enum npy_kind kind = muntin_dtype_is_float(dtype) ? NPY_FLOAT : NPY_SIGNED;

	if (dtype == MUNTIN_BF16)
		kind = NPY_BFLOAT;
	else if (dtype == MUNTIN_U8)
		kind = NPY_UNSIGNED;
	else if (dtype == MUNTIN_BOOL)
		kind = NPY_BOOL;
	return (struct npy_type){ kind, muntin_dtype_size(dtype) };
}

/* NULL for a type that is not read. */
const char *npy_type_name(struct npy_type type)
{
	static const char *const wide_unsigned[] = {
		[2] = "uint16", [4] = "uint32", [8] = "uint64"
	};

	for (uint32_t dtype = 0; dtype < MUNTIN_NR_DTYPES; dtype++)
		if (npy_type_of(dtype).kind == type.kind && muntin_dtype_size(dtype) == type.size)
			return muntin_dtype_name(dtype);
	return type.kind == NPY_UNSIGNED && type.size <= 8 ? wide_unsigned[type.size] : NULL;
}

bool npy_is_float(struct npy_type type)
{
	return type.kind == NPY_FLOAT || type.kind == NPY_BFLOAT;
}

/* The two 16-bit floats differ only in how they divide their bits. */
struct half_format {
	int fraction_bits;
	int min_exponent; /* of a normal number */
	unsigned int infinity;
};

static struct half_format half_format_of(struct npy_type type)
{
	return type.kind == NPY_BFLOAT ? (struct half_format){ 7, -126, 0x7f80 } :
					 (struct half_format){ 10, -14, 0x7c00 };
}

static double decode_half(uint16_t bits, struct half_format format)
{
	unsigned int magnitude = bits & ~SIGN_16;
	int binades = (int)(magnitude >> format.fraction_bits); /* above the smallest normal one */
	double value = magnitude == format.infinity ? INFINITY : NAN;

	binades -= binades > 0;
	if (magnitude < format.infinity)
		value = ldexp(magnitude - (binades << format.fraction_bits),
			      binades + format.min_exponent - format.fraction_bits);
	return bits & SIGN_16 ? -value : value;
}

/* Rounding may carry out of the fraction, which rightly raises the exponent. */
static uint16_t encode_half(double value, struct half_format format)
{
	unsigned int sign = signbit(value) ? SIGN_16 : 0, magnitude;
	int exponent;

	if (!isfinite(value))
		return sign | format.infinity |
		       (isnan(value) ? 1U << (format.fraction_bits - 1) : 0);
	exponent = ilogb(fmax(fabs(value), ldexp(1, format.min_exponent)));
	magnitude = ((exponent - format.min_exponent) << format.fraction_bits) +
		    (unsigned int)nearbyint(ldexp(fabs(value), format.fraction_bits - exponent));
	return sign | (magnitude < format.infinity ? magnitude : format.infinity);
}

union element {
	uint64_t bits;
	uint16_t half;
	float single;
	double wide;
};

static double decode_float(union element element, struct npy_type type)
{
	if (type.size == sizeof(element.half))
		return decode_half(element.half, half_format_of(type));
	return type.size == sizeof(element.single) ? element.single : element.wide;
}

static bool convert_float(union element *element, struct npy_type to, struct npy_type from)
{
	double value = decode_float(*element, from);

	if (to.size == sizeof(element->half))
		element->half = encode_half(value, half_format_of(to));
	else if (to.size == sizeof(element->single))
		element->single = (float)value;
	else
		element->wide = value;
	return isfinite(decode_float(*element, to)) || !isfinite(value);
}

/* The number that the element's low bytes stand for. */
static __int128 decode_integer(union element element, struct npy_type type)
{
	unsigned int unused = 64 - 8 * type.size;

	if (type.kind == NPY_SIGNED)
		return (int64_t)(element.bits << unused) >> unused;
	element.bits = element.bits << unused >> unused;
	return type.kind == NPY_BOOL ? !!element.bits : element.bits;
}

static bool convert_integer(union element *element, struct npy_type to, struct npy_type from)
{
	__int128 value = decode_integer(*element, from);

	element->bits = (uint64_t)value;
	return decode_integer(*element, to) == value;
}

bool npy_convert(void *to, struct npy_type to_type, const void *from, struct npy_type from_type)
{
	union element element = { 0 };
	bool fits;

	memcpy(&element, from, from_type.size);
	fits = npy_is_float(to_type) ? convert_float(&element, to_type, from_type) :
				       convert_integer(&element, to_type, from_type);
	memcpy(to, &element, to_type.size);
	return fits;
}
