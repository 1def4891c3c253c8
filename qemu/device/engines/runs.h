/* SPDX-License-Identifier: MIT */
/* One side of a transfer, as a sequence of runs. Addresses wrap at 64 bits. */
#ifndef M1_RUNS_H
#define M1_RUNS_H

#include "base.h"

#define M1_OUTER_DIMS (MUNTIN_DMA_DIMS - 1)

struct m1_runs {
	uint64_t address;
	uint32_t length; /* of each, in bytes */
	uint32_t count;
	uint32_t size[M1_OUTER_DIMS];
	int64_t stride[M1_OUTER_DIMS];
	const int64_t *list; /* takes the place of the strides */
};

struct m1_run_cursor {
	uint32_t index[M1_OUTER_DIMS];
};

/* Returns the address of the run at a cursor, which starts zeroed, and moves it on. */
static inline uint64_t m1_next_run(const struct m1_runs *runs, struct m1_run_cursor *cursor)
{
	uint64_t address = runs->address;

	if (runs->list)
		return address + runs->list[cursor->index[0]++];
	for (int i = 0; i < M1_OUTER_DIMS; i++)
		address += (uint64_t)runs->stride[i] * cursor->index[i];
	for (int i = 0; i < M1_OUTER_DIMS && ++cursor->index[i] == runs->size[i]; i++)
		cursor->index[i] = 0;
	return address;
}

/* The first and last byte that the runs would touch if addresses did not wrap. */
struct m1_extent {
	__int128 first, last;
};

static inline struct m1_extent m1_runs_extent(const struct m1_runs *runs)
{
	__int128 least = runs->list ? runs->list[0] : 0, most = least;

	for (uint32_t i = 0; runs->list && i < runs->count; i++) {
		least = runs->list[i] < least ? runs->list[i] : least;
		most = runs->list[i] > most ? runs->list[i] : most;
	}
	for (int i = 0; !runs->list && i < M1_OUTER_DIMS; i++) {
		__int128 reach = (__int128)runs->stride[i] * (runs->size[i] - 1);

		least += reach < 0 ? reach : 0;
		most += reach > 0 ? reach : 0;
	}
	return (struct m1_extent){ (int64_t)runs->address + least,
				   (int64_t)runs->address + most + runs->length - 1 };
}

#endif
