// SPDX-License-Identifier: MIT
/*
 * Writes the model file in two steps. The weights and the state need no plan, so they go first,
 * and the disk takes them while the planner works. A weight goes to the file from where it lies,
 * or else is made from its recipe in one buffer that serves them all.
 */
#define XXH_STATIC_LINKING_ONLY
#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "describe.h"
#include "ir/weights.h"
#include "write.h"

#define CHUNK_SIZE (4U << 20) /* written between two looks at whether to cancel */
/* The section table has this much room for each entry, and again for the shared sections. */
#define MAX_SECTIONS_AN_ENTRY (MUNTIN_MODEL_MAX_SECTIONS / (MUNTIN_MODEL_MAX_ENTRIES + 1))

struct writer {
	struct ir_graph *graph; /* the first entry's */
	int entry; /* whose sections are being written */
	int fd;
	struct {
		struct muntin_model_header header;
		struct muntin_section sections[MUNTIN_MODEL_MAX_SECTIONS];
	} front;
};

static void write_at(struct writer *writer, const void *data, size_t size, uint64_t offset)
{
	while (size) {
		ssize_t written =
			pwrite(writer->fd, data, min64((int64_t)size, CHUNK_SIZE), (off_t)offset);

		if (written < 0 && errno == EINTR)
			continue;
		if (written < 0)
			ir_fail(writer->graph, "cannot write the model: %s", strerror(errno));
		ir_check_canceled(writer->graph);
		data = (const char *)data + written;
		size -= written;
		offset += written;
	}
}

static struct muntin_section *begin_section(struct writer *writer, enum muntin_section_kind kind,
					    int64_t alignment)
{
	struct muntin_model_header *header = &writer->front.header;
	struct muntin_section *section = &writer->front.sections[header->nr_sections++];

	section->kind = kind;
	section->entry = writer->entry;
	section->offset = round_up((int64_t)header->file_size, alignment);
	header->file_size = section->offset;
	return section;
}

static void extend_section(struct writer *writer, struct muntin_section *section, const void *data,
			   size_t size)
{
	write_at(writer, data, size, section->offset + section->size);
	section->size += size;
	writer->front.header.file_size += size;
}

static void add_section(struct writer *writer, enum muntin_section_kind kind, const void *data,
			size_t count, size_t entry_size)
{
	struct muntin_section *section = begin_section(writer, kind, MUNTIN_LINE_SIZE);
	size_t size = count * (entry_size ?: 1);

	section->entry_size = entry_size;
	section->checksum = XXH3_64bits(data, size);
	extend_section(writer, section, data, size);
}

static void add_text(struct writer *writer, enum muntin_section_kind kind, const char *text)
{
	if (text)
		add_section(writer, kind, text, strlen(text), 0);
}

static void *room_for_recipes(struct writer *writer, const struct contents *contents)
{
	int64_t size = 0;

	for (size_t i = 0; i < contents->count; i++) {
		if (contents->buffers[i]->recipe)
			size = max64(size, ir_buffer_size(contents->buffers[i]));
	}
	return ir_alloc(writer->graph, size, 1);
}

static void add_segment(struct writer *writer, enum muntin_segment segment,
			const struct contents *contents)
{
	static const char zeros[MUNTIN_LINE_SIZE];
	/* A small segment is not worth mapping, and padding would be most of its file. */
	int64_t alignment = contents->size < MUNTIN_MODEL_ALIGN ? MUNTIN_LINE_SIZE :
								  MUNTIN_MODEL_ALIGN;
	struct muntin_section *section;
	XXH3_state_t hash;
	void *made;

	if (!contents->size)
		return;
	section = begin_section(writer,
				contents->pooled ? MUNTIN_SECTION_POOL : MUNTIN_SECTION_SEGMENT,
				contents->count ? alignment : 1);
	if (!contents->count)
		section->offset = 0;
	section->index = segment;
	section->memory_size = contents->size;
	made = room_for_recipes(writer, contents);
	XXH3_64bits_reset(&hash);
	for (size_t i = 0; i < contents->count; i++) {
		const struct ir_buffer *buffer = contents->buffers[i];
		int64_t size = ir_buffer_size(buffer);
		int64_t padding = round_up(max64(size, 1), MUNTIN_LINE_SIZE) - size;

		if (buffer->recipe && !buffer->data)
			buffer->recipe->make(writer->graph, &buffer->recipe->nest, made);
		XXH3_64bits_update(&hash, buffer->data ?: made, size);
		XXH3_64bits_update(&hash, zeros, padding);
		extend_section(writer, section, buffer->data ?: made, size);
		extend_section(writer, section, zeros, padding);
	}
	section->checksum = XXH3_64bits_digest(&hash);
}

