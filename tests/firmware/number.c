/* SPDX-License-Identifier: MIT */
/* Every float is held as a double, and a narrower type is a rounding of it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "number.h"
#include "reference.h"

/* A 16-bit float format. */
struct half_format {
	int fraction_bits, bias;
};

static struct half_format half_format(unsigned int dtype)
{
	return dtype == MUNTIN_F16 ? (struct half_format){ 10, 15 } :
				     (struct half_format){ 7, 127 };
}

static uint16_t encode_half(double value, struct half_format format)
{
	int infinity = (2 * format.bias + 1) << format.fraction_bits;
	int sign = signbit(value) ? 0x8000 : 0, exponent, bits;

	if (isnan(value))
		return infinity | 1 << (format.fraction_bits - 1);
	if (fabs(value) >= ldexp(2, format.bias))
		return sign | infinity;
	exponent = fabs(value) < ldexp(2, -format.bias) ? 1 - format.bias : ilogb(value);
	/* The leading one, and any carry of the rounding, add to the exponent's field. */
	bits = (int)rint(ldexp(fabs(value), format.fraction_bits - exponent));
	return sign | (((exponent + format.bias - 1) << format.fraction_bits) + bits);
}

static double decode_half(uint16_t bits, struct half_format format)
{
	int one = 1 << format.fraction_bits;
	int exponent = (bits & 0x7fff) / one, fraction = bits % one;
	double value;

	if (exponent == 2 * format.bias + 1)
		value = fraction ? NAN : INFINITY;
	else if (exponent)
		value = ldexp(one + fraction, exponent - format.bias - format.fraction_bits);
	else
		value = ldexp(fraction, 1 - format.bias - format.fraction_bits);
	return bits & 0x8000 ? -value : value;
}

static int64_t saturate(double value, unsigned int dtype)
{
	bool is_unsigned = dtype == MUNTIN_U8 || dtype == MUNTIN_BOOL;
	int64_t most = is_unsigned ? UINT8_MAX : INT64_MAX >> (64 - 8 * muntin_dtype_size(dtype));
	int64_t least = is_unsigned ? 0 : -most - 1;

	if (isnan(value))
		return 0;
	return value >= (double)most ? most : value <= (double)least ? least : (int64_t)value;
}

struct number number_convert(struct number value, unsigned int dtype)
{
	int64_t integer = value.integer;

	if (value.is_float && !muntin_dtype_is_float(dtype))
		integer = saturate(value.real, dtype);
	switch (dtype) {
	case MUNTIN_F64:
		return real_number(value.real);
	case MUNTIN_F32:
		return real_number(value.is_float ? (float)value.real : (float)integer);
	case MUNTIN_F16:
	case MUNTIN_BF16:
		return real_number(decode_half(encode_half(value.real, half_format(dtype)),
					       half_format(dtype)));
	case MUNTIN_S64:
		return whole_number(integer);
	case MUNTIN_S32:
		return whole_number((int32_t)integer);
	case MUNTIN_S16:
		return whole_number((int16_t)integer);
	case MUNTIN_S8:
		return whole_number((int8_t)integer);
	default:
		return whole_number((uint8_t)integer);
	}
}

struct number number_load(const void *data, unsigned int dtype, int64_t index)
{
	switch (dtype) {
	case MUNTIN_F64:
		return real_number(((const double *)data)[index]);
	case MUNTIN_F32:
		return real_number(((const float *)data)[index]);
	case MUNTIN_F16:
	case MUNTIN_BF16:
		return real_number(
			decode_half(((const uint16_t *)data)[index], half_format(dtype)));
	case MUNTIN_S64:
		return whole_number(((const int64_t *)data)[index]);
	case MUNTIN_S32:
		return whole_number(((const int32_t *)data)[index]);
	case MUNTIN_S16:
		return whole_number(((const int16_t *)data)[index]);
	case MUNTIN_S8:
		return whole_number(((const int8_t *)data)[index]);
	default:
		return whole_number(((const uint8_t *)data)[index]);
	}
}

void number_store(void *data, unsigned int dtype, int64_t index, struct number value)
{
	int64_t size = muntin_dtype_size(dtype);

	value = number_convert(value, dtype);
	if (dtype == MUNTIN_F64)
		((double *)data)[index] = value.real;
	else if (dtype == MUNTIN_F32)
		((float *)data)[index] = (float)value.real;
	else if (value.is_float)
		((uint16_t *)data)[index] = encode_half(value.real, half_format(dtype));
	else
		memcpy((char *)data + index * size, &value.integer, size);
}

double reference_load(const void *data, unsigned int dtype, int64_t index)
{
	return number_load(data, dtype, index).real;
}

void reference_store(void *data, unsigned int dtype, int64_t index, double value)
{
	number_store(data, dtype, index, real_number(value));
}

static uint64_t integer_power(int64_t base, int64_t exponent)
{
	uint64_t half;

	if (exponent < 0)
		return base == 1 || base == -1 ? (exponent & 1 ? base : 1) : 0;
	if (!exponent)
		return 1;
	half = integer_power(base, exponent / 2);
	return half * half * (exponent & 1 ? base : 1);
}

