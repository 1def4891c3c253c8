// SPDX-License-Identifier: MIT
/* Control nodes, and the copies that take values across the edges of their regions. */
#include "builder/control.h"

#include "builder/formula.h"
#include "ir/control.h"

struct side {
	struct tensors results;
	struct bounds *bounds; /* of the results that are numbers, as they were known inside */
};

struct branch {
	struct ir_graph *graph;
	struct ir_origin origin;
	struct number *truth;
	struct ir_node *middle; /* the IR_ELSE */
	struct side first;
};

struct stack {
	struct stack *next;
	struct tensor *tensor;
};

static bool is_number(const struct tensor *t)
{
	return t->is_scalar && !tensor_is_float(t);
}

static struct number *read_truth(struct tensor *truth)
{
	if (is_number(truth) && truth->dtype != MUNTIN_BOOL)
		return number_with(MUNTIN_OP_NE, number_of(truth), 0);
	return number_of(is_number(truth) ? truth : tensor_cast(truth, MUNTIN_BOOL));
}

/* The device reads the tensor that the truth came from, if that is in memory as an integer. */
static struct ir_node *add_test(enum ir_control mode, struct number *truth, struct tensor *from)
{
	bool is_loadable = from && from->form == TENSOR_VIEW && from->buffer &&
			   !tensor_is_float(from);
	struct ir_tensor view = tensor_to_ir(is_loadable ? from : number_tensor(truth));

	return ir_add_control(number_graph(truth), mode, &view);
}

static void enter_region(struct ir_graph *graph)
{
	struct builder_region *region = ir_alloc(graph, 1, sizeof(*region));

	region->outer = graph->region;
	graph->region = region;
}

static void leave_region(struct ir_graph *graph)
{
	graph->region->ended = true;
	graph->region = graph->region->outer;
}

static void add_assertion(struct number *truth, struct tensor *from, const char *message)
{
	struct ir_graph *graph = number_graph(truth);

	if (number_bounds(truth).low)
		return;
	ir_require(graph, number_bounds(truth).high || graph->region, "%s", message);
	add_test(IR_ASSERT, truth, from)->message = message;
	number_assume(truth, (struct bounds){ 1, 1 });
}

void control_require(struct number *truth, const char *message)
{
	add_assertion(truth, NULL, message);
}

void control_assert(struct tensor *truth, const char *message)
{
	add_assertion(read_truth(truth), truth, message);
}

static struct tensors new_list(struct ir_graph *graph, int count)
{
	return (struct tensors){ count, ir_alloc(graph, count, sizeof(struct tensor *)) };
}

struct branch *branch_begin(struct tensor *truth)
{
	struct ir_graph *graph = truth->graph;
	struct branch *branch = ir_alloc(graph, 1, sizeof(*branch));

	*branch = (struct branch){ graph, graph->origin, read_truth(truth) };
	add_test(IR_IF, branch->truth, truth);
	enter_region(graph);
	number_assume(branch->truth, (struct bounds){ 1, 1 });
	return branch;
}

static struct side end_side(const struct branch *branch, struct tensors results)
{
	struct side side = { new_list(branch->graph, results.count),
			     ir_alloc(branch->graph, results.count, sizeof(*side.bounds)) };

	branch->graph->origin = branch->origin;
	for (int i = 0; i < results.count; i++) {
		side.results.at[i] = tensor_alias(results.at[i]);
		if (is_number(results.at[i]))
			side.bounds[i] = number_bounds(number_of(results.at[i]));
	}
	leave_region(branch->graph);
	return side;
}

void branch_else(struct branch *branch, struct tensors results)
{
	branch->first = end_side(branch, results);
	branch->middle = ir_add_control(branch->graph, IR_ELSE, NULL);
	enter_region(branch->graph);
	number_assume(branch->truth, (struct bounds){ 0, 0 });
}

/* Moves the nodes after `mark` to just before an earlier node. */
static void move_before(struct ir_graph *graph, struct ir_node *mark, struct ir_node *node)
{
	struct ir_node *first = mark->next, *last = graph->last;

	if (!first)
		return;
	mark->next = NULL;
	graph->last = mark;
	first->prev = node->prev;
	node->prev->next = first;
	last->next = node;
	node->prev = last;
}

/* Where both sides put a result. `sizes` has a place for each size in which they may differ. */
struct meeting {
	struct tensor *room;
	struct tensor *sizes[IR_MAX_DIMS];
	struct bounds bounds[IR_MAX_DIMS];
};

