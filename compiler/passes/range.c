// SPDX-License-Identifier: MIT
#include <math.h>
#include <string.h>

#include "ir/nest.h"
#include "range.h"

#define MAX_EXACT 0x1p53

static struct range between(double low, double high)
{
	return (struct range){ KNOWN, low, high };
}

bool range_is_point(struct range r)
{
	return r.state == KNOWN && r.low == r.high && !signbit(r.low) == !signbit(r.high);
}

struct range range_hull(struct range a, struct range b)
{
	if (a.state == UNSEEN)
		return b;
	if (a.state != KNOWN || b.state != KNOWN ||
	    (!a.low && !b.low && !signbit(a.low) != !signbit(b.low)))
		return RANGE_UNKNOWN;
	return between(fmin(a.low, b.low), fmax(a.high, b.high));
}

struct range range_as(struct range r, enum muntin_dtype dtype)
{
	double half = fmin(ldexp(1, 8 * (int)muntin_dtype_size(dtype) - 1), MAX_EXACT);
	bool whole = r.low == floor(r.low) && r.high == floor(r.high);
	double least = dtype >= MUNTIN_U8 ? 0 : -half;

	if (r.state != KNOWN || (muntin_dtype_is_float(dtype) && !range_is_point(r)))
		return RANGE_UNKNOWN;
	if (dtype == MUNTIN_F64)
		return r;
	if (dtype == MUNTIN_F32)
		return between((float)r.low, (float)r.low);
	if (muntin_dtype_is_float(dtype))
		return isinf(r.low) || (whole && fabs(r.low) <= 256) ? r : RANGE_UNKNOWN;
	/* Adding zero makes a negative zero positive. */
	return whole && r.low >= least && r.high < least + 2 * half && fabs(r.low) < MAX_EXACT &&
			       r.high < MAX_EXACT ?
		       between(r.low + 0.0, r.high + 0.0) :
		       RANGE_UNKNOWN;
}

static double element(const struct ir_buffer *weight, int64_t i)
{
	unsigned int size = muntin_dtype_size(weight->dtype), spare = 64 - 8 * size;
	union {
		uint64_t bits;
		double f64;
		float f32;
	} value = { 0 };

	memcpy(&value, (const char *)weight->data + i * size, size);
	if (muntin_dtype_is_float(weight->dtype))
		return size == 8 ? value.f64 : size == 4 ? value.f32 : NAN;
	if (weight->dtype >= MUNTIN_U8)
		return (double)value.bits;
	return (double)((int64_t)(value.bits << spare) >> spare);
}

struct range range_of_element(const struct ir_buffer *weight, int64_t i)
{
	return between(element(weight, i), element(weight, i));
}

struct range range_of_positions(const struct ir_node *node, int operand)
{
	struct ir_span span = ir_operand_span(node, operand);

	return range_as(between((double)span.first, (double)span.last),
			node->operands[operand].dtype);
}

static struct range truth(bool always, bool never)
{
	return between(always, !never);
}

static struct range product(struct range a, struct range b)
{
	double corners[] = { a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high };

	return between(fmin(fmin(corners[0], corners[1]), fmin(corners[2], corners[3])),
		       fmax(fmax(corners[0], corners[1]), fmax(corners[2], corners[3])));
}

static struct range apply(const struct muntin_insn *insn, struct range a, struct range b)
{
	bool apart = a.high < b.low || b.high < a.low, equal = a.high <= b.low && b.high <= a.low;
	bool bits = a.low >= 0 && b.low >= 0 && a.high <= 1 && b.high <= 1;

	switch (insn->op) {
	case MUNTIN_OP_COPY:
		return a;
	case MUNTIN_OP_ADD:
		return between(a.low + b.low, a.high + b.high);
	case MUNTIN_OP_SUB:
		return between(a.low - b.high, a.high - b.low);
	case MUNTIN_OP_MUL:
		return product(a, b);
	case MUNTIN_OP_DIV:
		return muntin_dtype_is_float(insn->compute) ?
			       between(a.low / b.low, a.low / b.low) :
			       RANGE_UNKNOWN;
	case MUNTIN_OP_EQ:
		return truth(equal, apart);
	case MUNTIN_OP_NE:
		return truth(apart, equal);
	case MUNTIN_OP_LT:
		return truth(a.high < b.low, a.low >= b.high);
	case MUNTIN_OP_LE:
		return truth(a.high <= b.low, a.low > b.high);
	case MUNTIN_OP_AND:
		return bits ? truth(a.low && b.low, !a.high || !b.high) : RANGE_UNKNOWN;
	case MUNTIN_OP_OR:
		return bits ? truth(a.low || b.low, !a.high && !b.high) : RANGE_UNKNOWN;
	default:
		return RANGE_UNKNOWN;
	}
}

void range_of_sources(const struct muntin_insn *insn, const struct range *of, struct range in[3])
{
	struct range immediate = between(ir_immediate(insn), ir_immediate(insn));

	for (unsigned int s = 0; s < 3; s++) {
		in[s] = (struct range){ .state = UNSEEN };
		if (s < muntin_op_sources(insn->op))
			in[s] = range_as(insn->src[s] == MUNTIN_SRC_IMMEDIATE ? immediate :
										of[insn->src[s]],
					 insn->compute);
	}
}

static bool is_zero(struct range r)
{
	return range_is_point(r) && !r.low;
}

struct range range_of_result(const struct muntin_insn *insn, const struct range in[3])
{
	unsigned int count = muntin_op_sources(insn->op);

	if (insn->op == MUNTIN_OP_SELECT && range_is_point(in[0]))
		return in[in[0].low ? 1 : 2];
	if (insn->op == MUNTIN_OP_SELECT)
		return range_as(range_hull(in[1], in[2]), insn->compute);
	if (insn->op == MUNTIN_OP_AND && (is_zero(in[0]) || is_zero(in[1])))
		return between(0, 0);
	if (count < 3 && in[0].state == KNOWN && in[count - 1].state == KNOWN)
		return range_as(apply(insn, in[0], in[count - 1]), insn->compute);
	return RANGE_UNKNOWN;
}
