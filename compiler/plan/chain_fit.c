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
#define RING_CHUNKS 5
#define MAX_CHUNK_BYTES (128LL << 10)

static const int tile_heights[] = { 256, 224, 200, 168, 128, 112, 100, 84,
				    64,	 56,  50,  40,	32,  16,  8,   2 };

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

static int64_t count_slabs(const struct chain *chain, const struct block *block)
{
	const struct member *member = &chain->members[block->first];
	const struct side *columns = &block->panel.columns;

	/* With two tiles in flight, the other's matmul hides the filling. */
	if (!block->halo_size || chain->in_flight > 1 || block->last != block->first ||
	    !member->depth || block != &chain->blocks[member->block[1]] || columns->nr_dims != 2 ||
	    columns->size[0] > MAX_SLABS || columns->size[1] % MUNTIN_LANES)
		return 1;
	for (int i = 3; i < member->node->nr_operands; i++) {
		if (member->block[i] == member->block[1])
			return 1;
	}
	return columns->size[0];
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

		block->size = block->by_chunk ? 0 :
						tile_bytes(&block->panel, rows,
							   side_size(&block->panel.columns));
		block->halo_size = block->loaded && !block->shared && chain->window == 1 ?
					   halo_bytes(&block->panel, rows) :
					   0;
		block->slabs = count_slabs(chain, block);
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
	chain->chunk_size = 0;
	for (struct member *m = chain->members; m < chain->members + chain->nr_members; m++) {
		const struct block *result = &chain->blocks[m->block[0]];

		m->column_chunks = m->depth ? div_up(m->columns, lanes * MUNTIN_LANES) : 1;
		m->room = round_up(chain->tile_rows * widest(m->columns, m->column_chunks) * 4,
				   MUNTIN_LINE_SIZE);
		/* The others tile themselves. A norm has two values for each of its own. */
		if (m->node->kind == MUNTIN_CMD_ATTENTION)
			m->room = min64(windows_room(m->node), 3 * limit);
		else if (!m->depth)
			m->room = min64(2 * m->room, limit);
		chain->slot_size = max64(chain->slot_size, m->room + MUNTIN_MIN_WORKSPACE);
		if (result->by_chunk)
			chain->chunk_size = max64(chain->chunk_size,
						  tile_bytes(&result->panel, chain->tile_rows,
							     widest(m->columns, m->column_chunks)));
	}
	chain->slot_size += chain->chunk_size;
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
		m->depth_chunks = round_up(div_up(m->depth, lanes * MUNTIN_LANES),
					   chain->blocks[m->block[1]].slabs);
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
	double lines, on_chip_lines, first_slabs;
	double end_lines; /* those that the first kernel waits for, or that follow the last */
	int barriers, shapes;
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
	if (m->node->kind == MUNTIN_CMD_NORM) {
		chunks = (double)div_up(chain->tile_rows * m->columns * 8,
					m->room + MUNTIN_MIN_WORKSPACE);
		vector += chunks * COST_NORM_TILE;
	}
	usage->vector += vector;
	usage->exposed += vector / (double)m->column_chunks;
	usage->issue += chunks * COST_KERNEL;
	usage->shapes += m->depth ? (int)min64(m->depth_chunks, 3) : 1;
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

/* How many of a block's rows are evenly spaced in host memory, or 1 if all are. */
static int64_t line_of(const struct block *block)
{
	const struct side *rows = &block->panel.rows;

	return rows->nr_dims > 1 && !block->by_window ? rows->size[rows->nr_dims - 1] : 1;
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
		usage->first_slabs += lines / (double)block->slabs;
		lines = (double)block->halo_size / MUNTIN_LINE_SIZE;
	}
	usage->lines += lines;
	/* A tile that starts and ends inside a line is in three pieces. */
	usage->issue += COST_TRANSFER *
			((block->halo_size > 0) +
			 (double)block->slabs *
				 (chain->window == 1 && chain->granule % line_of(block) ? 3 : 1));
	if (block->loaded ? block->first == 0 || first->exchanges :
			    block->first == chain->nr_members - 1 || first[1].exchanges)
		usage->end_lines += block->by_chunk ? lines / (double)first->column_chunks : lines;
}

