// SPDX-License-Identifier: MIT
/* The order of the passes, and of the steps from the entries' graphs to one file. */
#include <string.h>

#include "backend.h"
#include "emit/emit.h"
#include "link.h"
#include "muntin_machine_text.h"
#include "passes/passes.h"

enum when {
	ALWAYS,
	OPTIONAL,
	FOR_BF16
};

static const struct pass {
	const char *name;
	void (*run)(struct ir_graph *graph);
	enum when when;
} passes[] = {
	{ "trim", pass_trim, OPTIONAL },
	{ "rename", pass_rename, OPTIONAL },
	{ "known", pass_known, OPTIONAL },
	{ "norms", pass_norms, OPTIONAL },
	/* Before fusion, which would mix constant work into the inference. */
	{ "fold", pass_fold, OPTIONAL },
	/* Before fusion too, which would hide the dequantising maps in their neighbours. */
	{ "quantise", pass_quantise, OPTIONAL },
	{ "merge", pass_merge, OPTIONAL },
	{ "fuse", pass_fuse, OPTIONAL },
	{ "activations", pass_activations, OPTIONAL },
	{ "attention", pass_attention, OPTIONAL },
	{ "windows", pass_windows, OPTIONAL },
	/* Again, for the parts of a concatenation that fusion has given programs. */
	{ "merge", pass_merge, OPTIONAL },
	/* Again, for those, and for what the rolls kept apart. */
	{ "fuse", pass_fuse, OPTIONAL },
	{ "scores", pass_scores, OPTIONAL },
	{ "finish", pass_finish, OPTIONAL },
	{ "place", pass_place, OPTIONAL },
	{ "layout", pass_layout, OPTIONAL },
	{ "orient", pass_orient, OPTIONAL },
	{ "groups", pass_groups, FOR_BF16 },
	{ "lanes", pass_lanes, OPTIONAL },
	/* Again, for the buffers made or moved since: precision must know which are the setup's. */
	{ "fold", pass_fold, OPTIONAL },
	{ "precision", pass_precision, FOR_BF16 },
	{ "diagonals", pass_diagonals, FOR_BF16 },
	{ "contract", pass_contract, OPTIONAL },
	{ "parts", pass_parts, OPTIONAL },
	{ "moments", pass_moments, OPTIONAL },
	{ "share", pass_share, OPTIONAL },
	{ "delay", pass_delay, OPTIONAL },
	/* Late, so that the others see one node. */
	{ "masks", pass_masks, OPTIONAL },
	{ "narrow", pass_narrow, ALWAYS },
	{ "legalize", pass_legalize, ALWAYS },
	{ "pack", pass_pack, OPTIONAL },
	/* Again, for the conversions of constants that pack has left. The planner goes by this one. */
	{ "fold", pass_fold, OPTIONAL },
	{ "reuse", pass_reuse, OPTIONAL },
};

/* The planner's choices that can be turned off as the passes can. */
#define ON_CHIP "chip"

static bool is_first_of_name(const struct pass *pass)
{
	const struct pass *first = passes;

	while (first->run != pass->run)
		first++;
	return first == pass;
}

const char *backend_optional_pass(unsigned int i)
{
	for (const struct pass *pass = passes; pass < passes + ARRAY_SIZE(passes); pass++) {
		if (pass->when == OPTIONAL && is_first_of_name(pass) && !i--)
			return pass->name;
	}
	return i ? NULL : ON_CHIP;
}

static bool is_word(const char *text, size_t length, const char *word)
{
	return strlen(word) == length && !strncmp(text, word, length);
}

/* Fails if the list names what is no optional pass. */
static bool is_skipped(struct ir_graph *graph, const char *list, const char *name)
{
	bool skipped = false;

	while (list && *list) {
		size_t length = strcspn(list, ",");
		bool all = is_word(list, length, "all"), known = all;

		for (unsigned int i = 0; backend_optional_pass(i); i++)
			known |= is_word(list, length, backend_optional_pass(i));
		if (!known)
			ir_fail(graph, "there is no optional pass named '%.*s'", (int)length, list);
		skipped |= all || is_word(list, length, name);
		list += length + (list[length] == ',');
	}
	return skipped;
}

static struct muntin_machine choose_machine(struct ir_graph *graph,
					    const struct backend_options *options)
{
	struct muntin_machine machine = options->machine;
	struct muntin_machine_text cause;

	if (!muntin_machine_settle(&machine, &cause))
		ir_fail(graph, "%s", cause.text);
	return machine;
}

static void finish_pass(struct ir_graph *graph, const struct backend_options *options,
			const char *name)
{
	ir_verify(graph);
	pass_clean(graph);
	if (options->print)
		options->print(options->opaque, name, ir_print(graph));
}

void backend_optimize(struct ir_graph *graph, const struct backend_options *options)
{
	graph->weight_bits = options->weight_bits;
	ir_pin(graph);
	finish_pass(graph, options, "lower");
	for (const struct pass *pass = passes; pass < passes + ARRAY_SIZE(passes); pass++) {
		if (pass->when == FOR_BF16 ?
			    !options->bf16 :
			    pass->when == OPTIONAL && is_skipped(graph, options->skip, pass->name))
			continue;
		pass->run(graph);
		finish_pass(graph, options, pass->name);
	}
}

struct compilation {
	const struct backend_options *options;
	struct model model;
};

static void optimize_entry(struct ir_graph *graph, void *argument)
{
	backend_optimize(graph, ((struct compilation *)argument)->options);
}

static void plan_entry(struct ir_graph *graph, void *argument)
{
	const struct backend_options *options = ((struct compilation *)argument)->options;
	struct model *model = &((struct compilation *)argument)->model;
	struct plan *plan = &model->entries[model->nr_entries];

	*plan = (struct plan){
		.graph = graph,
		.machine = choose_machine(graph, options),
		.on_chip = !is_skipped(graph, options->skip, ON_CHIP),
	};
	plan_stages(plan);
	plan_memory(plan);
	emit_commands(plan);
	if (options->print_plan)
		options->print_plan(options->plan_opaque, plan_print(plan));
	plan_describe(plan, &model->tables[model->nr_entries++]);
}

void backend_compile(struct ir_graph *graph, const struct backend_options *options, int fd)
{
	struct compilation work = { options,
				    { .metadata = options->metadata, .own = options->own } };
	struct model *model = &work.model;
	struct writer *writer;

	model->entries = ir_alloc(graph, MUNTIN_MODEL_MAX_ENTRIES, sizeof(*model->entries));
	model->tables = ir_alloc(graph, MUNTIN_MODEL_MAX_ENTRIES, sizeof(*model->tables));
	link_state(graph, &model->state);
	ir_for_entries(graph, optimize_entry, &work);
	link_weights(graph, options->pool, &model->weights);
	writer = write_contents(graph, model, fd);
	ir_for_entries(graph, plan_entry, &work);
	write_plans(writer, model);
	if (options->pool)
		link_extend_pool(graph, options->pool, &model->weights);
}
