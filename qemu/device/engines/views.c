// SPDX-License-Identifier: MIT
/*
 * The rules for operands in a scratchpad. Overlap is judged byte by byte, so
 * interleaved views are allowed. Strides settle the common cases, and the rest are
 * settled by marking the destination's bytes.
 */
#include <stdlib.h>
#include <string.h>

#include "engines.h"

static bool is_aligned(const struct m1_view *view)
{
	uint32_t bits = view->address;

	for (int i = 0; i < MUNTIN_VECTOR_DIMS; i++)
		bits |= view->size[i] > 1 ? view->stride[i] : 0;
	return !(bits & (muntin_dtype_size(view->type) - 1));
}

static int64_t reach(const struct m1_view *view, int dimension)
{
	return (int64_t)view->stride[dimension] * (view->size[dimension] - 1);
}

static bool find_range(const struct m1_core *core, const struct m1_view *view, bool write,
		       struct m1_range *range, struct m1_fault *fault)
{
	int64_t first = view->address, last = first + muntin_dtype_size(view->type) - 1;

	for (int i = 0; i < MUNTIN_VECTOR_DIMS; i++) {
		first += reach(view, i) < 0 ? reach(view, i) : 0;
		last += reach(view, i) > 0 ? reach(view, i) : 0;
	}
	return m1_make_range(core, first, last, write, range, fault);
}

/* Whether each dimension steps over all that those with smaller strides cover. */
static bool is_nested(const struct m1_view *view)
{
	for (int i = 0; i < MUNTIN_VECTOR_DIMS; i++) {
		int64_t step = llabs(view->stride[i]), covered = muntin_dtype_size(view->type);

		for (int j = 0; j < MUNTIN_VECTOR_DIMS; j++)
			if (j != i && llabs(view->stride[j]) <= step)
				covered += llabs(reach(view, j));
		if (view->size[i] > 1 && step < covered)
			return false;
	}
	return true;
}

static bool are_identical(const struct m1_view *a, const struct m1_view *b)
{
	for (int i = 0; i < MUNTIN_VECTOR_DIMS; i++)
		if (a->size[i] != b->size[i] || reach(a, i) != reach(b, i))
			return false;
	return a->address == b->address && muntin_dtype_size(a->type) == muntin_dtype_size(b->type);
}

/* Returns whether a view has a marked byte. If asked, it marks them as it goes. */
static bool meets_marks(uint8_t *marks, const struct m1_view *view, bool mark)
{
	size_t run = muntin_dtype_size(view->type);
	uint32_t nr_runs = view->size[0];

	if (view->stride[0] == (int32_t)run) {
		run *= nr_runs;
		nr_runs = 1;
	}
	for (uint32_t i2 = 0; i2 < view->size[2]; i2++) {
		for (uint32_t i1 = 0; i1 < view->size[1]; i1++) {
			for (uint32_t i0 = 0; i0 < nr_runs; i0++) {
				uint8_t *bytes = m1_view_at(marks, view, i0, i1, i2);

				if (memchr(bytes, 1, run))
					return true;
				if (mark)
					memset(bytes, 1, run);
			}
		}
	}
	return false;
}

static bool overlap(uint8_t *marks, const struct m1_view *views, const struct m1_range *ranges,
		    unsigned int count, bool may_be_identical)
{
	uint64_t suspects = 0;
	bool found;

	for (unsigned int i = 1; i < count; i++)
		if (m1_ranges_conflict(ranges[0], ranges[i]) &&
		    !(may_be_identical && are_identical(&views[0], &views[i])))
			suspects |= 1U << i;
	if (!suspects && is_nested(&views[0]))
		return false;
	found = meets_marks(marks, &views[0], true);
	while (suspects && !found)
		found = meets_marks(marks, &views[m1_take_bit(&suspects)], false);
	memset(marks + ranges[0].first, 0, ranges[0].last - ranges[0].first + 1);
	return found;
}

bool m1_check_views(const struct m1_core *core, const struct m1_view *views, unsigned int count,
		    bool may_be_identical, uint64_t start, struct m1_footprint *footprint,
		    struct m1_fault *fault)
{
	for (unsigned int i = 0; i < count; i++) {
		struct m1_range range;

		if (!is_aligned(&views[i]))
			return m1_fail(fault, MUNTIN_STATUS_BAD_DESCRIPTOR, start, 0);
		if (!find_range(core, &views[i], i == 0, &range, fault))
			return false;
		m1_footprint_add(footprint, range, 1ULL << core->number);
	}
	if (overlap(core->cluster->marks, views, footprint->ranges, count, may_be_identical))
		return m1_fail(fault, MUNTIN_STATUS_OVERLAP, start, 0);
	return true;
}
