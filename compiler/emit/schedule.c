// SPDX-License-Identifier: MIT
/*
 * Orders the actions so that the engines stay busy, by playing the job on a model of one core.
 *
 * Each engine takes its operations in the order of the list, so an action that must wait holds up
 * those behind it. Of the actions that depend on nothing still unissued, the one that can start
 * soonest therefore goes next. That alone fetches weights ahead, and runs one band's norm
 * beside another's matmul. The model's clock is also the estimate of the job's cycles.
 */
#include <math.h>

#include "actions.h"

/* An action may pass fewer than this many others. */
#define WINDOW 128

/* Operations that may be queued before a load of weights. More could stop the processor. */
#define LOADS_AHEAD (MUNTIN_QUEUE_DEPTH - 3)

/* Loads pause for brief actions if they take less than so many times as long as the products. */
#define PAUSING_RATIO 3

struct engine {
	double ends[MUNTIN_QUEUE_DEPTH]; /* of its latest operations */
	unsigned int count;
};

struct entry {
	struct action *action;
	bool issued;
	int nr_before; /* unissued actions that it depends on */
	uint64_t reads,
		writes; /* a bit for each part of the scratchpad, and the last for the host */

	/* When its operands are ready; those of a matmul's program; and when its wait ends. */
	double ready, ready_late, heard;
	double done_early, done; /* with the products, and with everything */
};

struct model {
	const struct muntin_machine *machine;
	struct entry entries[WINDOW];
	unsigned int oldest, end; /* the entries from the oldest unissued one on, modulo WINDOW */

	bool pauses,
		pausing; /* see struct pause; the second from a brief action to the next product */
	double processor, bus, latest_load;
	struct engine matrix, vector, channels[MUNTIN_NR_CHANNELS];
	uint64_t shapes[REPLAYED_SHAPES];
	unsigned int nr_shapes;
};

static struct entry *entry_at(struct model *model, unsigned int number)
{
	return &model->entries[number % WINDOW];
}

/* When all but so many of an engine's operations have ended. */
static double drained(const struct engine *engine, unsigned int left)
{
	return engine->ends[(engine->count - 1 - left) % MUNTIN_QUEUE_DEPTH];
}

/* Queues some operations. Returns when the last of them got its place in the queue. */
static double occupy(struct engine *engine, double start, double end, double operations)
{
	double count = fmax(1, round(operations)), queued = 0;

	for (int left = (int)fmin(count, MUNTIN_QUEUE_DEPTH + 1) - 1; left >= 0; left--) {
		double *slot = &engine->ends[engine->count++ % MUNTIN_QUEUE_DEPTH];

		queued = *slot;
		*slot = end - (end - start) * left / count;
	}
	return queued;
}

static bool loads_weights(const struct action *action)
{
	return action->kind == ACTION_TRANSFER && action->channel == CHANNEL_WEIGHTS;
}

static void mark(const struct model *model, struct entry *entry)
{
	const struct action *action = entry->action;
	int64_t part = div_up(model->machine->scratchpad_size, 63);

	for (const struct access *all = action->reach; all < action->reach + MAX_ACCESSES; all++) {
		uint64_t bits = 1ULL << 63;

		if (all->space == MUNTIN_SPACE_SCRATCHPAD)
			bits = (2ULL << all->bytes.last / part) - (1ULL << all->bytes.first / part);
		*(all->write ? &entry->writes : &entry->reads) |= all->cores ? bits : 0;
	}
}

static void learn(struct entry *later, const struct entry *earlier, const struct access *own,
		  const struct access *other)
{
	bool in_host = own->space != MUNTIN_SPACE_SCRATCHPAD;
	/* Only its factors are free before a matmul's program has run. */
	double done = other->factor ? earlier->done_early : earlier->done;

	if (own->seldom || other->seldom)
		return;
	/* Within a stage, host memory is ordered by the channel alone. */
	if (in_host && earlier->action->stage == later->action->stage)
		return;
	*(own->late ? &later->ready_late : &later->ready) =
		fmax(own->late ? later->ready_late : later->ready, done);
	if (in_host || (other->remote && !(own->at_home && other->at_home &&
					   earlier->action->stage == later->action->stage)))
		later->heard = fmax(later->heard, done + MUNTIN_SIGNAL_LATENCY);
}

/* Whether one action must follow another. If that one is issued, this learns when it can start. */
static bool follows(struct entry *later, const struct entry *earlier)
{
	const struct action *a = later->action, *b = earlier->action;
	bool other_bay = a->stage == b->stage && (a->band ^ b->band) & 1;
	bool found = a->is_fence || b->is_fence ||
		     (loads_weights(a) && loads_weights(b) && !(other_bay && a->halves_ring));

	if (earlier->issued && (a->is_fence || b->is_fence))
		later->heard = fmax(later->heard, earlier->done);
	if (!((later->reads | later->writes) & earlier->writes) &&
	    !(later->writes & earlier->reads))
		return found;
	for (const struct access *own = a->reach; own < a->reach + MAX_ACCESSES; own++) {
		for (const struct access *other = b->reach;
		     own->cores && other < b->reach + MAX_ACCESSES; other++) {
			/* The model is of one core, which stands for all. */
			if (!other->cores || own->space != other->space ||
			    !(own->write || other->write) ||
			    !ir_spans_meet(own->bytes, other->bytes))
				continue;
			if (own->at_home && other->at_home && a->stage == b->stage &&
			    a->band != b->band)
				continue;
			if (!earlier->issued)
				return true;
			learn(later, earlier, own, other);
			found = true;
		}
	}
	return found;
}

