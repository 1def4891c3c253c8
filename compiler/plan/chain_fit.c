// SPDX-License-Identifier: MIT
/*
 * Tries a chain with each tile height, one or two in flight, and keeps the cheapest that fits.
 * The scratchpad is, from the bottom: shared blocks, each tile's blocks, workspaces, and the
 * ring of weights, which gets the rest.
 */
#include <math.h>

#include "chain.h"
#include "cost.h"

/* The ring holds this many chunks or more: in use, arriving, and waiting for the other cores. */
#define RING_CHUNKS 4
#define MAX_CHUNK_BYTES (128LL << 10)

static const int tile_heights[] = { 256, 200, 160, 128, 100, 80, 64, 50, 40, 32, 16, 8, 2 };

/* When a block's room can be another's, counted in members. */
static struct ir_span lifetime(const struct chain *chain, const struct block *block)
{
	struct ir_span life = { block->first, block->last };

	/* The next round's load should start early, and a store takes time. */
	if (block->loaded)
		life.first = chain->rounds > 1 ? 0 : life.first - 1;
	if (block->loaded && chain->rounds > 1)
		life.last = chain->nr_members;
	if (block->stored)
		life.last = max64(life.last, block->first + 1);
	return life;
}

static int64_t block_end(const struct block *block)
{
	return block->offset + block->size + block->halo_size;
}

/* Takes the lowest gap among the blocks placed so far, and keeps those in order of address. */
static void place_block(struct chain *chain, struct block *block, struct block **placed, int count)
{
	struct ir_span life = lifetime(chain, block);
	int at = count;

	block->offset = 0;
	for (int b = 0; b < count && placed[b]->offset < block_end(block); b++) {
		if (ir_spans_meet(lifetime(chain, placed[b]), life))
			block->offset = max64(block->offset, block_end(placed[b]));
	}
	for (; at && placed[at - 1]->offset > block->offset; at--)
		placed[at] = placed[at - 1];
	placed[at] = block;
}

/* The largest go first, and the others fill the gaps. */
static void place_blocks(struct chain *chain)
{
	struct block *by_size[MAX_BLOCKS], *placed[MAX_BLOCKS];
	int64_t shared_size = 0;
	int count = 0;

	for (struct block *block = chain->blocks; block < chain->blocks + chain->nr_blocks;
	     block++) {
		int64_t rows = block_rows(chain, block, chain->tile_rows);
		int at;

		block->size = tile_bytes(&block->panel, rows, side_size(&block->panel.columns));
		block->halo_size = block->loaded && !block->shared && chain->window == 1 ?
					   halo_bytes(&block->panel, rows) :
					   0;
		if (block->shared) {
			block->offset = shared_size;
			shared_size += block->size;
			continue;
		}
		for (at = count++; at && by_size[at - 1]->size < block->size; at--)
			by_size[at] = by_size[at - 1];
		by_size[at] = block;
	}
	chain->tile_size = 0;
	for (int b = 0; b < count; b++) {
		place_block(chain, by_size[b], placed, b);
		chain->tile_size = max64(chain->tile_size, block_end(by_size[b]));
	}
	chain->shared_start = SCRATCHPAD_START;
	chain->tiles_start = chain->shared_start + shared_size;
	chain->slots_start = chain->tiles_start + chain->in_flight * chain->tile_size;
}

static int64_t widest(int64_t size, int64_t chunks)
{
	return nth_part(size, MUNTIN_LANES, chunks, 0).size;
}

