// SPDX-License-Identifier: MIT
/*
 * A matmul with too few rows to share out. Each core takes all the rows and a share of the
 * columns. The left factor is multicast, and each core fetches its own weights into the ring.
 */
#include "columns.h"
#include "cost.h"
#include "panel.h"

#define NR_SLOTS 2 /* for the sums and the operands of a chunk of columns */
#define NR_LEFT_SLOTS 3 /* for a left factor that does not stay */

/* Parts of the scratchpad, as divisors. */
#define SUMS_PART 16
#define CHUNK_PART 10
#define RESIDENT_PART 3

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

	bool resident; /* the left factor stays for all the chunks of columns */
	int64_t left_size, left_slots;
	int64_t slots_start, slot_size, sums_size;
	int64_t offsets[MUNTIN_MAX_OPERANDS]; /* in a slot, after the workspace */
	int64_t ring_start;
};

static bool read_node(struct columns *plan, const struct ir_node *node)
{
	plan->node = node;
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

static bool fit(struct columns *plan, const struct machine *machine, const struct ir_node *node)
{
	int64_t share, lanes;

	if (!read_node(plan, node))
		return false;
	plan->nr_cores = machine->nr_cores;
	share = nth_part(plan->n, MUNTIN_LANES, plan->nr_cores, 0).size;
	lanes = machine->scratchpad / SUMS_PART / (plan->m * MUNTIN_LANES * 4);
	lanes = max64(1, min64(lanes, MUNTIN_MATRIX_MAX / MUNTIN_LANES));
	plan->column_chunks = div_up(share, lanes * MUNTIN_LANES);
	plan->width = nth_part(share, MUNTIN_LANES, plan->column_chunks, 0).size;
	/* A share that ends in a narrow part may be no larger than one that does not. */
	plan->width = round_up(plan->width, MUNTIN_LANES);

	lanes = machine->scratchpad / CHUNK_PART /
		max64(tile_bytes(&plan->panels[LEFT], plan->m, MUNTIN_LANES),
		      tile_bytes(&plan->panels[RIGHT], plan->width, MUNTIN_LANES));
	plan->depth_chunks = div_up(plan->k, max64(1, lanes) * MUNTIN_LANES);
	plan->depth = nth_part(plan->k, MUNTIN_LANES, plan->depth_chunks, 0).size;

	plan->left_size = tile_bytes(&plan->panels[LEFT], plan->m, plan->depth);
	plan->resident = plan->depth_chunks <= NR_LEFT_SLOTS ||
			 (plan->column_chunks > 1 && plan->depth_chunks * plan->left_size <=
							     machine->scratchpad / RESIDENT_PART);
	plan->left_slots = plan->resident ? plan->depth_chunks : NR_LEFT_SLOTS;

	plan->slots_start = SCRATCHPAD_START + plan->left_slots * plan->left_size;
	plan->sums_size = round_up(plan->m * plan->width * 4, MUNTIN_LINE_SIZE);
	plan->slot_size = plan->sums_size + MUNTIN_MIN_WORKSPACE;
	for (int i = 0; i < node->nr_operands; i++) {
		plan->offsets[i] = plan->slot_size;
		if (i != LEFT && i != RIGHT)
			plan->slot_size += tile_bytes(&plan->panels[i], plan->m, plan->width);
	}
	plan->ring_start =
		plan->slots_start + min64(NR_SLOTS, plan->column_chunks) * plan->slot_size;
	return plan->ring_start + 3 * ring_room(machine, tile_bytes(&plan->panels[RIGHT],
								    plan->width, plan->depth)) <=
	       machine->scratchpad;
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

	left = tile_lines(&plan.panels[LEFT], plan.m, plan.depth);
	for (int i = 0; i < node->nr_operands; i++) {
		if (i != LEFT && i != RIGHT)
			others += tile_lines(&plan.panels[i], plan.m, plan.n);
	}
	lines = left * (plan.resident ? (double)plan.depth_chunks : chunks) + others +
		tile_lines(&plan.panels[RIGHT], plan.n, plan.k);
	engines = cost_overlap(cost_matrix(node->operands[LEFT].dtype, plan.m, share, plan.k),
			       chunks * (COST_KERNEL + 2 * COST_TRANSFER));
	ends = cost_bus(machine, left + others / column_chunks) +
	       cost_vector(node, plan.m, plan.width);
	/* The ring keeps the bus busy between stages. */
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

/* Of the result or an operand of the program. */
static struct tile slot_tile(const struct columns *plan, int i, int64_t n)
{
	return tile_at(&plan->panels[i], slot_address(plan, n) + plan->offsets[i], plan->m,
		       plan->width);
}

/* Loads or stores each core's part of an operand, other than the left factor. */
static void move_parts(struct steps *steps, const struct columns *plan, int i, int64_t n,
		       struct range depth, struct tile tile)
{
	const struct panel *panel = &plan->panels[i];
	int channel = i == RIGHT ? panel_channel(panel, plan->node) : CHANNEL_ACTIVATIONS;
	struct step *step = step_create(steps);
	struct move move = {
		.node = plan->node,
		.panel = panel,
		.spot = host_spot(steps, panel->operand.buffer, channel),
		.tile = tile,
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
		steps_prefetch(steps, step, channel, i == RIGHT ? ANY_LEAD : 2);
}

static struct tile fetch_left(struct steps *steps, const struct columns *plan, int64_t chunk,
			      struct range depth)
{
	const struct panel *panel = &plan->panels[LEFT];
	int64_t address = SCRATCHPAD_START + chunk % plan->left_slots * plan->left_size;
	struct move move = {
		.node = plan->node,
		.panel = panel,
		.spot = host_spot(steps, panel->operand.buffer, CHANNEL_ACTIVATIONS),
		.rows = { 0, plan->m },
		.columns = depth,
		.tile = tile_at(panel, address, plan->m, depth.size),
	};
	struct step *step;

	if (plan->resident && chunk >= plan->depth_chunks)
		return move.tile;
	for (int core = 0; core < plan->nr_cores; core++)
		move.cores |= (core_columns(plan, core, chunk / plan->depth_chunks).size > 0)
			      << core;
	step = step_create(steps);
	panel_load(steps, step, &move);
	steps_prefetch(steps, step, CHANNEL_ACTIVATIONS, NR_LEFT_SLOTS);
	return move.tile;
}

static void run_chunk(struct steps *steps, const struct columns *plan, int64_t chunk)
{
	int64_t n = chunk / plan->depth_chunks, k = chunk % plan->depth_chunks;
	struct range depth = nth_part(plan->k, MUNTIN_LANES, plan->depth_chunks, k);
	const struct panel *weights = &plan->panels[RIGHT];
	bool last = k == plan->depth_chunks - 1;
	struct step *step = step_create(steps);
	struct tile left, right;
	struct kernel kernel;

	right = tile_at(weights, ring_allocate(steps, tile_bytes(weights, plan->width, depth.size)),
			plan->width, depth.size);
	move_parts(steps, plan, RIGHT, n, depth, right);
	left = fetch_left(steps, plan, chunk, depth);
	for (int i = RIGHT + 1; last && i < plan->node->nr_operands; i++)
		move_parts(steps, plan, i, n, depth, slot_tile(plan, i, n));

	for (int core = 0; core < plan->nr_cores; core++) {
		int64_t sizes[] = { plan->m, core_columns(plan, core, n).size, depth.size };

		if (!sizes[1])
			continue;
		tile_kernel(&kernel, plan->node, sizes);
		kernel.workspace = slot_address(plan, n);
		kernel.workspace_size = plan->sums_size + MUNTIN_MIN_WORKSPACE;
		for (int i = 0; i < plan->node->nr_operands; i++) {
			if (i == LEFT || i == RIGHT)
				tile_operand(&kernel, i, i == LEFT ? left : right, i == RIGHT, 2);
			else
				tile_operand(&kernel, i, slot_tile(plan, i, n), 0, 1);
		}
		if (plan->depth_chunks > 1)
			tile_partial_sums(&kernel, plan->sums_size, k == 0, last);
		step_add(steps, step, core, &kernel);
	}
	steps_append(steps, step);
	if (last)
		move_parts(steps, plan, RESULT, n, depth, slot_tile(plan, RESULT, n));
}

void columns_steps(struct steps *steps, const struct ir_node *node)
{
	struct columns plan;

	fit(&plan, &steps->plan->machine, node);
	steps_begin_stage(steps, plan.ring_start);
	for (int64_t chunk = 0; chunk < plan.column_chunks * plan.depth_chunks; chunk++)
		run_chunk(steps, &plan, chunk);
}
