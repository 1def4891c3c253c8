// SPDX-License-Identifier: MIT
/*
 * A matmul with too few rows to share out. Each core takes all the rows and a share of the
 * columns. The left factor is multicast, and each core fetches its own weights into the ring.
 */
#include "columns.h"
#include "cost.h"
#include "panel.h"

#define NR_SLOTS 2 /* for the sums and the operands of a chunk of columns */
#define NR_LEFT_SLOTS 2 /* for the pieces of a left factor that does not stay */

/* Parts of the scratchpad, as divisors. */
#define SUMS_PART 16
#define CHUNK_PART 18
#define RESIDENT_PART 3
#define HALO_PART 4

enum {
	RESULT,
	LEFT,
	RIGHT
};

struct columns {
	const struct ir_node *node;
	struct panel panels[MUNTIN_MAX_OPERANDS];
	int nr_cores;
	int64_t m, n, k;
	int64_t column_chunks, depth_chunks; /* a core */
	int64_t width, depth; /* of the largest chunk */

	/* Each transfer waits its turn among the weights, so the left factor comes in few pieces. */
	int64_t piece_chunks, piece_size, pieces;
	bool resident; /* they stay for all the chunks of columns */
	int64_t halo_size; /* or zero. It lies first, and the pieces follow */
	struct panel halo;

	int64_t slots_start, slot_size, sums_size;
	int64_t offsets[MUNTIN_MAX_OPERANDS]; /* in a slot, after the workspace */
	int64_t ring_start;
};

static bool read_node(struct columns *plan, const struct ir_node *node)
{
	*plan = (struct columns){ .node = node };
	plan->m = ir_role_size(node, MUNTIN_ROLE_M);
	plan->n = ir_role_size(node, MUNTIN_ROLE_N);
	plan->k = ir_role_size(node, MUNTIN_ROLE_K);
	if (node->kind != MUNTIN_CMD_MATMUL || ir_role_dims(node, MUNTIN_ROLE_PARALLEL) ||
	    plan->m > MUNTIN_MATRIX_MAX || node->nr_operands == MUNTIN_MAX_OPERANDS)
		return false;

	for (int i = 0; i < node->nr_operands; i++) {
		struct panel *panel = &plan->panels[i];
		bool factor = i == LEFT || i == RIGHT;

		if (!panel_init(panel, node, i, i == RIGHT ? MUNTIN_ROLE_N : MUNTIN_ROLE_M,
				factor ? MUNTIN_ROLE_K : MUNTIN_ROLE_N) ||
		    (i && panel->operand.buffer == node->operands[0].buffer))
			return false;
		if (factor ? side_size(&panel->rows) * side_size(&panel->columns) !=
				     (i == LEFT ? plan->m : plan->n) * plan->k :
			     panel->transposed)
			return false;
	}
	return true;
}

static void fit_left(struct columns *plan, const struct machine *machine)
{
	const struct panel *left = &plan->panels[LEFT];
	int64_t most = machine->scratchpad / CHUNK_PART / tile_bytes(left, plan->m, plan->depth);

	plan->pieces = div_up(plan->depth_chunks, max64(1, most));
	plan->piece_chunks = div_up(plan->depth_chunks, plan->pieces);
	plan->piece_size = tile_bytes(left, plan->m, plan->piece_chunks * plan->depth);
	plan->resident = plan->pieces <= NR_LEFT_SLOTS ||
			 (plan->column_chunks > 1 &&
			  plan->pieces * plan->piece_size <= machine->scratchpad / RESIDENT_PART);
	plan->halo_size = halo_bytes(left, plan->m);
	if (plan->halo_size > machine->scratchpad / HALO_PART)
		plan->halo_size = 0;
	plan->slots_start = SCRATCHPAD_START + plan->halo_size +
			    (plan->resident ? plan->pieces : NR_LEFT_SLOTS) * plan->piece_size;
}

/* Constants go through the ring, in the order of their use. */
static bool in_ring(const struct columns *plan, int i)
{
	const struct panel *panel = &plan->panels[i];

	return i == RIGHT || (i > RIGHT && !panel->rows.nr_dims &&
			      panel_channel(panel, plan->node) == CHANNEL_WEIGHTS);
}

