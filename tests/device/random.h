/* SPDX-License-Identifier: MIT */
/* Seeded random numbers (SplitMix64), the same on every host. */
#ifndef TEST_RANDOM_H
#define TEST_RANDOM_H

#include <stddef.h>
#include <stdint.h>

static inline uint64_t random_bits(uint64_t *seed)
{
	uint64_t bits = *seed += 0x9e3779b97f4a7c15ULL;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
	return bits ^ bits >> 31;
}

static inline uint32_t random_below(uint64_t *seed, uint32_t bound)
{
	return random_bits(seed) % bound;
}

#define RANDOM_OF(seed, array) ((array)[random_below(seed, sizeof(array) / sizeof((array)[0]))])

static inline void random_fill(uint64_t *seed, void *bytes, size_t size)
{
	uint64_t bits = 0;

	for (size_t i = 0; i < size; i++, bits >>= 8) {
		if (i % 8 == 0)
			bits = random_bits(seed);
		((uint8_t *)bytes)[i] = bits;
	}
}

/* The bits of a float that is likely to sit on some edge: of the range, or of a rounding. */
static inline uint64_t random_float_bits(uint64_t *seed, int exponent_bits, int fraction_bits)
{
	uint64_t top = (1ULL << exponent_bits) - 1, ones = (1ULL << fraction_bits) - 1;
	uint64_t noise = random_bits(seed), shift = random_below(seed, fraction_bits);
	uint64_t near = random_below(seed, 8), far = random_below(seed, 70);
	const uint64_t exponents[] = {
		0,	 near % 3,	top,	    top - near % 3, top / 2 - near, top / 2 + near,
		top / 2, top / 2 + far, noise >> 53
	};
	const uint64_t fractions[] = {
		0, ones, noise, noise, noise << shift, ones << shift, 1ULL << shift
	};
	uint64_t exponent = RANDOM_OF(seed, exponents) & top;
	uint64_t fraction = RANDOM_OF(seed, fractions) & ones;

	return ((noise >> 52 & 1) << exponent_bits | exponent) << fraction_bits | fraction;
}

static inline uint64_t random_integer(uint64_t *seed)
{
	uint64_t noise = random_bits(seed), shift = random_below(seed, 64);
	const uint64_t kinds[] = { noise,      noise >> shift, noise % 70,   0,
				   1ULL << 31, 1ULL << 63,     1ULL << shift };
	uint64_t value = RANDOM_OF(seed, kinds);

	return random_below(seed, 2) ? value : ~value + random_below(seed, 2);
}

#endif