static void admit(struct model *model, struct action *action)
{
	struct entry *entry = entry_at(model, model->end);

	*entry = (struct entry){ .action = action };
	mark(model, entry);
	for (unsigned int back = 1; back < WINDOW && back <= model->end; back++) {
		const struct entry *earlier = entry_at(model, model->end - back);

		entry->nr_before += follows(entry, earlier) && !earlier->issued;
	}
	model->end++;
}

/* The soonest that an action could start, or for one that fills a queue, let the processor go on. */
static double soonest(const struct model *model, const struct entry *entry)
{
	const struct action *action = entry->action;
	const struct work *work = &action->work;
	double time = fmax(fmax(entry->ready, entry->heard), model->processor);

	if (action->kind == ACTION_TRANSFER)
		return fmax(time, drained(&model->channels[action->channel],
					  loads_weights(action) ? LOADS_AHEAD : 0));
	/*
	 * One that needs both engines would wait for ever, if each in turn got other work. Loads
	 * go ahead of a steered one, but any other stream would wait for them on the bus.
	 */
	if (action->interleaves || action->kind == ACTION_OPAQUE)
		return fmax(time, fmin(drained(&model->matrix, 0), drained(&model->vector, 0))) +
		       (action->steered ? action->cycles : 0);
	if (work->matrix)
		return fmax(time, drained(&model->matrix, 0));
	time = fmax(time, drained(&model->vector, 0));
	if (work->vector_operations > MUNTIN_QUEUE_DEPTH)
		time += work->vector * (1 - MUNTIN_QUEUE_DEPTH / work->vector_operations);
	return time;
}

static bool only_vector(const struct action *action)
{
	return action->kind == ACTION_KERNEL && !action->work.matrix;
}

/* Attention copies its bias by DMA, and that should not queue behind the last piece's store. */
static bool wins_tie(const struct entry *later, const struct entry *earlier)
{
	return later->action->interleaves && earlier->action->kind == ACTION_TRANSFER;
}

/*
 * A brief action makes several trips to host memory in a row, and each waits behind a load of weights
 * for every core. If the engines have little time to spare, the bus had better be idle for it.
 */
struct pause {
	const struct action
		*action; /* the next brief one, or the product that waits for the last; or NULL */
	double time; /* about when the products before it will be done */
};

static bool wants_pauses(const struct actions *actions)
{
	double matrix = 0, lines = 0;

	for (const struct action *action = actions->first; action; action = action->next) {
		matrix += action->work.matrix;
		lines += loads_weights(action) ? action->lines : 0;
	}
	return cost_bus(&actions->plan->machine, lines) < PAUSING_RATIO * matrix;
}

static struct pause next_pause(struct model *model)
{
	struct pause pause = { NULL, fmax(model->processor, drained(&model->matrix, 0)) };

	for (unsigned int n = model->oldest; model->pauses && !pause.action && n != model->end;
	     n++) {
		const struct entry *entry = entry_at(model, n);

		if (entry->issued)
			continue;
		if (entry->action->is_brief || (model->pausing && entry->action->work.matrix))
			pause.action = entry->action;
		else
			pause.time += entry->action->work.matrix;
	}
	return pause;
}

static bool spoils_pause(const struct model *model, const struct action *action, struct pause pause)
{
	return pause.action && loads_weights(action) && action->stage > pause.action->stage &&
	       fmax(model->bus, model->processor) + cost_bus(model->machine, action->lines) >
		       pause.time;
}

/*
 * A matmul's program holds the vector engine's queue until its products are done. So a kernel
 * that could use the engine meanwhile goes first, if issuing it delays the matmul little.
 */
static struct entry *pick(struct model *model)
{
	struct entry *best = NULL, *filler = NULL;
	double best_time = INFINITY, filler_time = INFINITY;
	struct pause pause = next_pause(model);

	for (unsigned int n = model->oldest; n != model->end; n++) {
		struct entry *entry = entry_at(model, n);
		double time;

		if (entry->issued || entry->nr_before || spoils_pause(model, entry->action, pause))
			continue;
		time = soonest(model, entry);
		if (!best || time < best_time || (time == best_time && wins_tie(entry, best))) {
			best = entry;
			best_time = time;
		}
		if (only_vector(entry->action) && time < filler_time && entry->heard <= best_time &&
		    entry->action->work.vector_operations <= MUNTIN_QUEUE_DEPTH) {
			filler = entry;
			filler_time = time;
		}
	}
	if (filler && best->action->work.matrix && best->action->work.vector &&
	    !best->action->interleaves && filler->heard <= best_time &&
	    filler_time < best_time + best->action->work.matrix)
		return filler;
	return best;
}