static bool fit(struct columns *plan, const struct machine *machine, const struct ir_node *node)
{
	int64_t share, lanes, chunk_room = 0;

	if (!read_node(plan, node))
		return false;
	plan->nr_cores = machine->nr_cores;
	share = nth_part(plan->n, MUNTIN_LANES, plan->nr_cores, 0).size;
	lanes = machine->scratchpad / SUMS_PART / (plan->m * MUNTIN_LANES * 4);
	lanes = max64(1, min64(lanes, MUNTIN_MATRIX_MAX / MUNTIN_LANES));
	plan->column_chunks = max64(1, div_up(share, lanes * MUNTIN_LANES));
	plan->width = nth_part(share, MUNTIN_LANES, plan->column_chunks, 0).size;
	/* A share that ends in a narrow part may be no larger than one that does not. */
	plan->width = round_up(plan->width, MUNTIN_LANES);

	lanes = machine->scratchpad / CHUNK_PART /
		max64(tile_bytes(&plan->panels[LEFT], plan->m, MUNTIN_LANES),
		      tile_bytes(&plan->panels[RIGHT], plan->width, MUNTIN_LANES));
	plan->depth_chunks = div_up(plan->k, max64(1, lanes) * MUNTIN_LANES);
	plan->depth = nth_part(plan->k, MUNTIN_LANES, plan->depth_chunks, 0).size;

	fit_left(plan, machine);

	plan->sums_size = round_up(plan->m * plan->width * 4, MUNTIN_LINE_SIZE);
	plan->slot_size = plan->sums_size + MUNTIN_MIN_WORKSPACE;
	for (int i = 0; i < node->nr_operands; i++) {
		plan->offsets[i] = plan->slot_size;
		if (i != LEFT && !in_ring(plan, i))
			plan->slot_size += tile_bytes(&plan->panels[i], plan->m, plan->width);
	}
	plan->ring_start =
		plan->slots_start + min64(NR_SLOTS, plan->column_chunks) * plan->slot_size;
	/* With room for three chunks, the parts of one never take each other's. */
	for (int i = RIGHT; i < node->nr_operands; i++) {
		if (in_ring(plan, i))
			chunk_room += ring_room(machine,
						tile_bytes(&plan->panels[i], plan->width,
							   i == RIGHT ? plan->depth : plan->width));
	}
	return plan->ring_start + 3 * chunk_room <= machine->scratchpad;
}

double columns_cost(const struct machine *machine, const struct ir_node *node)
{
	double chunks, column_chunks, left, others = 0, lines, engines, ends;
	struct columns plan;
	int64_t share;

	if (!fit(&plan, machine, node))
		return COST_IMPOSSIBLE;
	share = nth_part(plan.n, MUNTIN_LANES, plan.nr_cores, 0).size;
	column_chunks = (double)plan.column_chunks;
	chunks = column_chunks * (double)plan.depth_chunks;

	left = plan.halo_size ? (double)plan.halo_size / MUNTIN_LINE_SIZE :
				tile_lines(&plan.panels[LEFT], plan.m, plan.k);
	for (int i = 0; i < node->nr_operands; i++) {
		if (i != LEFT && i != RIGHT)
			others += tile_lines(&plan.panels[i], plan.m, plan.n);
	}
	lines = left * (plan.resident || plan.halo_size ? 1 : column_chunks) + others +
		tile_lines(&plan.panels[RIGHT], plan.n, plan.k);
	engines = cost_overlap(cost_matrix(node->operands[LEFT].dtype, plan.m, share, plan.k),
			       chunks * (COST_KERNEL + 2 * COST_TRANSFER));
	ends = cost_bus(machine, left / (plan.halo_size ? 1 : (double)plan.pieces) +
					 others / column_chunks) +
	       cost_vector(node, plan.m, plan.width);
	/* The first load and the last store each wait for a turn of the cores' weights. */
	ends += cost_bus(machine, 2 * plan.nr_cores *
					  tile_lines(&plan.panels[RIGHT], plan.width, plan.depth));
	/* The ring keeps the bus busy meanwhile. */
	return cost_overlap(engines + ends + COST_BARRIER, cost_bus(machine, lines));
}

static struct range core_columns(const struct columns *plan, int core, int64_t n)
{
	struct range share = nth_part(plan->n, MUNTIN_LANES, plan->nr_cores, core);
	struct range columns = nth_part(share.size, MUNTIN_LANES, plan->column_chunks, n);

	columns.start += share.start;
	return columns;
}

static int64_t slot_address(const struct columns *plan, int64_t n)
{
	return plan->slots_start + n % NR_SLOTS * plan->slot_size;
}

/* Of the result, or an operand of the program that is not in the ring. */
static struct tile slot_tile(const struct columns *plan, int i, int64_t n)
{
	return tile_at(&plan->panels[i], slot_address(plan, n) + plan->offsets[i], plan->m,
		       plan->width);
}

/* Loads or stores each core's part of an operand, other than the left factor. */
static struct tile move_parts(struct steps *steps, const struct columns *plan, int i, int64_t n,
			      struct range depth)
{
	const struct panel *panel = &plan->panels[i];
	int channel = in_ring(plan, i) ? panel_channel(panel, plan->node) : CHANNEL_ACTIVATIONS;
	int64_t rows = i == RIGHT ? plan->width : plan->m,
		width = i == RIGHT ? depth.size : plan->width;
	struct step *step = step_create(steps);
	struct move move = {
		.node = plan->node,
		.panel = panel,
		.spot = host_spot(steps, panel->operand.buffer, channel),
		.tile = in_ring(plan, i) ?
				tile_at(panel, ring_allocate(steps, tile_bytes(panel, rows, width)),
					rows, width) :
				slot_tile(plan, i, n),
	};

