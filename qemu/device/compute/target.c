// SPDX-License-Identifier: MIT
/* Asks the host which SIMD instructions it has. */
#include <sys/auxv.h>

#include "arithmetic.h"

const struct m1_target *m1_best_target(void)
{
#if defined(__x86_64__)
	if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
		return &m1_target_avx2;
#elif defined(__aarch64__)
	if (getauxval(AT_HWCAP) & HWCAP_ASIMD)
		return &m1_target_neon;
#endif
	return &m1_target_portable;
}
