/* SPDX-License-Identifier: MIT */
/*
 * The vector engine's functions in fp32. Each reduces its argument and evaluates a
 * polynomial, a weighted minimax fit on the interval that its comment gives. A NaN
 * comes out as some NaN.
 */
#ifndef M1_SIMD_FUNCTIONS_H
#define M1_SIMD_FUNCTIONS_H

#include "scalar.h"
#include "simd.h"

/* Adding this rounds to a whole number, which is left in the low bits. */
#define ROUNDER 0x1.8p23f
#define LN2_HIGH 0x1.62e43p-1f
#define LN2_LOW (-0x1.05c61p-29f)

static ALWAYS_INLINE vfloat horner(vfloat x, const float *coefficients, int count)
{
	vfloat sum = splat(coefficients[count - 1]);

	UNROLL
	for (int i = count - 2; i >= 0; i--)
		sum = fused(sum, x, splat(coefficients[i]));
	return sum;
}

/* Coefficients go from the constant term upward. */
#define POLYNOMIAL(x, ...) \
	horner(x, (const float[]){ __VA_ARGS__ }, ARRAY_SIZE(((const float[]){ __VA_ARGS__ })))

static ALWAYS_INLINE vfloat round_even(vfloat x)
{
	vfloat size = absolute(x);

	return with_sign_of(choose(size < 0x1p23f, (size + 0x1p23f) - 0x1p23f, size), x);
}

static ALWAYS_INLINE vfloat round_down(vfloat x)
{
	vfloat nearest = round_even(x);

	return choose(nearest > x, nearest - 1.0f, nearest);
}

/* Multiplies by 2^n, where `rounded` is n + ROUNDER. The result must be normal. */
static ALWAYS_INLINE vfloat scale(vfloat value, vfloat rounded)
{
	return (vfloat)((vuint)value + ((vuint)rounded << 23));
}

/* e^x * 2^bias, which must be normal. */
static ALWAYS_INLINE vfloat scaled_exp(vfloat x, float bias)
{
	vfloat rounded = fused(x, splat((float)M_LOG2E), splat(ROUNDER + bias));
	vfloat n = rounded - (ROUNDER + bias);
	vfloat r = fused(n, splat(-LN2_LOW), fused(n, splat(-LN2_HIGH), x));

	/* |r| <= ln 2 / 2 */
	return scale(POLYNOMIAL(r, 1.0f, 1.0f, 0.5f, 0.166665196f, 0.0416664071f, 0.00836882088f,
				0.00139401807f),
		     rounded);
}

/* 2^x * 2^bias, which must be normal. */
static ALWAYS_INLINE vfloat scaled_exp2(vfloat x, float bias)
{
	vfloat rounded = x + (ROUNDER + bias);

	/* |r| <= 1/2 */
	return scale(POLYNOMIAL(x - (rounded - (ROUNDER + bias)), 1.0f, 0.693147182f, 0.240226507f,
				0.0555035956f, 0.00961806253f, 0.00133909844f, 0.000154628768f),
		     rounded);
}

static ALWAYS_INLINE vfloat vector_exp(vfloat x)
{
	/* The range in which the result is normal. */
	const float least = -0x1.5d589ep6f, most = 0x1.62e42ep6f;
	vfloat result = choose(x <= most, scaled_exp(x, 0), x + INFINITY);

	return (vfloat)((vint)result & ~(x < least));
}

static ALWAYS_INLINE vfloat vector_log(vfloat x)
{
	vint subnormal = x < 0x1p-126f;
	vuint bits = (vuint)choose(subnormal, x * 0x1p23f, x);
	vint exponent = (vint)(bits - (vuint)splat((float)M_SQRT1_2)) >> 23;
	vfloat f = (vfloat)(bits - ((vuint)exponent << 23)) - 1.0f;
	vfloat n = __builtin_convertvector(exponent - (subnormal & 23), vfloat);
	/* sqrt(1/2) <= 1 + f <= sqrt(2) */
	vfloat rest = POLYNOMIAL(f, -0.499999881f, 0.333333224f, -0.250015467f, 0.200024575f,
				 -0.166107476f, 0.141710564f, -0.13216278f, 0.129694805f,
				 -0.0777220502f);
	vfloat result = fused(n, splat(LN2_HIGH), fused(n, splat(LN2_LOW), fused(f * f, rest, f)));

	result = choose(x < INFINITY, result, x);
	return choose(x <= 0.0f, choose(x < 0.0f, splat(NAN), splat(-INFINITY)), result);
}

