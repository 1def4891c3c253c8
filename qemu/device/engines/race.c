// SPDX-License-Identifier: MIT
/*
 * Transfers race only if they share a byte, so interleaved ones do not. When two
 * extents meet, the new transfer's runs are sorted and the old one's are looked up.
 */
#include <stdlib.h>
#include <string.h>

#include "race.h"

static int compare_addresses(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

static uint64_t *sort_runs(const struct m1_runs *runs)
{
	uint64_t *starts = reallocarray(NULL, runs->count, sizeof(*starts));
	struct m1_run_cursor cursor = { 0 };
	bool sorted = true;

	for (uint32_t i = 0; starts && i < runs->count; i++) {
		starts[i] = m1_next_run(runs, &cursor);
		sorted &= !i || starts[i - 1] <= starts[i];
	}
	if (!sorted)
		qsort(starts, runs->count, sizeof(*starts), compare_addresses);
	return starts;
}

static bool find_shared_byte(const struct m1_runs *runs, const uint64_t *starts,
			     const struct m1_runs *others, uint64_t *address)
{
	struct m1_run_cursor cursor = { 0 };

	for (uint32_t i = 0; i < others->count; i++) {
		uint64_t other = m1_next_run(others, &cursor);
		uint32_t low = 0, high = runs->count;

		/* The first run that ends after the other begins. */
		while (low < high) {
			uint32_t middle = (low + high) / 2;

			if (starts[middle] + runs->length <= other)
				low = middle + 1;
			else
				high = middle;
		}
		if (low < runs->count && starts[low] < other + others->length) {
			*address = m1_max(starts[low], other);
			return true;
		}
	}
	return false;
}

static bool may_race(const struct m1_host_transfer *a, const struct m1_host_transfer *b)
{
	return a->ticket.engine != b->ticket.engine && (a->write || b->write) &&
	       a->extent.first <= b->extent.last && b->extent.first <= a->extent.last;
}

/* A job that the host has no memory to check cannot be called clean. */
static bool give_up(struct m1_fault *fault)
{
	return m1_fail(fault, MUNTIN_STATUS_ABORTED, 0, 0);
}

static bool check_against_older(const struct m1_host_transfer *new, struct m1_fault *fault)
{
	uint64_t *starts = NULL, address = 0;
	bool clean = true;

	for (const struct m1_host_transfer *old = new->next; old &&clean; old = old->next) {
		if (!may_race(new, old))
			continue;
		starts = starts ? starts : sort_runs(&new->runs);
		if (!starts)
			return give_up(fault);
		clean = !find_shared_byte(&new->runs, starts, &old->runs, &address);
	}
	free(starts);
	return clean || m1_fail(fault, MUNTIN_STATUS_RACE, address, 0);
}

static void unlink_transfer(struct m1_host_transfer **link)
{
	struct m1_host_transfer *transfer = *link;

	*link = transfer->next;
	free(transfer);
}

bool m1_races_check(struct m1_races *races, const struct m1_timeline *timeline,
		    struct m1_ticket ticket, const struct m1_runs *runs, bool write, uint64_t now,
		    struct m1_fault *fault)
{
	size_t list_size = runs->list ? runs->count * sizeof(*runs->list) : 0;
	struct m1_host_transfer *new = malloc(sizeof(*new) + list_size);

	if (!new)
		return give_up(fault);
	for (struct m1_host_transfer **link = &races->unfinished; *link;) {
		if (m1_timeline_done(timeline, (*link)->ticket) <= now)
			unlink_transfer(link);
		else
			link = &(*link)->next;
	}
	*new = (struct m1_host_transfer){ races->unfinished, ticket, write, m1_runs_extent(runs),
					  *runs };
	if (runs->list)
		new->runs.list = memcpy(new->list, runs->list, list_size);
	races->unfinished = new;
	return check_against_older(new, fault);
}

void m1_races_forget(struct m1_races *races)
{
	while (races->unfinished)
		unlink_transfer(&races->unfinished);
}