static double planning_time(struct model *model, uint64_t shape)
{
	for (int i = 0; i < REPLAYED_SHAPES; i++) {
		if (model->shapes[i] == shape)
			return 0;
	}
	model->shapes[model->nr_shapes++ % REPLAYED_SHAPES] = shape;
	return COST_NEW_SHAPE;
}

/* The bus serves the channels in turn, so an activation waits for one load of weights at most. */
static void play_transfer(struct model *model, struct entry *entry, double now)
{
	const struct action *action = entry->action;
	struct engine *channel = &model->channels[action->channel];
	double start = fmax(fmax(now, entry->ready), drained(channel, 0)), cycles = action->cycles;
	double latency = MUNTIN_CHIP_LATENCY;
	/* A multicast is followed by its signal. */
	double operations = action->issue / COST_TRANSFER + action->reach[0].remote;

	if (action->lines) {
		cycles = cost_bus(model->machine, action->lines);
		latency = model->machine->latency;
		if (loads_weights(action))
			model->latest_load = cycles;
		start = fmax(start, loads_weights(action) ?
					    model->bus :
					    fmin(model->bus, start + model->latest_load));
		model->bus = fmax(model->bus, start) + cycles;
	}
	/* Its first transfers are under way while the processor issues the others. */
	cycles = fmax(cycles, now + action->issue - COST_TRANSFER - start);
	model->processor = fmax(now + action->issue - COST_TRANSFER,
				occupy(channel, start, start + cycles, operations));
	entry->done_early = entry->done = start + cycles + latency;
}

static void play_kernel(struct model *model, struct entry *entry, double now)
{
	const struct action *action = entry->action;
	const struct work *work = &action->work;
	double start = fmax(now, entry->ready), issued = now + action->issue - COST_REPLAY;
	double vector = work->vector + work->vector_operations * MUNTIN_VECTOR_LATENCY;
	double matrix = work->matrix + (work->matrix_operations - 1) * MUNTIN_MATRIX_LATENCY;

	if (action->interleaves) {
		start = fmax(start, drained(&model->vector, 0));
		matrix = vector = fmax(work->matrix, vector) + work->ramps;
	}
	if (work->matrix) {
		start = fmax(start, drained(&model->matrix, 0));
		issued = fmax(issued, occupy(&model->matrix, start, start + matrix,
					     work->matrix_operations));
		entry->done = start + matrix + MUNTIN_MATRIX_LATENCY;
		entry->done_early = entry->done;
		start = action->interleaves ? start : entry->done;
	}
	if (work->vector) {
		start = fmax(fmax(start, entry->ready_late), drained(&model->vector, 0));
		entry->done = fmax(start + vector, issued);
		issued = fmax(issued,
			      occupy(&model->vector, start, entry->done, work->vector_operations));
	}
	if (!work->matrix)
		entry->done_early = entry->done;
	model->processor = issued;
}

static void play(struct model *model, struct entry *entry)
{
	const struct action *action = entry->action;
	double now = model->processor;

	/* The firmware reads and plans a descriptor before it serves the wait that comes first. */
	if (action->kind == ACTION_KERNEL)
		now += COST_REPLAY + planning_time(model, action->shape);
	else if (action->kind == ACTION_TRANSFER)
		now += COST_TRANSFER;
	now = fmax(now + (entry->heard ? COST_SIGNAL : 0), entry->heard);

	if (action->kind == ACTION_TRANSFER) {
		play_transfer(model, entry, now);
	} else if (action->kind == ACTION_KERNEL) {
		play_kernel(model, entry, now);
	} else {
		now = fmax(fmax(now, entry->ready),
			   fmax(drained(&model->matrix, 0), drained(&model->vector, 0)));
		model->bus = fmax(model->bus, now) + cost_bus(model->machine, action->lines);
		model->processor = entry->done_early = entry->done = now + action->cycles;
	}
	model->pausing = action->is_brief || (model->pausing && !action->work.matrix);
	entry->issued = true;
}

/* Each layer is charged the time by which its actions move the job's end. Loads ahead move nothing. */
double actions_schedule(struct actions *actions, double times)
{
	struct model model = { .machine = &actions->plan->machine,
			       .pauses = wants_pauses(actions) };
	struct action *next = actions->first, **link = &actions->first;
	double end = 0;

	while (next || model.oldest != model.end) {
		struct entry *entry;
		bool later = false;

		for (; next && model.end - model.oldest < WINDOW; next = next->next)
			admit(&model, next);
		entry = pick(&model);
		play(&model, entry);
		for (unsigned int n = model.oldest; n != model.end; n++) {
			struct entry *other = entry_at(&model, n);

			if (later && !other->issued)
				other->nr_before -= follows(other, entry);
			later |= other == entry;
		}
		while (model.oldest != model.end && entry_at(&model, model.oldest)->issued)
			model.oldest++;

		if (entry->done > end && !loads_weights(entry->action)) {
			actions->plan->estimates[entry->action->layer] +=
				times * (entry->done - end);
			end = entry->done;
		}
		*link = actions->last = entry->action;
		link = &entry->action->next;
	}
	*link = NULL;
	return end;
}