static uint64_t apply_to_integers(unsigned int op, int bits, int64_t a, int64_t b, int64_t c)
{
	uint64_t wrapping = a;
	bool shifts_out = b < 0 || b >= bits;

	switch (op) {
	case MUNTIN_OP_COPY:
		return a;
	case MUNTIN_OP_ABS:
		return a < 0 ? -wrapping : wrapping;
	case MUNTIN_OP_ADD:
		return wrapping + b;
	case MUNTIN_OP_SUB:
		return wrapping - b;
	case MUNTIN_OP_MUL:
		return wrapping * b;
	case MUNTIN_OP_DIV:
		return b == -1 ? -wrapping : (uint64_t)(b ? a / b : 0);
	case MUNTIN_OP_MIN:
		return a < b ? a : b;
	case MUNTIN_OP_MAX:
		return a > b ? a : b;
	case MUNTIN_OP_EQ:
		return a == b;
	case MUNTIN_OP_NE:
		return a != b;
	case MUNTIN_OP_LT:
		return a < b;
	case MUNTIN_OP_LE:
		return a <= b;
	case MUNTIN_OP_FMA:
		return wrapping * b + c;
	case MUNTIN_OP_SELECT:
		return a ? b : c;
	case MUNTIN_OP_AND:
		return a & b;
	case MUNTIN_OP_OR:
		return a | b;
	case MUNTIN_OP_XOR:
		return a ^ b;
	case MUNTIN_OP_SHL:
		return shifts_out ? 0 : wrapping << b;
	case MUNTIN_OP_SHR:
		return a >> (shifts_out ? 63 : b);
	case MUNTIN_OP_POW:
		return integer_power(a, b);
	default:
		abort();
	}
}

static double apply_to_reals(unsigned int op, bool single, double a, double b, double c)
{
	static double (*const functions[])(double) = {
		[MUNTIN_OP_ABS] = fabs,	   [MUNTIN_OP_FLOOR] = floor, [MUNTIN_OP_CEIL] = ceil,
		[MUNTIN_OP_TRUNC] = trunc, [MUNTIN_OP_ROUND] = rint,  [MUNTIN_OP_EXP] = exp,
		[MUNTIN_OP_LOG] = log,	   [MUNTIN_OP_SQRT] = sqrt,   [MUNTIN_OP_TANH] = tanh,
		[MUNTIN_OP_ERF] = erf,	   [MUNTIN_OP_SIN] = sin,     [MUNTIN_OP_COS] = cos,
		[MUNTIN_OP_TAN] = tan,	   [MUNTIN_OP_ASIN] = asin,   [MUNTIN_OP_ACOS] = acos,
		[MUNTIN_OP_ATAN] = atan,   [MUNTIN_OP_SINH] = sinh,   [MUNTIN_OP_COSH] = cosh,
		[MUNTIN_OP_ASINH] = asinh, [MUNTIN_OP_ACOSH] = acosh, [MUNTIN_OP_ATANH] = atanh,
		[MUNTIN_OP_EXPM1] = expm1, [MUNTIN_OP_LOG1P] = log1p, [MUNTIN_OP_ERFC] = erfc,
	};

	switch (op) {
	case MUNTIN_OP_COPY:
		return a;
	case MUNTIN_OP_ADD:
		return a + b;
	case MUNTIN_OP_SUB:
		return a - b;
	case MUNTIN_OP_MUL:
		return a * b;
	case MUNTIN_OP_DIV:
		return a / b;
	case MUNTIN_OP_MIN:
		return isnan(a) || a < b || (a == b && signbit(a)) ? a : b;
	case MUNTIN_OP_MAX:
		return isnan(a) || a > b || (a == b && !signbit(a)) ? a : b;
	case MUNTIN_OP_EQ:
		return a == b;
	case MUNTIN_OP_NE:
		return a != b;
	case MUNTIN_OP_LT:
		return a < b;
	case MUNTIN_OP_LE:
		return a <= b;
	case MUNTIN_OP_FMA:
		return single ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c);
	case MUNTIN_OP_SELECT:
		return a != 0 ? b : c;
	case MUNTIN_OP_RECIP:
		return 1 / a;
	case MUNTIN_OP_RSQRT:
		return 1 / sqrt(a);
	case MUNTIN_OP_SIGMOID:
		return 1 / (1 + exp(-a));
	case MUNTIN_OP_GELU:
		return a / 2 * erfc(-a * M_SQRT1_2);
	case MUNTIN_OP_ATAN2:
		return atan2(a, b);
	case MUNTIN_OP_FMOD:
		return fmod(a, b);
	case MUNTIN_OP_POW:
		return pow(a, b);
	default:
		return functions[op](a);
	}
}

struct number number_apply(unsigned int op, unsigned int compute, const struct number *sources)
{
	struct number x[3] = { 0 }, result;

	for (unsigned int i = 0; i < muntin_op_sources(op); i++)
		x[i] = number_convert(sources[i], compute);
	if (muntin_dtype_is_float(compute))
		result = real_number(
			apply_to_reals(op, compute == MUNTIN_F32, x[0].real, x[1].real, x[2].real));
	else
		result = whole_number(
			(int64_t)apply_to_integers(op, compute == MUNTIN_S32 ? 32 : 64,
						   x[0].integer, x[1].integer, x[2].integer));
	return number_convert(result, compute);
}