static void choose_workspaces(struct chain *chain, int64_t limit)
{
	int64_t lanes = limit / (chain->tile_rows * MUNTIN_LANES * 4);

	lanes = max64(1, min64(lanes, MUNTIN_MATRIX_MAX / MUNTIN_LANES));
	chain->slot_size = 0;
	for (struct member *m = chain->members; m < chain->members + chain->nr_members; m++) {
		m->column_chunks = m->depth ? div_up(m->columns, lanes * MUNTIN_LANES) : 1;
		m->room = round_up(chain->tile_rows * widest(m->columns, m->column_chunks) * 4,
				   MUNTIN_LINE_SIZE);
		/* The others tile themselves. A norm has two values for each of its own. */
		if (!m->depth)
			m->room = m->node->kind == MUNTIN_CMD_ATTENTION ? limit :
									  min64(2 * m->room, limit);
		chain->slot_size = max64(chain->slot_size, m->room + MUNTIN_MIN_WORKSPACE);
	}
	chain->nr_slots = chain->in_flight + 1;
	chain->ring_start = chain->slots_start + chain->nr_slots * chain->slot_size;
}

static bool choose_chunks(struct chain *chain, const struct machine *machine)
{
	/* Less a plot at each end, which may not be whole. */
	int64_t ring_size = machine->scratchpad - chain->ring_start - 2 * ring_room(machine, 1);
	int64_t limit = min64(ring_size / RING_CHUNKS, MAX_CHUNK_BYTES), total = 0;

	for (struct member *m = chain->members; m < chain->members + chain->nr_members; m++) {
		int64_t width = widest(m->columns, m->column_chunks), lanes;

		if (!m->depth)
			continue;
		lanes = limit / tile_bytes(&m->weights, width, MUNTIN_LANES);
		if (lanes < 1)
			return false;
		m->depth_chunks = div_up(m->depth, lanes * MUNTIN_LANES);
		total += m->column_chunks * m->depth_chunks *
			 tile_bytes(&m->weights, width, widest(m->depth, m->depth_chunks));
	}
	chain->resident_size = chain->rounds > 1 && total <= ring_size ? total : 0;
	return ring_size >= 0;
}

/* What one tile costs each resource, and one round of weights. */
struct usage {
	double matrix, vector, issue;
	double exposed; /* vector work that the next matmul must wait for */
	double lines, on_chip_lines;
	double end_lines; /* those that the first kernel waits for, or that follow the last */
	int barriers;
	double weight_lines, weight_issue;
};

/* Its matrix operations wait for its softmax, and hold up all that is queued behind them. */
static void use_attention(const struct chain *chain, const struct ir_node *node,
			  struct usage *usage)
{
	usage->matrix += cost_engines(node) * (double)chain->tile_rows / (double)chain->rows;
	usage->issue += 2 * COST_KERNEL;
}

static void use_member(const struct chain *chain, const struct member *m, struct usage *usage)
{
	double vector = cost_vector(m->node, chain->tile_rows, m->columns);
	double chunks = m->depth ? (double)(m->column_chunks * m->depth_chunks) : 1;

	if (m->node->kind == MUNTIN_CMD_ATTENTION) {
		use_attention(chain, m->node, usage);
		return;
	}
	usage->vector += vector;
	usage->exposed += vector / (double)m->column_chunks;
	usage->issue += chunks * COST_KERNEL;
	if (!m->depth)
		return;
	usage->matrix +=
		cost_matrix(m->weights.operand.dtype, chain->tile_rows, m->columns, m->depth) +
		chunks * MUNTIN_MATRIX_LATENCY;
	usage->weight_lines += chunks * tile_lines(&m->weights,
						   widest(m->columns, m->column_chunks),
						   widest(m->depth, m->depth_chunks));
	usage->barriers += m->exchanges;
	usage->weight_issue += chunks * 2 * COST_TRANSFER;
}

static void use_block(const struct chain *chain, const struct block *block, struct usage *usage)
{
	double lines = tile_lines(&block->panel, block_rows(chain, block, chain->tile_rows),
				  side_size(&block->panel.columns));

	const struct member *first = &chain->members[block->first];

	if (block->shared || !(block->loaded || block->stored))
		return;
	if (block->halo_size) {
		usage->on_chip_lines += lines;
		lines = (double)block->halo_size / MUNTIN_LINE_SIZE;
	}
	usage->lines += lines;
	usage->issue += COST_TRANSFER * block->panel.rows.nr_dims;
	if (block->loaded ? block->first == 0 || first->exchanges :
			    block->first == chain->nr_members - 1 || first[1].exchanges)
		usage->end_lines += lines;
}

