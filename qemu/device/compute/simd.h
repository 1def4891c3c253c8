/* SPDX-License-Identifier: MIT */
/*
 * Vectors of floats, for the files that are built once for each target. All that
 * differs between targets is here, and each of these primitives is exact or
 * correctly rounded. So the code above them gives the same bits everywhere.
 */
#ifndef M1_SIMD_H
#define M1_SIMD_H

#include <math.h>
#include <string.h>

#include "arithmetic.h"

#if defined(M1_AVX2)
#include <immintrin.h>
#define WIDTH 8
#define TARGET(name) name##_avx2
#define TARGET_NAME "avx2"
#elif defined(M1_NEON)
#include <arm_neon.h>
#define WIDTH 4
#define TARGET(name) name##_neon
#define TARGET_NAME "neon"
#else
#define WIDTH 4
#define TARGET(name) name##_portable
#define TARGET_NAME "portable"
#endif

typedef float vfloat __attribute__((vector_size(4 * WIDTH)));
typedef int32_t vint __attribute__((vector_size(4 * WIDTH)));
typedef uint32_t vuint __attribute__((vector_size(4 * WIDTH)));
typedef uint16_t vhalf __attribute__((vector_size(2 * WIDTH)));
typedef int8_t vbyte __attribute__((vector_size(WIDTH)));

#define SIGN_BIT INT32_MIN

/* The portable target spends its time calling fmaf(), so unrolling would only slow the build. */
#if defined(M1_AVX2) || defined(M1_NEON)
#define UNROLL _Pragma("GCC unroll 16")
#else
#define UNROLL
#endif

void TARGET(m1_multiply)(uint8_t *scratchpad, const struct m1_matrix_op *op);
void TARGET(m1_map_floats)(uint8_t *scratchpad, const struct m1_vector_op *op);
void TARGET(m1_reduce_floats)(uint8_t *scratchpad, const struct m1_vector_op *op);

static ALWAYS_INLINE vfloat splat(float value)
{
	return value - (vfloat){ 0 };
}

static ALWAYS_INLINE vfloat choose(vint mask, vfloat yes, vfloat no)
{
#if defined(M1_AVX2)
	return _mm256_blendv_ps(no, yes, (vfloat)mask);
#else
	return (vfloat)((mask & (vint)yes) | (~mask & (vint)no));
#endif
}

static ALWAYS_INLINE vfloat fused(vfloat a, vfloat b, vfloat c)
{
#if defined(M1_AVX2)
	return _mm256_fmadd_ps(a, b, c);
#elif defined(M1_NEON)
	return vfmaq_f32(c, a, b);
#else
	for (int i = 0; i < WIDTH; i++)
		c[i] = fmaf(a[i], b[i], c[i]);
	return c;
#endif
}

static ALWAYS_INLINE vfloat square_root(vfloat a)
{
#if defined(M1_AVX2)
	return _mm256_sqrt_ps(a);
#elif defined(M1_NEON)
	return vsqrtq_f32(a);
#else
	for (int i = 0; i < WIDTH; i++)
		a[i] = sqrtf(a[i]);
	return a;
#endif
}

/* Both of these give b when the two are equal or either is NaN. */
static ALWAYS_INLINE vfloat lesser(vfloat a, vfloat b)
{
#if defined(M1_AVX2)
	return _mm256_min_ps(a, b);
#else
	return choose(a < b, a, b);
#endif
}

static ALWAYS_INLINE vfloat greater(vfloat a, vfloat b)
{
#if defined(M1_AVX2)
	return _mm256_max_ps(a, b);
#else
	return choose(a > b, a, b);
#endif
}

static ALWAYS_INLINE bool any(vint mask)
{
#if defined(M1_AVX2)
	return _mm256_movemask_ps((vfloat)mask);
#else
	return mask[0] | mask[1] | mask[2] | mask[3];
#endif
}

static ALWAYS_INLINE vint is_nan(vfloat a)
{
	return a != a; /* NOLINT(misc-redundant-expression) */
}

static ALWAYS_INLINE vfloat canonical(vfloat a)
{
	return choose(is_nan(a), splat(NAN), a);
}

static ALWAYS_INLINE vfloat absolute(vfloat a)
{
	return (vfloat)((vint)a & ~SIGN_BIT);
}

/* Gives a value that is not negative the sign of another. */
static ALWAYS_INLINE vfloat with_sign_of(vfloat magnitude, vfloat sign)
{
	return (vfloat)((vint)magnitude | ((vint)sign & SIGN_BIT));
}

