/* SPDX-License-Identifier: MIT */
/*
 * A stable merge sort on the processor, a line at a time.
 *
 * Keys become unsigned numbers of the same order. Stretches that fit the workspace are
 * sorted there. Longer lines are then merged back and forth between the result and the
 * room, which hold only positions: a position's key is fetched again by listed DMA.
 */
#include "kernels/kernels.h"
#include "tile/stream.h"
#include "tile/workspace.h"

enum {
	RESULT,
	KEYS,
	ROOM
};

#define SIGN BIT(63)

struct entry {
	uint64_t key;
	int64_t position;
};

/* Reads a sorted stretch of positions, with their keys, a bufferful at a time. */
struct reader {
	unsigned int operand;
	uint64_t next, end; /* in the line */
	volatile struct entry *buffer, *head, *tail;
};

static struct axis line, outer;
static uint32_t length; /* of a line */
static uint32_t capacity; /* elements in each of the buffers */
static uint32_t entries[2], incoming, outgoing, list;
static struct view raw_keys, wide_keys;

static uint32_t lay_out(uint32_t elements)
{
	unsigned int dtype = operand_type(KEYS);

	capacity = elements;
	entries[0] = workspace_take((uint64_t)capacity * sizeof(struct entry));
	entries[1] = workspace_take((uint64_t)capacity * sizeof(struct entry));
	incoming = workspace_take(capacity * sizeof(int64_t));
	outgoing = workspace_take(capacity * sizeof(int64_t));
	list = workspace_take(capacity * sizeof(int64_t));
	raw_keys = workspace_view(dtype, capacity, 1, 1);
	wide_keys = workspace_view(muntin_dtype_is_float(dtype) ? MUNTIN_F64 : MUNTIN_S64, capacity,
				   1, 1);
	return capacity;
}

static void sort_plan(void)
{
	require(at_most_one(nest.dims_of[MUNTIN_ROLE_K]));
	require(operand_type(RESULT) == MUNTIN_S64 && operand_type(ROOM) == MUNTIN_S64);
	require(!operand_is_position(ROOM));
	axis_of(&line, nest.dims_of[MUNTIN_ROLE_K]);
	axis_of(&outer, nest.dims_of[MUNTIN_ROLE_PARALLEL]);
	length = (uint32_t)axis_elements(&line);
	nest.on_processor = true;
	workspace_fit(lay_out, line.span);
}

static int64_t line_stride(unsigned int operand)
{
	return line.nr_dims ? operand_stride(operand, line.dims[0]) : 0;
}

/* Writes the outgoing positions to a stretch of the operand's line, or reads the incoming ones. */
static void move_positions(unsigned int operand, uint64_t first, uint32_t count, bool write)
{
	int64_t stride = line_stride(operand), dense = sizeof(int64_t);
	uint64_t home = operand_address(operand) + first * stride;
	unsigned int channel = nest.operands[operand].channel;
	struct dma_shape shape = { 0 };

	dma_shape_init(&shape, dense);
	dma_shape_repeat(&shape, count, write ? stride : dense, write ? dense : stride);
	if (write)
		dma_move(channel, operand_write_mode(operand), home, outgoing, &shape);
	else
		dma_move(channel, operand_read_mode(operand), incoming, home, &shape);
}

/* Of an F64 or an S64. Both zeros are equal, and so are all NaNs. */
static uint64_t ordered_key(uint64_t bits)
{
	double value = double_from_bits(bits);

	if (wide_keys.dtype == MUNTIN_S64)
		return bits ^ SIGN;
	if (value != value)
		return UINT64_MAX;
	return value < 0 ? ~bits : bits | SIGN;
}

/* Makes entries of the incoming positions. */
static void fetch_keys(volatile struct entry *to, uint32_t count)
{
	const volatile int64_t *positions = scratchpad(incoming);
	const volatile uint64_t *keys = scratchpad(wide_keys.address);
	volatile int64_t *offsets = scratchpad(list);
	uint64_t flip = nest.cmd.flags & MUNTIN_NEST_DESCENDING ? UINT64_MAX : 0;
	int32_t size = raw_keys.stride[0];
	struct dma_rows rows = { list, count, size, size };
	int64_t stride = line_stride(KEYS);

	for (uint32_t i = 0; i < count; i++)
		offsets[i] = positions[i] * stride;
	operand_read_rows(KEYS, operand_address(KEYS), &raw_keys, &rows);
	vector_shape(count, 1, 1);
	vector_copy(&wide_keys, &raw_keys);
	for (uint32_t i = 0; i < count; i++)
		to[i] = (struct entry){ ordered_key(keys[i]) ^ flip, positions[i] };
}

