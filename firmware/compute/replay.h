/* SPDX-License-Identifier: MIT */
/*
 * Runs a nest again without planning it again.
 *
 * A list repeats a few nests many times, with only the operands' offsets and the workspace
 * moved. So the engine operations of a transfer, or of a kernel that works wholly in place,
 * are recorded the first time, with each address relative to the operand that it lies in.
 */
#ifndef FIRMWARE_REPLAY_H
#define FIRMWARE_REPLAY_H

#include "compute/list.h"

struct recording;

/* Returns a recording that fits the descriptor, whose offsets it has checked, or NULL. */
const struct recording *replay_find(struct descriptor descriptor);

/* Issues the operations of the recording just found. */
void replay_run(const struct recording *recording);

/* For one that was not found: returns a private copy, which is what must then be run. */
struct descriptor replay_prepare(struct descriptor descriptor);

/* These go round the planned nest's run. They keep a recording if it can have one. */
void replay_begin(void);
void replay_end(void);

extern bool replay_recording;
void replay_record(enum muntin_engine engine, uint64_t start, unsigned int nr_operands);

/* Every operation but a signal starts here. `nr_operands` counts its destination too. */
static inline void engine_start(enum muntin_engine engine, uint64_t start, unsigned int nr_operands)
{
	if (engine == MUNTIN_ENGINE_VECTOR)
		CORE->vector.start = start;
	else if (engine == MUNTIN_ENGINE_MATRIX)
		CORE->matrix.start = start;
	else
		CORE->dma[engine - MUNTIN_ENGINE_DMA0].start = start;
	if (__builtin_expect(replay_recording, false))
		replay_record(engine, start, nr_operands);
}

#endif