static ALWAYS_INLINE vfloat vector_tanh(vfloat x)
{
	vfloat size = absolute(x), square = x * x;
	/* x^2 <= 0.4 */
	vfloat near = fused(size * square,
			    POLYNOMIAL(square, -0.333332777f, 0.133313164f, -0.0537283793f,
				       0.0205996577f, -0.00565850642f),
			    size);
	vfloat far = 1.0f - 2.0f / (scaled_exp(lesser(size + size, splat(20)), 0) + 1.0f);

	return with_sign_of(choose(square > 0.4f, far, near), x);
}

static ALWAYS_INLINE vfloat vector_erf(vfloat x)
{
	vfloat size = absolute(x);
	/* x^2 <= 1 */
	vfloat near =
		fused(size,
		      POLYNOMIAL(x * x, 0.128379166f, -0.376126289f, 0.112836182f, -0.026855126f,
				 0.00519073382f, -0.000803076138f, 7.92036808e-05f),
		      size);
	/* log2(erfc(x)), 1 <= x <= 4 */
	vfloat tail = POLYNOMIAL(lesser(size, splat(4)), -0.000510294107f, -1.62597513f,
				 -0.920764923f, -0.14865157f, 0.0314584412f, -0.0042409529f,
				 0.000267724856f);

	return with_sign_of(choose(size > 1.0f, 1.0f - scaled_exp2(tail, 0), near), x);
}

static ALWAYS_INLINE vfloat vector_sigmoid(vfloat x)
{
	/* Scaled in two steps, since it may be subnormal. */
	vfloat small = scaled_exp(greater(-absolute(x), splat(-110)), 64) * 0x1p-64f;

	return choose(is_nan(x), x, choose(x < 0.0f, small, splat(1)) / (1.0f + small));
}

static ALWAYS_INLINE vfloat vector_gelu(vfloat x)
{
	/* log2 of the normal distribution's tail, 0 <= x <= 13.5; past that the result is zero. */
	const float most = 13.5f;
	vfloat exponent = POLYNOMIAL(lesser(absolute(x), splat(most)), -0.99999994f, -1.15110779f,
				     -0.459187567f, -0.0525541045f, 0.00713111786f,
				     -0.000163815464f, -0.000195684115f, 5.1332423e-05f,
				     -6.73140312e-06f, 5.03707327e-07f, -2.03153281e-08f,
				     3.41941336e-10f);
	vfloat scaled_tail = (vfloat)((vint)scaled_exp2(exponent, 32) & (x > -most));

	return x * choose(x < 0.0f, scaled_tail * 0x1p-32f,
			  fused(scaled_tail, splat(-0x1p-32f), splat(1)));
}

static ALWAYS_INLINE vfloat vector_sin_or_cos(vfloat x, enum muntin_op op)
{
	vfloat size = absolute(x);
	vfloat rounded = fused(size, splat((float)M_2_PI), splat(ROUNDER)), n = ROUNDER - rounded;
	/* pi / 2, in three parts */
	vfloat r = fused(n, splat(-0x1.ee59dap-50f),
			 fused(n, splat(-0x1.777a5cp-25f), fused(n, splat(0x1.921fb6p0f), size)));
	vfloat square = r * r;
	/* |r| <= 0.8 */
	vfloat sine = fused(r * square,
			    POLYNOMIAL(square, -0.166666538f, 0.0083320979f, -0.000195060231f), r);
	vfloat cosine =
		POLYNOMIAL(square, 1.0f, -0.5f, 0.0416666456f, -0.00138872908f, 2.44286457e-05f);
	vuint quadrant = (vuint)rounded + (op == MUNTIN_OP_COS ? 1U : 0U);
	vuint sign = (quadrant << 30) ^ (op == MUNTIN_OP_SIN ? (vuint)x : (vuint){ 0 });
	vfloat result = choose((quadrant & 1) != 0, cosine, sine);
	vint huge = size > 0x1p17f;

	result = (vfloat)((vint)result ^ ((vint)sign & SIGN_BIT));
	if (any(huge))
		for (int i = 0; i < WIDTH; i++)
			if (huge[i])
				result[i] = (float)m1_function(op, x[i]);
	return result;
}

#endif
