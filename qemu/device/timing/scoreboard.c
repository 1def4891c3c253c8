// SPDX-License-Identifier: MIT
/*
 * A plain list, kept short by dropping each claim that a newer one implies. With
 * double buffering it holds about one claim a buffer.
 */
#include "scoreboard.h"

/* Whether all that would wait for the old claim must wait at least as long for the new one. */
static bool implies(const struct m1_claim *new, const struct m1_claim *old)
{
	bool covers = (new->range.first <= old->range.first) & (new->range.last >= old->range.last);

	return covers & (new->range.write |
			 (!old->range.write & (new->ticket.engine == old->ticket.engine)));
}

void m1_scoreboard_claim(struct m1_scoreboard *scoreboard, struct m1_timeline *timeline,
			 struct m1_ticket ticket, const struct m1_range *ranges, size_t nr_ranges,
			 uint64_t now)
{
	size_t kept = 0;

	for (size_t i = 0; i < scoreboard->nr_claims; i++) {
		struct m1_claim old = scoreboard->claims[i];
		bool conflicts = false, drop = m1_timeline_done(timeline, old.ticket) <= now;

		for (size_t j = 0; j < nr_ranges; j++) {
			conflicts |= m1_ranges_conflict(ranges[j], old.range);
			drop |= implies(&(struct m1_claim){ ranges[j], ticket }, &old);
		}
		if (conflicts)
			m1_timeline_depend(timeline, ticket, old.ticket);
		scoreboard->claims[kept] = old;
		kept += !drop;
	}
	for (size_t j = 0; j < nr_ranges; j++)
		scoreboard->claims[kept++] = (struct m1_claim){ ranges[j], ticket };
	scoreboard->nr_claims = kept;
}

uint64_t m1_scoreboard_free(const struct m1_scoreboard *scoreboard,
			    const struct m1_timeline *timeline, struct m1_range range)
{
	uint64_t free = 0;

	for (size_t i = 0; i < scoreboard->nr_claims; i++) {
		const struct m1_claim *claim = &scoreboard->claims[i];

		if (m1_ranges_conflict(claim->range, range))
			free = m1_max(free, m1_timeline_done(timeline, claim->ticket));
	}
	return free;
}
