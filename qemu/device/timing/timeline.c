// SPDX-License-Identifier: MIT
/* The engines' queues, the arbiter of the host bus, and the semaphores. */
#include <string.h>

#include "monitor.h"
#include "timeline.h"

void m1_timeline_reset(struct m1_timeline *timeline, unsigned int nr_cores)
{
	memset(timeline, 0, offsetof(struct m1_timeline, monitor));
	timeline->next_event = M1_NEVER;
	for (unsigned int i = 0; i < nr_cores * MUNTIN_NR_ENGINES; i++)
		memset(&timeline->engines[i], 0, offsetof(struct m1_engine, queue));
}

static struct m1_queued *queued_at(struct m1_engine *engine, uint64_t number)
{
	return &engine->queue[number % MUNTIN_QUEUE_DEPTH];
}

/* An operation leaves the queue as it begins. */
uint64_t m1_timeline_room(const struct m1_timeline *timeline, unsigned int index)
{
	const struct m1_engine *engine = &timeline->engines[index];

	if (engine->issued < MUNTIN_QUEUE_DEPTH)
		return 0;
	if (engine->issued - engine->scheduled == MUNTIN_QUEUE_DEPTH)
		return M1_NEVER;
	return engine->queue[engine->issued % MUNTIN_QUEUE_DEPTH].ready;
}

/* Fixes the times of an engine's first unscheduled operation. */
static void schedule(struct m1_timeline *timeline, unsigned int index, uint64_t begin)
{
	struct m1_engine *engine = &timeline->engines[index];
	struct m1_queued *queued = queued_at(engine, engine->scheduled);
	const struct m1_cost *cost = &queued->cost;
	uint64_t done;

	queued->ready = begin;
	engine->free = begin + cost->cycles;
	if (cost->signalled) {
		done = m1_max(begin, engine->last_done) + cost->latency;
		engine->signals[engine->signals_scheduled++ % M1_HISTORY] =
			(struct m1_signal){ done, cost->signalled, cost->semaphore };
		timeline->signalling |= 1ULL << index;
		timeline->next_event = m1_min(timeline->next_event, done);
	} else {
		done = engine->last_done = m1_max(engine->free + cost->latency, engine->last_done);
	}
	engine->done[engine->scheduled++ % M1_HISTORY] = done;
	timeline->end = m1_max(timeline->end, done);
	m1_monitor_schedule(timeline->monitor, index, cost, begin, done);
}

/* Returns whether all that an operation awaits is scheduled, and so its ready time is known. */
static bool resolve(struct m1_timeline *timeline, struct m1_queued *queued)
{
	while (queued->awaited) {
		unsigned int other = __builtin_ctzll(queued->awaited);
		uint64_t done = m1_timeline_done(timeline,
						 (struct m1_ticket){ other, queued->after[other] });

		if (done == M1_NEVER)
			return false;
		queued->ready = m1_max(queued->ready, done);
		m1_take_bit(&queued->awaited);
	}
	return true;
}

/* Schedules all that an engine's queue allows. Returns whether that was anything. */
static bool schedule_queue(struct m1_timeline *timeline, unsigned int index)
{
	struct m1_engine *engine = &timeline->engines[index];
	uint64_t before = engine->scheduled, bit = 1ULL << index;

	timeline->stalled &= ~bit;
	while (engine->scheduled < engine->issued) {
		struct m1_queued *queued = queued_at(engine, engine->scheduled);

		if (!resolve(timeline, queued)) {
			timeline->stalled |= bit;
			break;
		}
		queued->ready = m1_max(queued->ready, engine->free);
		if (queued->cost.host_bytes) {
			timeline->requesting |= bit;
			timeline->next_event = m1_min(timeline->next_event, queued->ready);
			break;
		}
		schedule(timeline, index, queued->ready);
	}
	return engine->scheduled != before;
}

struct m1_ticket m1_timeline_open(struct m1_timeline *timeline, unsigned int index,
				  const struct m1_cost *cost, uint64_t now)
{
	struct m1_engine *engine = &timeline->engines[index];
	struct m1_queued *queued = queued_at(engine, engine->issued);

	queued->cost = *cost;
	queued->ready = now + 1;
	queued->awaited = 0;
	return (struct m1_ticket){ index, engine->issued };
}

void m1_timeline_depend(struct m1_timeline *timeline, struct m1_ticket later,
			struct m1_ticket earlier)
{
	struct m1_queued *queued = queued_at(&timeline->engines[later.engine], later.number);
	uint64_t done = m1_timeline_done(timeline, earlier), bit = 1ULL << earlier.engine;

	if (done != M1_NEVER) {
		queued->ready = m1_max(queued->ready, done);
	} else if (!(queued->awaited & bit) || queued->after[earlier.engine] < earlier.number) {
		queued->awaited |= bit;
		queued->after[earlier.engine] = earlier.number;
	}
}

void m1_timeline_close(struct m1_timeline *timeline, struct m1_ticket ticket)
{
	struct m1_engine *engine = &timeline->engines[ticket.engine];

	if (engine->issued++ == engine->scheduled)
		schedule_queue(timeline, ticket.engine);
}

static void grant_bus(struct m1_timeline *timeline, unsigned int index)
{
	struct m1_engine *engine = &timeline->engines[index];

	timeline->requesting &= ~(1ULL << index);
	schedule(timeline, index,
		 m1_max(queued_at(engine, engine->scheduled)->ready, timeline->bus_free));
	timeline->bus_free = engine->free;
	schedule_queue(timeline, index);
	for (bool progress = true; progress;) {
		progress = false;
		for (uint64_t stalled = timeline->stalled; stalled;)
			progress |= schedule_queue(timeline, m1_take_bit(&stalled));
	}
}

static void fire_signals(struct m1_timeline *timeline, unsigned int index, uint64_t now)
{
	struct m1_engine *engine = &timeline->engines[index];

	for (; engine->signals_fired < engine->signals_scheduled; engine->signals_fired++) {
		const struct m1_signal *signal =
			&engine->signals[engine->signals_fired % M1_HISTORY];

		if (signal->fires > now) {
			timeline->next_event = m1_min(timeline->next_event, signal->fires);
			return;
		}
		for (uint64_t cores = signal->cores; cores;)
			timeline->semaphores[m1_take_bit(&cores)][signal->semaphore]++;
	}
	timeline->signalling &= ~(1ULL << index);
}

/* A grant makes nothing else ready in the same cycle, since every transfer occupies one. */
void m1_timeline_advance(struct m1_timeline *timeline)
{
	uint64_t now = timeline->next_event;

	timeline->next_event = M1_NEVER;
	for (uint64_t requesting = timeline->requesting; requesting;) {
		unsigned int index = m1_take_bit(&requesting);
		struct m1_engine *engine = &timeline->engines[index];
		uint64_t ready = queued_at(engine, engine->scheduled)->ready;

		if (ready == now)
			grant_bus(timeline, index);
		else
			timeline->next_event = m1_min(timeline->next_event, ready);
	}
	for (uint64_t signalling = timeline->signalling; signalling;)
		fire_signals(timeline, m1_take_bit(&signalling), now);
}