static void add_entry(struct writer *writer, const struct plan *plan,
		      const struct description *tables)
{
	add_text(writer, MUNTIN_SECTION_ENTRY, plan->graph->entry);
	add_section(writer, MUNTIN_SECTION_STRINGS, tables->strings, tables->strings_size, 0);
	add_section(writer, MUNTIN_SECTION_TENSORS, tables->tensors, tables->nr_tensors,
		    sizeof(*tables->tensors));
	add_section(writer, MUNTIN_SECTION_LAYERS, tables->layers, tables->nr_layers,
		    sizeof(*tables->layers));
	add_section(writer, MUNTIN_SECTION_BUFFERS, tables->buffers, tables->nr_buffers,
		    sizeof(*tables->buffers));
	add_text(writer, MUNTIN_SECTION_SIGNATURE, plan->graph->signature);
	if (plan->setup.nr_stages)
		add_section(writer, MUNTIN_SECTION_SETUP, plan->setup.commands, plan->setup.size,
			    0);
	add_section(writer, MUNTIN_SECTION_INFERENCE, plan->inference.commands,
		    plan->inference.size, 0);
	for (int segment = 0; segment < MUNTIN_NR_SEGMENTS; segment++) {
		if (!muntin_section_is_shared(MUNTIN_SECTION_SEGMENT, segment))
			add_segment(writer, segment,
				    &(struct contents){ .size = plan->segment_size[segment] });
	}
}

static void add_shared(struct writer *writer, const struct model *model)
{
	const struct muntin_machine *machine = &model->entries->machine;
	struct contents arena = { 0 };

	for (int i = 0; i < model->nr_entries; i++)
		arena.size =
			max64(arena.size, model->entries[i].segment_size[MUNTIN_SEGMENT_ARENA]);
	add_section(writer, MUNTIN_SECTION_MACHINE, machine, 1, sizeof(*machine));
	add_text(writer, MUNTIN_SECTION_METADATA, model->metadata);
	if (model->own.symbols)
		add_section(writer, MUNTIN_SECTION_KERNEL_SYMBOLS, model->own.symbols,
			    model->own.symbols_size, 0);
	add_text(writer, MUNTIN_SECTION_KERNEL_LINES, model->own.lines);
	add_segment(writer, MUNTIN_SEGMENT_ARENA, &arena);
}

struct writer *write_contents(struct ir_graph *first, const struct model *model, int fd)
{
	struct writer *writer = ir_alloc(first, 1, sizeof(*writer));
	size_t table_size = MAX_SECTIONS_AN_ENTRY * sizeof(struct muntin_section);

	writer->graph = first;
	writer->fd = fd;
	writer->front.header.file_size = sizeof(writer->front.header) + table_size;
	for (const struct ir_graph *graph = first; graph; graph = graph->next_entry)
		writer->front.header.file_size += table_size;
	add_segment(writer, MUNTIN_SEGMENT_WEIGHTS, &model->weights);
	add_segment(writer, MUNTIN_SEGMENT_STATE, &model->state);
	return writer;
}

void write_plans(struct writer *writer, const struct model *model)
{
	const struct muntin_machine *machine = &model->entries->machine;
	struct muntin_model_header *header = &writer->front.header;
	size_t front_size;

	for (; writer->entry < model->nr_entries; writer->entry++)
		add_entry(writer, &model->entries[writer->entry], &model->tables[writer->entry]);
	writer->entry = 0;
	add_shared(writer, model);

	header->magic = MUNTIN_MODEL_MAGIC;
	header->version = model->nr_entries > 1 || model->weights.pooled ?
				  MUNTIN_MODEL_VERSION :
				  MUNTIN_MODEL_PLAIN_VERSION;
	header->nr_cores = machine->nr_cores;
	header->scratchpad_size = machine->scratchpad_size;
	header->bandwidth = machine->bandwidth;
	front_size = sizeof(*header) + header->nr_sections * sizeof(struct muntin_section);
	header->checksum = XXH3_64bits(&writer->front, front_size);
	write_at(writer, &writer->front, front_size, 0);
	/* An empty last section may start past the last byte written. */
	if (ftruncate(writer->fd, (off_t)header->file_size))
		ir_fail(writer->graph, "cannot write the model: %s", strerror(errno));
}
