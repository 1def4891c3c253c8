// SPDX-License-Identifier: MIT
/* Use lists. An edit mends only the lists that it touches, so that passes stay linear. */
#include "uses.h"

static void add_uses(struct ir_graph *graph, struct ir_node *node)
{
	for (int i = 0; i < node->nr_operands; i++) {
		struct ir_buffer *buffer = node->operands[i].buffer;
		struct ir_use *use;

		if (!buffer)
			continue;
		use = ir_alloc(graph, 1, sizeof(*use));
		*use = (struct ir_use){ buffer->uses, node, i };
		buffer->uses = use;
		++*(ir_writes(node, i) ? &buffer->nr_writes : &buffer->nr_reads);
	}
}

static void drop_uses(struct ir_node *node)
{
	for (int i = 0; i < node->nr_operands; i++) {
		struct ir_buffer *buffer = node->operands[i].buffer;
		struct ir_use **link;

		if (!buffer)
			continue;
		for (link = &buffer->uses; (*link)->node != node || (*link)->operand != i;)
			link = &(*link)->next;
		*link = (*link)->next;
		--*(ir_writes(node, i) ? &buffer->nr_writes : &buffer->nr_reads);
	}
}

void ir_index_uses(struct ir_graph *graph)
{
	unsigned int order = 0;

	for (struct ir_buffer *buffer = graph->buffers; buffer; buffer = buffer->next) {
		buffer->uses = NULL;
		buffer->nr_writes = 0;
		buffer->nr_reads = 0;
	}
	ir_for_each_node(node, graph) {
		node->order = order++;
		add_uses(graph, node);
	}
}

void ir_replace(struct ir_graph *graph, struct ir_node *node, const struct ir_node *with)
{
	struct ir_node *prev = node->prev, *next = node->next;
	unsigned int order = node->order;

	drop_uses(node);
	*node = *with;
	node->prev = prev;
	node->next = next;
	node->order = order;
	add_uses(graph, node);
}

static struct ir_node *insert(struct ir_graph *graph, struct ir_node *prev, struct ir_node *next,
			      unsigned int order, const struct ir_node *like)
{
	struct ir_node *node = ir_alloc(graph, 1, sizeof(*node));

	*node = *like;
	node->prev = prev;
	node->next = next;
	node->order = order;
	*(prev ? &prev->next : &graph->first) = node;
	*(next ? &next->prev : &graph->last) = node;
	add_uses(graph, node);
	return node;
}

struct ir_node *ir_insert_before(struct ir_graph *graph, struct ir_node *node,
				 const struct ir_node *like)
{
	return insert(graph, node->prev, node, node->order, like);
}

struct ir_node *ir_insert_after(struct ir_graph *graph, struct ir_node *node,
				const struct ir_node *like)
{
	return insert(graph, node, node->next, node->order, like);
}

void ir_remove(struct ir_graph *graph, struct ir_node *node)
{
	drop_uses(node);
	*(node->prev ? &node->prev->next : &graph->first) = node->next;
	*(node->next ? &node->next->prev : &graph->last) = node->prev;
}

static struct ir_use *first_use(const struct ir_buffer *buffer, bool write)
{
	ir_for_each_use(use, buffer) {
		if (ir_writes(use->node, use->operand) == write)
			return use;
	}
	return NULL;
}

struct ir_node *ir_sole_writer(const struct ir_buffer *buffer)
{
	if (!buffer || buffer->storage != IR_TEMPORARY || buffer->nr_writes != 1)
		return NULL;
	return first_use(buffer, true)->node;
}

struct ir_use *ir_sole_reader(const struct ir_buffer *buffer)
{
	if (!buffer || buffer->storage != IR_TEMPORARY || buffer->nr_reads != 1)
		return NULL;
	return first_use(buffer, false);
}

bool ir_can_sink(const struct ir_node *node, const struct ir_node *later)
{
	if (node->order >= later->order)
		return false;
	for (int i = 1; i < node->nr_operands; i++) {
		const struct ir_buffer *buffer = node->operands[i].buffer;

		if (!buffer || !buffer->nr_writes || ir_writes(node, i))
			continue;
		ir_for_each_use(use, buffer) {
			if (ir_writes(use->node, use->operand) && use->node != later &&
			    use->node->order >= node->order && use->node->order <= later->order)
				return false;
		}
	}
	return true;
}