static double estimate(const struct chain *chain, const struct machine *machine)
{
	double rounds = (double)chain->rounds, tiles = rounds * chain->in_flight;
	double fetches = chain->resident_size ? 1 : rounds, cores = machine->nr_cores;
	double engines, bus, issue, ends;
	struct usage usage = { 0 };

	for (int m = 0; m < chain->nr_members; m++)
		use_member(chain, &chain->members[m], &usage);
	for (int b = 0; b < chain->nr_blocks; b++)
		use_block(chain, &chain->blocks[b], &usage);

	ends = cost_bus(machine, cores * usage.end_lines) + usage.on_chip_lines;
	if (chain->in_flight > 1) {
		engines = tiles * cost_overlap(cost_overlap(usage.matrix, usage.vector),
					       usage.on_chip_lines);
	} else {
		engines = tiles * fmax(usage.matrix + usage.exposed, usage.vector);
		if (chain->nr_members == 1)
			engines += (rounds - 1) * (ends + MUNTIN_HOST_LATENCY);
	}
	bus = cost_bus(machine, tiles * cores * usage.lines + fetches * usage.weight_lines);
	issue = tiles * usage.issue + fetches * usage.weight_issue;
	return cost_overlap(cost_overlap(engines, issue), fmax(0, bus - ends)) + ends +
	       (1 + usage.barriers) * COST_BARRIER;
}

/* Returns false if the chain cannot go in so many rounds. */
static bool choose_tiles(struct chain *chain, int64_t windows, int64_t rounds, int in_flight)
{
	chain->rounds = rounds;
	chain->in_flight = in_flight;
	chain->tile_rows = div_up(windows, rounds * in_flight) * chain->window;
	for (int m = 0; m < chain->nr_members; m++) {
		if (chain->members[m].exchanges && rounds > 1)
			return false;
	}
	place_blocks(chain);
	return true;
}

static double try_sums(struct chain *chain, const struct machine *machine, int64_t limit)
{
	choose_workspaces(chain, limit);
	return choose_chunks(chain, machine) ? estimate(chain, machine) : COST_IMPOSSIBLE;
}

struct shape {
	int64_t rounds, sums_limit;
	int in_flight;
	double cycles;
};

static void try_tiles(struct chain *chain, const struct machine *machine, struct shape *best)
{
	for (int part = 8; part <= 32; part *= 2) {
		double cycles = try_sums(chain, machine, machine->scratchpad / part);

		if (cycles < best->cycles)
			*best = (struct shape){ chain->rounds, machine->scratchpad / part,
						chain->in_flight, cycles };
	}
}

double chain_fit(struct chain *chain, const struct machine *machine)
{
	int64_t windows = div_up(chain->rows / chain->window, machine->nr_cores);
	struct shape best = { .cycles = COST_IMPOSSIBLE };

	for (int in_flight = 1; in_flight <= min64(MAX_IN_FLIGHT, windows); in_flight++) {
		int64_t tried = 0;

		for (size_t h = 0; h < ARRAY_SIZE(tile_heights); h++) {
			int64_t rounds = div_up(windows, max64(1, tile_heights[h] / chain->window) *
								 in_flight);

			/* A tile lower than the matrix engine is only for when no other fits. */
			if (tile_heights[h] < MUNTIN_LANES && best.cycles < COST_IMPOSSIBLE)
				break;
			if (rounds != tried && choose_tiles(chain, windows, rounds, in_flight))
				try_tiles(chain, machine, &best);
			tried = rounds;
		}
	}
	if (best.cycles == COST_IMPOSSIBLE)
		return COST_IMPOSSIBLE;
	choose_tiles(chain, windows, best.rounds, best.in_flight);
	return try_sums(chain, machine, best.sums_limit);
}