static double estimate(const struct chain *chain, const struct machine *machine)
{
	int64_t share = nth_part(chain->rows, chain->granule, machine->nr_cores, 0).size;
	double rounds = (double)chain->rounds, tiles = rounds * chain->in_flight;
	double fetches = chain->resident_size ? 1 : rounds, cores = machine->nr_cores;
	double full_tiles = fmin(tiles, (double)share / (double)chain->tile_rows);
	double engines, bus, issue, ends;
	struct usage usage = { 0 };

	for (int m = 0; m < chain->nr_members; m++)
		use_member(chain, &chain->members[m], &usage);
	for (int b = 0; b < chain->nr_blocks; b++)
		use_block(chain, &chain->blocks[b], &usage);

	/* The matrix engine takes no less for a short tile. */
	if (chain->tile_rows - chain->granule < MUNTIN_LANES)
		full_tiles = tiles;
	ends = cost_bus(machine, cores * usage.end_lines) + usage.first_slabs;
	if (chain->in_flight > 1) {
		engines = full_tiles * cost_overlap(cost_overlap(usage.matrix, usage.vector),
						    usage.on_chip_lines);
	} else {
		engines = full_tiles * fmax(usage.matrix + usage.exposed, usage.vector);
	}
	/* A lone matmul needs its tiles to the last, so the next round's come late. */
	if (chain->nr_members == 1 &&
	    (chain->in_flight == 1 || chain->members[0].column_chunks > 2))
		engines += (rounds - 1) * (chain->in_flight * ends + MUNTIN_HOST_LATENCY);
	bus = cost_bus(machine, full_tiles * cores * usage.lines + fetches * usage.weight_lines);
	issue = tiles * usage.issue + fetches * usage.weight_issue;
	if (share % chain->tile_rows || share / chain->tile_rows != (int64_t)tiles)
		usage.shapes *= 2;
	return cost_overlap(cost_overlap(engines, issue), fmax(0, bus - ends)) + ends +
	       (1 + usage.barriers) * COST_BARRIER + usage.shapes * COST_NEW_SHAPE;
}

struct shape {
	int64_t granule, rounds;
	int in_flight;
	int64_t sums_limit;
	double cycles;
};

static int64_t granules_a_core(const struct chain *chain, const struct machine *machine,
			       int64_t granule)
{
	return div_up(chain->rows / granule, machine->nr_cores);
}

static void choose_tiles(struct chain *chain, const struct machine *machine,
			 const struct shape *shape)
{
	chain->granule = shape->granule;
	chain->rounds = shape->rounds;
	chain->in_flight = shape->in_flight;
	chain->tile_rows = shape->granule * div_up(granules_a_core(chain, machine, shape->granule),
						   shape->rounds * shape->in_flight);
	place_blocks(chain);
}

static double try_sums(struct chain *chain, const struct machine *machine, int64_t limit)
{
	choose_workspaces(chain, limit);
	return choose_chunks(chain, machine) ? estimate(chain, machine) : COST_IMPOSSIBLE;
}

static void try_rounds(struct chain *chain, const struct machine *machine, struct shape shape,
		       struct shape *best)
{
	for (int m = 0; m < chain->nr_members; m++) {
		if (chain->members[m].exchanges && shape.rounds > 1)
			return;
	}
	choose_tiles(chain, machine, &shape);
	for (int part = 8; part <= 32; part *= 2) {
		shape.sums_limit = machine->scratchpad / part;
		shape.cycles = try_sums(chain, machine, shape.sums_limit);
		if (shape.cycles < best->cycles)
			*best = shape;
	}
}

static void try_granule(struct chain *chain, const struct machine *machine, int64_t granule,
			struct shape *best)
{
	int64_t granules = granules_a_core(chain, machine, granule);

	for (int in_flight = 1; in_flight <= min64(MAX_IN_FLIGHT, granules); in_flight++) {
		struct shape shape = { .granule = granule, .in_flight = in_flight };

		for (size_t h = 0; h < ARRAY_SIZE(tile_heights); h++) {
			int64_t rounds =
				div_up(granules, max64(1, tile_heights[h] / granule) * in_flight);

			/* A tile lower than the matrix engine is only for when no other fits. */
			if (tile_heights[h] < MUNTIN_LANES && best->cycles < COST_IMPOSSIBLE)
				break;
			if (rounds == shape.rounds)
				continue;
			shape.rounds = rounds;
			try_rounds(chain, machine, shape, best);
		}
	}
}

double chain_fit(struct chain *chain, const struct machine *machine)
{
	struct shape best = { .cycles = COST_IMPOSSIBLE };
	int64_t line = 1;

	for (int b = 0; b < chain->nr_blocks; b++)
		line = max64(line, line_of(&chain->blocks[b]));
	try_granule(chain, machine, chain->window, &best);
	if (chain->window == 1 && line > 1 && line <= MUNTIN_MATRIX_MAX)
		try_granule(chain, machine, line, &best);
	if (!best.granule)
		return COST_IMPOSSIBLE;
	choose_tiles(chain, machine, &best);
	return try_sums(chain, machine, best.sums_limit);
}