static struct meeting arrange(struct ir_graph *graph, const struct tensor *a,
			      const struct tensor *b)
{
	struct meeting meeting = { NULL };
	struct shape shape = a->shape;

	if (a->dtype != b->dtype || a->rank != b->rank)
		ir_refuse(graph,
			  ir_format(graph, "its branches give %s%s and %s%s",
				    muntin_dtype_name(a->dtype), shape_text(graph, &a->shape),
				    muntin_dtype_name(b->dtype), shape_text(graph, &b->shape)));
	for (int i = 0; i < a->rank; i++) {
		if (a->size[i] == b->size[i] && a->limit[i] == b->limit[i])
			continue;
		shape.size[i] = max64(a->size[i], b->size[i]);
		shape.limit[i] = NULL;
		meeting.sizes[i] = tensor_new(graph, MUNTIN_S64, &(struct shape){ 0 });
		meeting.bounds[i] = (struct bounds){
			min64(a->limit[i] ? 0 : a->size[i], b->limit[i] ? 0 : b->size[i]),
			shape.size[i],
		};
	}
	meeting.room = tensor_new(graph, a->dtype, &shape);
	return meeting;
}

static void arrive(const struct meeting *meeting, struct tensor *value)
{
	struct tensor *room = tensor_alias(meeting->room);

	room->shape = value->shape;
	tensor_store(room, value);
	for (int i = 0; i < value->rank; i++)
		if (meeting->sizes[i])
			tensor_store(meeting->sizes[i],
				     number_tensor(shape_number(value->graph, &value->shape, i)));
}

static struct tensor *as_scalar(struct tensor *t, struct bounds bounds)
{
	if (!tensor_is_float(t))
		return number_tensor(number_within(t, bounds));
	t = tensor_stored(tensor_copy(t));
	t->is_scalar = true;
	return t;
}

struct tensors branch_end(struct branch *branch, struct tensors results)
{
	struct ir_graph *graph = branch->graph;
	struct side first = branch->first, second = end_side(branch, results);
	struct meeting *meetings = ir_alloc(graph, results.count, sizeof(*meetings));

	ir_require(graph, first.results.count == results.count,
		   "its branches have different numbers of results");
	for (int i = 0; i < results.count; i++) {
		struct ir_node *mark = graph->last;

		meetings[i] = arrange(graph, first.results.at[i], second.results.at[i]);
		arrive(&meetings[i], first.results.at[i]);
		move_before(graph, mark, branch->middle);
		arrive(&meetings[i], second.results.at[i]);
	}
	ir_add_control(graph, IR_END, NULL);

	results = new_list(graph, results.count);
	for (int i = 0; i < results.count; i++) {
		struct tensor *t = meetings[i].room;

		for (int axis = 0; axis < t->rank; axis++)
			if (meetings[i].sizes[axis])
				t = tensor_limit(t, axis,
						 number_within(meetings[i].sizes[axis],
							       meetings[i].bounds[axis]));
		if (first.results.at[i]->is_scalar && second.results.at[i]->is_scalar)
			t = as_scalar(t,
				      (struct bounds){
					      min64(first.bounds[i].low, second.bounds[i].low),
					      max64(first.bounds[i].high, second.bounds[i].high) });
		results.at[i] = t;
	}
	return results;
}

/* A Python number is read out of its room, since a number never changes. */
static struct tensors read_rooms(const struct loop *loop)
{
	struct tensors values = new_list(loop->graph, loop->rooms.count);

	for (int i = 0; i < values.count; i++) {
		struct tensor *room = loop->rooms.at[i];
		struct bounds any = { room->dtype == MUNTIN_BOOL ? 0 : INT64_MIN,
				      room->dtype == MUNTIN_BOOL ? 1 : INT64_MAX };

		values.at[i] = room->is_scalar ? as_scalar(room, any) : tensor_alias(room);
	}
	return values;
}

static int64_t most_turns(const struct loop *loop)
{
	int64_t most = loop->turns ? number_bounds(loop->turns).high : IR_MAX_ELEMENTS;

	return max64(min64(most, IR_MAX_ELEMENTS), 0);
}

struct loop *loop_begin(struct ir_graph *graph, struct number *turns, struct tensors start)
{
	struct loop *loop = ir_alloc(graph, 1, sizeof(*loop));
	struct ir_node *node;

	*loop = (struct loop){ .graph = graph, .origin = graph->origin, .turns = turns };
	loop->rooms = new_list(graph, start.count);
	for (int i = 0; i < start.count; i++) {
		loop->rooms.at[i] = tensor_new(graph, start.at[i]->dtype, &start.at[i]->shape);
		tensor_store(loop->rooms.at[i], start.at[i]);
		loop->rooms.at[i]->is_scalar = start.at[i]->is_scalar;
	}
	loop->finished = tensor_stored(tensor_full(graph, MUNTIN_S64, &(struct shape){ 0 }, 0));
	loop->may_stop_early = turns && !number_is_known(turns);