static void merge_entries(volatile struct entry *to, const volatile struct entry *left,
			  const volatile struct entry *middle, const volatile struct entry *end)
{
	const volatile struct entry *right = middle;

	while (left < middle && right < end)
		*to++ = right->key < left->key ? *right++ : *left++;
	while (left < middle)
		*to++ = *left++;
	while (right < end)
		*to++ = *right++;
}

/* Sorts a stretch of the line that fits the buffers. */
static void sort_stretch(unsigned int operand, uint64_t first, uint32_t count)
{
	volatile int64_t *positions = scratchpad(incoming);
	const volatile struct entry *sorted;
	unsigned int turn = 0;

	for (uint32_t i = 0; i < count; i++)
		positions[i] = (int64_t)(first + i);
	fetch_keys(scratchpad(entries[0]), count);

	for (uint32_t width = 1; width < count; width *= 2, turn = !turn) {
		volatile struct entry *from = scratchpad(entries[turn]);
		volatile struct entry *to = scratchpad(entries[!turn]);

		for (uint32_t i = 0; i < count; i += 2 * width)
			merge_entries(to + i, from + i, from + min(i + width, count),
				      from + min(i + 2 * width, count));
	}

	sorted = scratchpad(entries[turn]);
	positions = scratchpad(outgoing);
	for (uint32_t i = 0; i < count; i++)
		positions[i] = sorted[i].position;
	move_positions(operand, first, count, true);
}

/* Returns whether there is an entry at the head. */
static bool refill(struct reader *reader)
{
	uint32_t count;

	if (reader->head < reader->tail)
		return true;
	count = min(reader->end - reader->next, capacity);
	if (!count)
		return false;
	move_positions(reader->operand, reader->next, count, false);
	fetch_keys(reader->buffer, count);
	reader->next += count;
	reader->head = reader->buffer;
	reader->tail = reader->buffer + count;
	return true;
}

/* Merges two neighbouring stretches of one operand into the other. */
static void merge_stretches(unsigned int to, unsigned int from, uint64_t first, uint64_t width)
{
	uint64_t middle = min(first + width, length), end = min(middle + width, length);
	struct reader left = { from, first, middle, .buffer = scratchpad(entries[0]) };
	struct reader right = { from, middle, end, .buffer = scratchpad(entries[1]) };
	volatile int64_t *positions = scratchpad(outgoing);

	for (; first < end; first += capacity) {
		uint32_t count = min(end - first, capacity);

		for (uint32_t i = 0; i < count; i++) {
			bool has_left = refill(&left), has_right = refill(&right);

			if (has_right && (!has_left || right.head->key < left.head->key))
				positions[i] = right.head++->position;
			else if (has_left)
				positions[i] = left.head++->position;
		}
		move_positions(to, first, count, true);
	}
}

static unsigned int other(unsigned int operand)
{
	return operand == RESULT ? ROOM : RESULT;
}

static void sort_line(void)
{
	unsigned int holder = RESULT;

	/* The last merge must end in the result. */
	for (uint64_t width = capacity; width < length; width *= 2)
		holder = other(holder);
	for (uint64_t first = 0; first < length; first += capacity)
		sort_stretch(holder, first, min(length - first, capacity));
	for (uint64_t width = capacity; width < length; width *= 2, holder = other(holder)) {
		for (uint64_t first = 0; first < length; first += 2 * width)
			merge_stretches(other(holder), holder, first, width);
	}
}

static void sort_run(void)
{
	do
		sort_line();
	while (axis_next(&outer));
}

const struct kernel kernel_sort = {
	.size = sizeof(struct muntin_cmd_nest),
	.min_operands = 3,
	.max_operands = 3,
	.flags = MUNTIN_NEST_DESCENDING,
	.roles = { [OPERANDS_FROM(0)] = ROLE(PARALLEL) | ROLE(K) },
	.plan = sort_plan,
	.run = sort_run,
};
