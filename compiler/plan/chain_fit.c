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

static void place_block(struct chain *chain, struct block *block)
{
	block->offset = 0;
	for (int b = 0; b < block - chain->blocks; b++) {
		const struct block *other = &chain->blocks[b];

		if (other->shared == block->shared && other->offset < block_end(block) &&
		    block->offset < block_end(other) &&
		    (block->shared ||
		     ir_spans_meet(lifetime(chain, other), lifetime(chain, block)))) {
			block->offset = block_end(other);
			b = -1;
		}
	}
}

static void place_blocks(struct chain *chain)
{
	int64_t shared_size = 0;

	chain->tile_size = 0;
	for (struct block *block = chain->blocks; block < chain->blocks + chain->nr_blocks;
	     block++) {
		int64_t *size = block->shared ? &shared_size : &chain->tile_size;

		block->size = tile_bytes(&block->panel, block_rows(chain, block, chain->tile_rows),
					 side_size(&block->panel.columns));
		block->halo_size = block->loaded && !block->shared && chain->window == 1 ?
					   halo_bytes(&block->panel, chain->tile_rows) :
					   0;
		place_block(chain, block);
		*size = max64(*size, block_end(block));
	}
	chain->shared_start = SCRATCHPAD_START;
	chain->tiles_start = chain->shared_start + shared_size;
	chain->slots_start = chain->tiles_start + chain->in_flight * chain->tile_size;
}

static int64_t widest(int64_t size, int64_t chunks)
{
	return nth_part(size, MUNTIN_LANES, chunks, 0).size;
}

static void choose_workspaces(struct chain *chain, int64_t sums_limit)
{
	int64_t lanes = sums_limit / (chain->tile_rows * MUNTIN_LANES * 4);

	lanes = max64(1, min64(lanes, MUNTIN_MATRIX_MAX / MUNTIN_LANES));
	chain->sums_size = 0;
	for (struct member *m = chain->members; m < chain->members + chain->nr_members; m++) {
		int64_t bytes;

		m->column_chunks = m->depth ? div_up(m->columns, lanes * MUNTIN_LANES) : 1;
		bytes = m->node->kind == MUNTIN_CMD_ATTENTION ?
				sums_limit :
				chain->tile_rows * widest(m->columns, m->column_chunks) * 4;
		chain->sums_size =
			max64(chain->sums_size, m->depth ? bytes : min64(bytes, sums_limit));
	}
	chain->sums_size = round_up(chain->sums_size, MUNTIN_LINE_SIZE);
	chain->slot_size = chain->sums_size + MUNTIN_MIN_WORKSPACE;
	chain->nr_slots = chain->in_flight + 1;
	chain->ring_start = chain->slots_start + chain->nr_slots * chain->slot_size;
}

static bool choose_chunks(struct chain *chain, int64_t ring_size)
{
	int64_t limit = min64(ring_size / RING_CHUNKS, MAX_CHUNK_BYTES), total = limit;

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
	chain->resident = total <= ring_size;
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
	double fetches = chain->resident ? 1 : rounds, cores = machine->nr_cores;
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

struct shape {
	int height, in_flight;
	int64_t sums_limit;
};

static double try_shape(struct chain *chain, const struct machine *machine, struct shape shape)
{
	int64_t windows = div_up(chain->rows / chain->window, machine->nr_cores);

	chain->in_flight = shape.in_flight;
	chain->rounds = div_up(windows, max64(1, shape.height / chain->window) * shape.in_flight);
	chain->tile_rows = div_up(windows, chain->rounds * shape.in_flight) * chain->window;
	for (int m = 0; m < chain->nr_members; m++) {
		if (chain->members[m].exchanges && chain->rounds > 1)
			return COST_IMPOSSIBLE;
	}
	place_blocks(chain);
	choose_workspaces(chain, shape.sums_limit);
	if (!choose_chunks(chain, machine->scratchpad - chain->ring_start))
		return COST_IMPOSSIBLE;
	return estimate(chain, machine);
}

double chain_fit(struct chain *chain, const struct machine *machine)
{
	double least = COST_IMPOSSIBLE;
	struct shape shape, best;

	for (size_t h = 0; h < ARRAY_SIZE(tile_heights); h++) {
		shape.height = tile_heights[h];
		for (shape.in_flight = 1; shape.in_flight <= MAX_IN_FLIGHT; shape.in_flight++) {
			for (int part = 8; part <= 32; part *= 2) {
				double cycles;

				shape.sums_limit = machine->scratchpad / part;
				cycles = try_shape(chain, machine, shape);
				if (cycles < least) {
					least = cycles;
					best = shape;
				}
			}
		}
	}
	return least < COST_IMPOSSIBLE ? try_shape(chain, machine, best) : least;
}