	node = ir_add_control(graph, IR_LOOP, NULL);
	if (turns)
		ir_add_dim(graph, node, MUNTIN_ROLE_PARALLEL, most_turns(loop));
	if (loop->may_stop_early)
		node->dims[0].limit = number_scalar(turns);
	enter_region(graph);
	loop->turn = number_of_counter(graph, node->operands[0].buffer, most_turns(loop));
	loop->carried = read_rooms(loop);
	return loop;
}

struct tensor *loop_slice(struct loop *loop, struct tensor *t)
{
	struct shape shape = t->shape;

	if (tensor_size(t, 0))
		return tensor_pick(t, 0, loop->turn);
	/* No turn runs, but its nodes are built all the same. */
	shape.size[0] = 1;
	return tensor_select(tensor_new(loop->graph, t->dtype, &shape), 0, 0);
}

void loop_while(struct loop *loop, struct tensor *truth)
{
	struct number *holds;

	loop->graph->origin = loop->origin;
	holds = read_truth(truth);
	if (number_bounds(holds).low)
		return;
	add_test(IR_WHILE, holds, truth);
	number_assume(holds, (struct bounds){ 1, 1 });
	loop->may_stop_early = true;
}

struct tensor *loop_collect(struct loop *loop, struct tensor *value)
{
	struct stack *stack = ir_alloc(loop->graph, 1, sizeof(*stack));
	struct shape shape = tensor_unsqueeze(value, 0)->shape;

	loop->graph->origin = loop->origin;
	if (most_turns(loop) == IR_MAX_ELEMENTS)
		ir_refuse(loop->graph,
			  "it keeps a value from every turn, and its turns have no bound");
	shape.size[0] = most_turns(loop);
	*stack = (struct stack){ loop->stacks, tensor_new(loop->graph, value->dtype, &shape) };
	loop->stacks = stack;
	tensor_store(loop_slice(loop, stack->tensor), value);
	return stack->tensor;
}

static void check_next(const struct tensor *room, const struct tensor *next)
{
	struct ir_graph *graph = room->graph;

	ir_require(graph,
		   room->rank == next->rank && (room->dtype == next->dtype || next->is_scalar),
		   "it carries %s%s, and a turn gives %s%s", muntin_dtype_name(room->dtype),
		   shape_text(graph, &room->shape), muntin_dtype_name(next->dtype),
		   shape_text(graph, &next->shape));
	for (int i = 0; i < room->rank; i++) {
		if (!room->limit[i] && !next->limit[i] && room->size[i] != next->size[i])
			ir_refuse(graph, "a value that it carries changes its size");
		control_require(number_apply(MUNTIN_OP_EQ, shape_number(graph, &room->shape, i),
					     shape_number(graph, &next->shape, i)),
				"a value that a loop carries changes its size");
	}
}

static void limit_stacks(const struct loop *loop)
{
	struct number *finished =
		number_within(loop->finished, (struct bounds){ 0, most_turns(loop) });

	for (const struct stack *stack = loop->stacks; stack; stack = stack->next) {
		for (int i = 1; i < stack->tensor->rank; i++)
			if (stack->tensor->limit[i] && !number_is_visible(stack->tensor->limit[i]))
				ir_refuse(loop->graph,
					  "the size of a turn's result depends on the turn");
		if (loop->may_stop_early)
			*stack->tensor = *tensor_limit(stack->tensor, 0, finished);
	}
}

struct tensors loop_end(struct loop *loop, struct tensors next)
{
	struct ir_graph *graph = loop->graph;
	struct tensors copies = new_list(graph, next.count);

	graph->origin = loop->origin;
	ir_require(graph, next.count == loop->rooms.count,
		   "it carries %d values, and a turn gives %d", loop->rooms.count, next.count);
	/* All are read before any is written, since one may be another's old value. */
	for (int i = 0; i < next.count; i++) {
		check_next(loop->rooms.at[i], next.at[i]);
		copies.at[i] = tensor_stored(tensor_copy(next.at[i]));
	}
	for (int i = 0; i < next.count; i++)
		tensor_store(loop->rooms.at[i], copies.at[i]);
	tensor_store(loop->finished, add(number_tensor(loop->turn), 1));
	leave_region(graph);
	ir_add_control(graph, IR_END, NULL);
	limit_stacks(loop);
	return read_rooms(loop);
}
