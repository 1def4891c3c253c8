/* SPDX-License-Identifier: MIT */
/* The race check: each channel's unfinished transfers to and from host memory. */
#ifndef M1_RACE_H
#define M1_RACE_H

#include "runs.h"
#include "timing/timeline.h"

struct m1_host_transfer {
	struct m1_host_transfer *next;
	struct m1_ticket ticket;
	bool write;
	struct m1_extent extent;
	struct m1_runs runs;
	int64_t list[];
};

struct m1_races {
	struct m1_host_transfer *unfinished;
};

/* Checks a transfer whose start is written now, and remembers it. */
bool m1_races_check(struct m1_races *races, const struct m1_timeline *timeline,
		    struct m1_ticket ticket, const struct m1_runs *runs, bool write, uint64_t now,
		    struct m1_fault *fault);

void m1_races_forget(struct m1_races *races);

#endif
