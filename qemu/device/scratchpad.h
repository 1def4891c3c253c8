/* SPDX-License-Identifier: MIT */
/* A compute core's scratchpad, and what lets its processor and the next job use it cheaply. */
#ifndef M1_SCRATCHPAD_H
#define M1_SCRATCHPAD_H

#include "cpu/hart.h"
#include "timing/scoreboard.h"

struct m1_scratchpad {
	uint8_t *bytes;
	uint32_t size;
	/* What the processor may do to each block, where no operation is pending on it. */
	uint8_t permissions[MUNTIN_MAX_SCRATCHPAD >> M1_BLOCK_SHIFT];
	/* The pages that may not be zero. */
	bool dirty[MUNTIN_MAX_SCRATCHPAD >> MUNTIN_PAGE_SHIFT];
	struct m1_scoreboard scoreboard;
};

/* Returns it to zeros, with nothing pending. */
void m1_scratchpad_wipe(struct m1_scratchpad *scratchpad);

/* Takes back the processor's permissions where an operation is now pending. */
void m1_scratchpad_revoke(struct m1_scratchpad *scratchpad, struct m1_range range);

/* Notes the pages that an access dirties. */
void m1_scratchpad_soil(struct m1_scratchpad *scratchpad, struct m1_range range);

#endif
