/* SPDX-License-Identifier: MIT */
/*
 * A list has more transfers than kernels, so these are read straight out of it, a word at
 * a time into the processor's registers. The engine itself checks where the bytes go.
 */
#include "compute/transfer.h"

enum {
	DST,
	SRC,
	NR_OPERANDS
};

union operand {
	uint64_t words[WORDS(struct muntin_operand)];
	struct muntin_operand is;
};

/* One end of the transfer. */
struct end {
	uint64_t address;
	uint64_t cores; /* the other cores whose scratchpads it is in */
	bool in_host;
};

static inline struct end read_end(union operand operand)
{
	const union operand reserved = {
		.is = { .channel = ~(MUNTIN_NR_CHANNELS - 1) & 0xff, .pad0 = 0xff, .pad1 = 0xffff }
	};
	struct end end = { operand.is.offset, operand.is.cores,
			   operand.is.space != MUNTIN_SPACE_SCRATCHPAD };

	require(!(operand.words[1] & reserved.words[1]));
	if (end.in_host) {
		require(operand.is.space < MUNTIN_NR_SEGMENTS && !end.cores);
		end.address += CORE->segments[operand.is.space];
		return end;
	}
	require(end.address >= MUNTIN_CMD_RESERVED_BYTES && !(end.cores >> CORE->nr_cores));
	if (end.cores == BIT(CORE->core))
		end.cores = 0;
	return end;
}

static inline uint64_t start_word(struct end to, struct end from)
{
	if (from.in_host) {
		require(!to.in_host);
		return MUNTIN_DMA_READ | to.cores << MUNTIN_DMA_CORES_SHIFT;
	}
	if (to.in_host) {
		require(!from.cores);
		return MUNTIN_DMA_WRITE;
	}
	require(!(to.cores && from.cores) && at_most_one(to.cores | from.cores));
	return (from.cores ? MUNTIN_DMA_GET : MUNTIN_DMA_PUT) | (to.cores | from.cores)
									<< MUNTIN_DMA_CORES_SHIFT;
}

/* Returns the number of dimensions. */
static inline size_t read_structure(struct descriptor descriptor)
{
	const size_t counts = offsetof(struct muntin_cmd_nest, nr_operands) / sizeof(uint64_t);
	size_t size = HEAD_FIELD(descriptor, size);
	union {
		uint64_t words[WORDS(struct muntin_cmd_nest)];
		struct muntin_cmd_nest is;
	} cmd = { 0 }, copy;
	const __typeof__(cmd) expected = { .is.nr_operands = NR_OPERANDS },
			      ignored = { .is.nr_dims = 0xff };

	if (__builtin_expect(size == sizeof(cmd), true)) {
		cmd.words[counts] = descriptor.words[counts];
	} else {
		descriptor_copy(&copy, sizeof(copy), descriptor);
		cmd.words[counts] = copy.words[counts];
	}
	require((cmd.words[counts] & ~ignored.words[counts]) == expected.words[counts]);
	require(cmd.is.nr_dims <= MUNTIN_MAX_DIMS);
	require(HEAD_FIELD(descriptor, length) ==
		size + NR_OPERANDS * sizeof(struct muntin_operand) +
			cmd.is.nr_dims * sizeof(struct muntin_dim));
	return cmd.is.nr_dims;
}

void transfer_read(struct transfer *transfer, struct descriptor descriptor)
{
	size_t nr_dims = read_structure(descriptor);
	const volatile uint64_t *words =
		descriptor.words + HEAD_FIELD(descriptor, size) / sizeof(*words);
	union operand dst = { { words[0], words[1] } }, src = { { words[2], words[3] } };
	const volatile struct muntin_dim *dims = (const volatile void *)&words[4],
					 *dim = dims + nr_dims;
	struct end to = read_end(dst), from = read_end(src);
	int64_t unit;

	require(dst.is.dtype == src.is.dtype && dst.is.dtype < MUNTIN_NR_DTYPES);
	unit = muntin_dtype_size(dst.is.dtype);
	transfer->channel = dst.is.channel;
	transfer->start = start_word(to, from);
	transfer->dst = to.address;
	transfer->src = from.address;

	dma_shape_init(&transfer->shape, unit);
	while (dim-- > dims) {
		int32_t size = (int32_t)dim->size;

		require(size > 0 && dim->role == MUNTIN_ROLE_PARALLEL && !dim->pad);
		dma_shape_repeat(&transfer->shape, size, dim->stride[DST] * unit,
				 dim->stride[SRC] * unit);
	}
}
