/* SPDX-License-Identifier: MIT */
/*
 * A thread that syncs a file again and again while it is written. A disk needs as long for a
 * model's weights as the compiler needs for its plan, and this way they work at the same time.
 */
#ifndef SYNCER_H
#define SYNCER_H

struct syncer;

/* NULL if no thread can be had, which only leaves more to the last sync. */
struct syncer *syncer_start(int fd);

/* Takes NULL too. Returns -1 with errno set if a sync failed: the kernel tells that only once. */
int syncer_stop(struct syncer *syncer);

#endif