/* The engines' own: they propagate NaN, and put -0 below +0. */
static ALWAYS_INLINE vfloat minimum(vfloat a, vfloat b)
{
	return (vfloat)((vint)lesser(a, b) | (vint)lesser(b, a));
}

static ALWAYS_INLINE vfloat maximum(vfloat a, vfloat b)
{
	return -minimum(-a, -b);
}

/* The mask of the first lanes. */
static ALWAYS_INLINE vint first_lanes(int count)
{
	static const int32_t numbers[] = { 0, 1, 2, 3, 4, 5, 6, 7 };
	vint lanes;

	memcpy(&lanes, numbers, sizeof(lanes));
	return lanes < count;
}

/* Moves lane i + distance to lane i, for each i below the distance, which is a power of two. */
static ALWAYS_INLINE vfloat shift_lanes(vfloat a, int distance)
{
#if WIDTH == 8
	if (distance == 4)
		return __builtin_shufflevector(a, a, 4, 5, 6, 7, 0, 1, 2, 3);
	if (distance == 2)
		return __builtin_shufflevector(a, a, 2, 3, 0, 1, 6, 7, 4, 5);
	return __builtin_shufflevector(a, a, 1, 0, 3, 2, 5, 4, 7, 6);
#else
	if (distance == 2)
		return __builtin_shufflevector(a, a, 2, 3, 0, 1);
	return __builtin_shufflevector(a, a, 1, 0, 3, 2);
#endif
}

/* Transposes a square of lanes: first each 4 by 4 block, and then the blocks. */
static ALWAYS_INLINE void transpose(vfloat rows[WIDTH])
{
#if WIDTH == 8
#define IN_FOURS(a, b, i, j, k, l) \
	__builtin_shufflevector(a, b, i, 8 + (j), k, 8 + (l), 4 + (i), 12 + (j), 4 + (k), 12 + (l))
#else
#define IN_FOURS(a, b, i, j, k, l) __builtin_shufflevector(a, b, i, 4 + (j), k, 4 + (l))
#endif
	UNROLL
	for (vfloat *four = rows; four < rows + WIDTH; four += 4) {
		vfloat low02 = IN_FOURS(four[0], four[2], 0, 0, 1, 1);
		vfloat low13 = IN_FOURS(four[1], four[3], 0, 0, 1, 1);
		vfloat high02 = IN_FOURS(four[0], four[2], 2, 2, 3, 3);
		vfloat high13 = IN_FOURS(four[1], four[3], 2, 2, 3, 3);

		four[0] = IN_FOURS(low02, low13, 0, 0, 1, 1);
		four[1] = IN_FOURS(low02, low13, 2, 2, 3, 3);
		four[2] = IN_FOURS(high02, high13, 0, 0, 1, 1);
		four[3] = IN_FOURS(high02, high13, 2, 2, 3, 3);
	}
#if WIDTH == 8
	UNROLL
	for (int i = 0; i < 4; i++) {
		vfloat top = rows[i], bottom = rows[i + 4];

		rows[i] = __builtin_shufflevector(top, bottom, 0, 1, 2, 3, 8, 9, 10, 11);
		rows[i + 4] = __builtin_shufflevector(top, bottom, 4, 5, 6, 7, 12, 13, 14, 15);
	}
#endif
}

static ALWAYS_INLINE vuint extend_halves(vhalf halves)
{
#if defined(M1_AVX2)
	return (vuint)_mm256_cvtepu16_epi32((__m128i)halves);
#else
	return __builtin_convertvector(halves, vuint);
#endif
}

static ALWAYS_INLINE vfloat load(const void *from)
{
	vfloat value;

	memcpy(&value, from, sizeof(value));
	return value;
}

static ALWAYS_INLINE vfloat load_repeated(const void *from)
{
	float value;

	memcpy(&value, from, sizeof(value));
	return splat(value);
}

static ALWAYS_INLINE void store(void *to, vfloat value)
{
	memcpy(to, &value, sizeof(value));
}

/* Copies fewer than WIDTH elements, and touches no more: another thread may own the next. */
static ALWAYS_INLINE void copy_few(void *to, const void *from, size_t count, size_t size)
{
	size_t at = 0;

	UNROLL
	for (size_t part = WIDTH / 2; part; part /= 2) {
		if (count & part) {
			memcpy((uint8_t *)to + at, (const uint8_t *)from + at, part * size);
			at += part * size;
		}
	}
}

/* Stores no more than `room` lanes. */
static ALWAYS_INLINE void store_within(void *to, vfloat value, size_t room)
{
	if (likely(room >= WIDTH)) {
		store(to, value);
	} else {
		vfloat spilled = value;

		copy_few(to, &spilled, room, sizeof(float));
	}
}

#endif
