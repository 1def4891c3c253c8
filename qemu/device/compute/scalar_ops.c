// SPDX-License-Identifier: MIT
/*
 * The elementwise operations in F64, S32 and S64.
 *
 * libm's double functions pick their code by the host's instruction set, and their
 * last bit with it. Its 128-bit ones are software everywhere, so those serve here.
 */
#include <math.h>

#include "scalar.h"

#if defined(__x86_64__)
typedef __float128 quad;
#else
typedef long double quad;
#endif

/* glibc has these whatever the compiler, but declares them only to GCC. */
#define DECLARE_QUAD(name) quad m1_quad_##name(quad x) __asm__(#name "f128")
DECLARE_QUAD(exp);
DECLARE_QUAD(log);
DECLARE_QUAD(sqrt);
DECLARE_QUAD(tanh);
DECLARE_QUAD(erf);
DECLARE_QUAD(erfc);
DECLARE_QUAD(sin);
DECLARE_QUAD(cos);

double m1_function(enum muntin_op op, double a)
{
	switch (op) {
	case MUNTIN_OP_EXP:
		return (double)m1_quad_exp(a);
	case MUNTIN_OP_LOG:
		return (double)m1_quad_log(a);
	case MUNTIN_OP_RECIP:
		return 1 / a;
	case MUNTIN_OP_SQRT:
		return sqrt(a);
	case MUNTIN_OP_RSQRT:
		return 1 / sqrt(a);
	case MUNTIN_OP_TANH:
		return (double)m1_quad_tanh(a);
	case MUNTIN_OP_ERF:
		return (double)m1_quad_erf(a);
	case MUNTIN_OP_SIGMOID:
		return (double)(1 / (1 + m1_quad_exp(-a)));
	case MUNTIN_OP_GELU:
		return (double)(a * m1_quad_erfc(-a / m1_quad_sqrt(2)) / 2);
	case MUNTIN_OP_SIN:
		return (double)m1_quad_sin(a);
	default:
		return (double)m1_quad_cos(a);
	}
}

static double minimum(double a, double b)
{
	return isnan(a) || a < b || (a == b && signbit(a)) ? a : b;
}

double m1_apply_real(enum muntin_op op, double a, double b, double c)
{
	switch (op) {
	case MUNTIN_OP_COPY:
		return a;
	case MUNTIN_OP_ABS:
		return fabs(a);
	case MUNTIN_OP_ADD:
		return a + b;
	case MUNTIN_OP_SUB:
		return a - b;
	case MUNTIN_OP_MUL:
		return a * b;
	case MUNTIN_OP_DIV:
		return a / b;
	case MUNTIN_OP_MIN:
		return minimum(a, b);
	case MUNTIN_OP_MAX:
		return -minimum(-a, -b);
	case MUNTIN_OP_EQ:
		return a == b;
	case MUNTIN_OP_NE:
		return a != b;
	case MUNTIN_OP_LT:
		return a < b;
	case MUNTIN_OP_LE:
		return a <= b;
	case MUNTIN_OP_FMA:
		return fma(a, b, c);
	case MUNTIN_OP_SELECT:
		return a != 0 ? b : c;
	case MUNTIN_OP_FLOOR:
		return floor(a);
	case MUNTIN_OP_CEIL:
		return ceil(a);
	case MUNTIN_OP_TRUNC:
		return trunc(a);
	case MUNTIN_OP_ROUND:
		return nearbyint(a);
	default:
		return m1_function(op, a);
	}
}

int64_t m1_apply_integer(enum muntin_op op, int64_t a, int64_t b, int64_t c)
{
	uint64_t x = a, y = b; /* these wrap */

	switch (op) {
	case MUNTIN_OP_ABS:
		return (int64_t)(a < 0 ? -x : x);
	case MUNTIN_OP_ADD:
		return (int64_t)(x + y);
	case MUNTIN_OP_SUB:
		return (int64_t)(x - y);
	case MUNTIN_OP_MUL:
		return (int64_t)(x * y);
	case MUNTIN_OP_DIV:
		if (b == -1)
			return (int64_t)-x;
		return b ? a / b : 0;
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
		return (int64_t)(x * y + c);
	case MUNTIN_OP_SELECT:
		return a ? b : c;
	case MUNTIN_OP_AND:
		return a & b;
	case MUNTIN_OP_OR:
		return a | b;
	case MUNTIN_OP_XOR:
		return a ^ b;
	case MUNTIN_OP_SHL:
		return y < 64 ? (int64_t)(x << y) : 0;
	case MUNTIN_OP_SHR:
		return a >> m1_min(y, 63);
	default:
		return a;
	}
}