	for (move.core = 0; move.core < plan->nr_cores; move.core++) {
		struct range columns = core_columns(plan, move.core, n);

		move.rows = i == RIGHT ? columns : (struct range){ 0, plan->m };
		move.columns = i == RIGHT ? depth : columns;
		(i == RESULT ? panel_store : panel_load)(steps, step, &move);
	}
	if (i == RESULT)
		steps_append(steps, step);
	else
		steps_prefetch(steps, step, channel, in_ring(plan, i) ? ANY_LEAD : 2);
	return move.tile;
}

/* A load of the left factor, by core 0 for all that have columns in chunk n. */
static struct move left_move(const struct steps *steps, const struct columns *plan, int64_t n)
{
	struct move move = {
		.node = plan->node,
		.panel = &plan->panels[LEFT],
		.spot = host_spot(steps, plan->panels[LEFT].operand.buffer, CHANNEL_ACTIVATIONS),
		.rows = { 0, plan->m },
	};

	for (int core = 0; core < plan->nr_cores; core++)
		move.cores |= (core_columns(plan, core, n).size > 0) << core;
	return move;
}

static void load_piece(struct steps *steps, const struct columns *plan, struct move move)
{
	struct step *step = step_create(steps);
	uint16_t cores = move.cores;

	if (plan->halo_size) {
		move.panel = &plan->halo;
		move.spot = chip_spot(SCRATCHPAD_START, CHANNEL_ACTIVATIONS);
		move.cores = 0;
	}
	for (; move.core < (plan->halo_size ? plan->nr_cores : 1); move.core++) {
		if (!plan->halo_size || (cores >> move.core & 1))
			panel_load(steps, step, &move);
	}
	steps_prefetch(steps, step, CHANNEL_ACTIVATIONS, ANY_LEAD);
}

static struct range depth_of(const struct columns *plan, int64_t k)
{
	return nth_part(plan->k, MUNTIN_LANES, plan->depth_chunks, k);
}

/* The left factor's part of a chunk. The first chunk of each piece loads it. */
static struct tile fetch_left(struct steps *steps, const struct columns *plan, int64_t n, int64_t k)
{
	int64_t piece = k / plan->piece_chunks, first = piece * plan->piece_chunks;
	int64_t slot = plan->resident ? piece : (n * plan->pieces + piece) % NR_LEFT_SLOTS;
	struct move move = left_move(steps, plan, n);

	move.columns.start = depth_of(plan, first).start;
	move.columns.size = depth_of(plan, first + plan->piece_chunks).start - move.columns.start;
	move.tile = tile_at(move.panel,
			    SCRATCHPAD_START + plan->halo_size + slot * plan->piece_size, plan->m,
			    min64(plan->k, plan->piece_chunks * plan->depth));
	if (k == first && !(n && plan->resident))
		load_piece(steps, plan, move);
	return tile_from(move.tile, move.panel, depth_of(plan, k).start - move.columns.start);
}

static void run_chunk(struct steps *steps, const struct columns *plan, int64_t n, int64_t k)
{
	struct tile tiles[MUNTIN_MAX_OPERANDS] = { [RESULT] = slot_tile(plan, RESULT, n) };
	struct range depth = depth_of(plan, k);
	bool last = k == plan->depth_chunks - 1;
	struct step *step = step_create(steps);
	struct kernel kernel;

	tiles[LEFT] = fetch_left(steps, plan, n, k);
	for (int i = RIGHT; i < (last ? plan->node->nr_operands : RIGHT + 1); i++)
		tiles[i] = move_parts(steps, plan, i, n, depth);

	for (int core = 0; core < plan->nr_cores; core++) {
		int64_t sizes[] = { plan->m, core_columns(plan, core, n).size, depth.size };

		if (!sizes[1])
			continue;
		tile_kernel(&kernel, plan->node, sizes);
		kernel.workspace = slot_address(plan, n);
		kernel.workspace_size = plan->sums_size + MUNTIN_MIN_WORKSPACE;
		for (int i = 0; i < plan->node->nr_operands; i++)
			tile_operand(&kernel, i, tiles[i], i == RIGHT,
				     i == LEFT || i == RIGHT ? 2 : 1);
		if (plan->depth_chunks > 1)
			tile_partial_sums(&kernel, plan->sums_size, k == 0, last);
		step_add(steps, step, core, &kernel);
	}
	steps_append(steps, step);
	if (last)
		move_parts(steps, plan, RESULT, n, depth);
}

void columns_steps(struct steps *steps, const struct ir_node *node)
{
	struct columns plan;

	if (!fit(&plan, &steps->plan->machine, node))
		ir_fail(steps->plan->graph, "a matmul that was planned by columns does not fit");
	steps_begin_stage(steps, plan.ring_start);
	if (plan.halo_size) {
		struct move move = left_move(steps, &plan, 0);
		struct step *step = step_create(steps);

		plan.halo = halo_load(steps, step, &move, SCRATCHPAD_START);
		steps_prefetch(steps, step, CHANNEL_ACTIVATIONS, ANY_LEAD);
	}
	for (int64_t n = 0; n < plan.column_chunks; n++) {
		for (int64_t k = 0; k < plan.depth_chunks; k++)
			run_chunk(steps, &plan, n, k);
	}
}
