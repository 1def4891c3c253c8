// SPDX-License-Identifier: MIT
/* Cuts each job's nodes into stages: the shortest path through all the ways to start and end one. */
#include "chain.h"
#include "columns.h"
#include "cost.h"
#include "stream.h"

/* The cheapest way to have run the nodes before some point. */
struct choice {
	double cycles;
	enum stage_kind kind; /* of its last stage */
	int nr_nodes;
};

static void offer(struct choice *choices, int start, int nr_nodes, enum stage_kind kind,
		  double cycles)
{
	struct choice *choice = &choices[start + nr_nodes];

	if (!choice->nr_nodes || choices[start].cycles + cycles < choice->cycles)
		*choice = (struct choice){ choices[start].cycles + cycles, kind, nr_nodes };
}

static struct choice *choose(struct plan *plan, struct ir_node **nodes, int count)
{
	struct choice *choices = ir_alloc(plan->graph, count + 1, sizeof(*choices));
	struct chain *chain = ir_alloc(plan->graph, 1, sizeof(*chain));
	const struct machine *machine = &plan->machine;

	for (int start = 0; start < count; start++) {
		offer(choices, start, 1, STAGE_STREAM, stream_cost(machine, nodes[start]));
		if (!plan->on_chip)
			continue;
		offer(choices, start, 1, STAGE_COLUMNS, columns_cost(machine, nodes[start]));
		chain_start(chain, chain_rows(nodes + start, count - start));
		for (int n = start; n < count && chain_extend(chain, nodes[n]); n++) {
			double cycles = chain_fit(chain, machine);

			if (cycles == COST_IMPOSSIBLE)
				break;
			offer(choices, start, chain->nr_members, STAGE_CHAIN, cycles);
		}
	}
	return choices;
}

static void plan_job(struct plan *plan, struct job *job, bool setup)
{
	struct ir_graph *graph = plan->graph;
	struct ir_node **nodes =
		ir_alloc(graph, graph->last ? graph->last->order + 1 : 0, sizeof(struct ir_node *));
	const struct choice *choices;
	struct stage *stage;
	int count = 0;

	ir_for_each_node(node, graph) {
		if (node->setup == setup)
			nodes[count++] = node;
	}
	choices = choose(plan, nodes, count);

	for (int end = count; end; end -= choices[end].nr_nodes)
		job->nr_stages++;
	job->stages = ir_alloc(graph, job->nr_stages, sizeof(*job->stages));
	stage = job->stages + job->nr_stages;
	for (int end = count; end; end -= choices[end].nr_nodes) {
		*--stage = (struct stage){ .kind = choices[end].kind,
					   .nodes = nodes + end - choices[end].nr_nodes,
					   .nr_nodes = choices[end].nr_nodes };
		if (stage->kind == STAGE_CHAIN) {
			stage->chain = ir_alloc(graph, 1, sizeof(*stage->chain));
			chain_start(stage->chain,
				    chain_rows(stage->nodes, count - (int)(stage->nodes - nodes)));
			for (int n = 0; n < stage->nr_nodes; n++)
				chain_extend(stage->chain, stage->nodes[n]);
			chain_fit(stage->chain, &plan->machine);
		}
	}
}

void plan_stages(struct plan *plan)
{
	/* A copy into part of a buffer is a strided scatter. */
	ir_for_each_node(node, plan->graph) {
		if (ir_is_move(node) && !ir_covers(node, 0)) {
			node->kind = MUNTIN_CMD_SCATTER;
			node->mode = MUNTIN_COMBINE_ASSIGN;
		}
	}
	ir_index_uses(plan->graph);
	plan_job(plan, &plan->setup, true);
	plan_job(plan, &plan->inference, false);
}
