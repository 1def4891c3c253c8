/* SPDX-License-Identifier: MIT */
/*
 * Tries a few tile sizes for each side and both loop orders, under a small cost model.
 *
 * Large tiles and resident panels spare the bus, which all the cores share. Small
 * tiles shorten the start, when the matrix engine waits for its first operands, and
 * the end, when the last result is finished and stored.
 */
#include "kernels/matmul_tiling.h"
#include "tile/stream.h"

/* A matrix operation this long hides its issue, and its latency when it accumulates. */
#define OPERATION_CYCLES 4096
/* What a result tile costs the processor, which small ones cannot hide. */
#define TILE_ISSUE_CYCLES 500
/* Bus time that overlaps arithmetic is not quite free: it delays the other cores' transfers. */
#define CONTENTION 0.125f

static const uint16_t tile_sizes[] = { 32, 64, 128, 192, 256 };

struct side {
	float tile, count;
};

static float ceiling(float value)
{
	float whole = (float)(int64_t)value;

	return whole < value ? whole + 1 : whole;
}

static float larger(float a, float b)
{
	return a > b ? a : b;
}

static struct side cut(const struct matmul_problem *problem, unsigned int side, uint32_t limit)
{
	float size = problem->sides[side].size;
	float count = ceiling(size / (float)min(limit, problem->sides[side].span));
	float tile = ceiling(size / count);

	if (side == SIDE_N && count > 1)
		tile = (float)round_up((uint32_t)tile, MUNTIN_LANES);
	return (struct side){ tile, count };
}

static uint32_t choose_depth(const struct matmul_problem *problem, float area)
{
	uint32_t depth = (uint32_t)(OPERATION_CYCLES * problem->rate / area);

	return min(max(depth - depth % MUNTIN_LANES, MUNTIN_LANES), MUNTIN_MATRIX_MAX);
}

/*
 * With `outer` outermost, keeps what `room` allows beyond the streaming slots, and returns
 * the cycles that staging takes. The outer side needs only its panel to be read once.
 */
static float choose_residence(const struct matmul_problem *problem, const struct side *sides,
			      float depth, float steps, float room, struct matmul_tiling *tiling)
{
	float cycles = 0;

	for (unsigned int rank = 0; rank < NR_SIDES; rank++) {
		unsigned int side = tiling->outer ^ rank;
		float slots = 1 + steps * (rank ? sides[side].count : 1);
		float extra = (slots - STREAM_SLOTS) * depth * sides[side].tile *
			      problem->sides[side].bytes;
		float reads = sides[!side].count;

		tiling->keep[side] = KEEP_TILE;
		if (reads > 1 && slots <= STREAM_MAX_SLOTS && extra <= room) {
			tiling->keep[side] = rank ? KEEP_ALL : KEEP_PANEL;
			room -= extra;
			reads = 1;
		}
		cycles += reads * problem->sides[side].size * problem->sides[side].cycles;
	}
	return cycles * problem->depth;
}

/* Puts the tiling in `best` if it fits and beats `least` cycles. Returns the least now. */
static float consider(const struct matmul_problem *problem, const struct side *sides, float room,
		      float least, struct matmul_tiling *best)
{
	const struct side *m = &sides[SIDE_M], *n = &sides[SIDE_N];
	float area = m->tile * n->tile, tiles = m->count * n->count;
	struct matmul_tiling tiling = { { (uint32_t)m->tile, (uint32_t)n->tile },
					.depth = choose_depth(problem, area) };
	float steps = ceiling(problem->depth / (float)tiling.depth);
	float depth = steps > 1 ? (float)tiling.depth : problem->depth;
	float compute, ends;

	room -= area * problem->result_bytes + STREAM_SLOTS * depth *
						       (m->tile * problem->sides[SIDE_M].bytes +
							n->tile * problem->sides[SIDE_N].bytes);
	if (room < 0)
		return least;

	compute = m->count * larger(m->tile, MUNTIN_LANES) * problem->sides[SIDE_N].size *
			  problem->depth / problem->rate +
		  tiles * steps * MUNTIN_MATRIX_LATENCY;
	compute = larger(compute, tiles * TILE_ISSUE_CYCLES);
	ends = depth * (m->tile * problem->sides[SIDE_M].cycles +
			n->tile * problem->sides[SIDE_N].cycles) +
	       area * (problem->result_cycles + problem->program_cycles);

	for (tiling.outer = 0; tiling.outer < NR_SIDES; tiling.outer++) {
		float bus = choose_residence(problem, sides, depth, steps, room, &tiling) +
			    tiles * area * problem->result_cycles;
		float cycles = larger(compute, bus) + CONTENTION * bus + ends / problem->batch;

		if (cycles < least) {
			least = cycles;
			*best = tiling;
		}
	}
	return least;
}

/* For a workspace in which not even the smallest of the sizes fits. */
static struct matmul_tiling cramped_tiling(uint32_t workspace)
{
	const uint32_t bytes_an_element = 32;
	uint32_t size = MUNTIN_LANES;

	while (size > 1 && size * size * bytes_an_element >= workspace)
		size /= 2;
	return (struct matmul_tiling){ { size, size }, .depth = size };
}

void matmul_choose_tiling(const struct matmul_problem *problem, uint32_t workspace,
			  struct matmul_tiling *best)
{
	const size_t nr_sizes = sizeof(tile_sizes) / sizeof(tile_sizes[0]);
	float least = __builtin_inff();
	struct side sides[NR_SIDES];

	*best = cramped_tiling(workspace);
	for (size_t i = 0; i < nr_sizes; i++) {
		sides[SIDE_M] = cut(problem, SIDE_M, tile_sizes[i]);
		for (size_t j = 0; j < nr_sizes; j++) {
			sides[SIDE_N] = cut(problem, SIDE_N, tile_sizes[j]);
			least = consider(problem, sides, (float)workspace, least, best);
			if (tile_sizes[j] >= problem->sides[SIDE_N].span)
				break;
		}
		if (tile_sizes[i] >= problem->sides[SIDE_M].span)
			break;
	}
}
