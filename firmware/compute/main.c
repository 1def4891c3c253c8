/* SPDX-License-Identifier: MIT */
/*
 * A compute core's job: it runs the descriptors of its list in order.
 *
 * A wait is put off until the next operation is about to be issued, so the
 * following kernel is checked and planned in time that would be spent asleep.
 */
#include "compute/constants.h"
#include "compute/transfer.h"
#include "entry.h"
#include "kernels/kernels.h"

static const struct kernel *const kernels[MUNTIN_NR_CMD_KINDS] = {
	[MUNTIN_CMD_MAP] = &kernel_map,
	[MUNTIN_CMD_MATMUL] = &kernel_matmul,
	[MUNTIN_CMD_ATTENTION] = &kernel_attention,
	[MUNTIN_CMD_NORM] = &kernel_norm,
	[MUNTIN_CMD_REDUCE] = &kernel_reduce,
	[MUNTIN_CMD_SCAN] = &kernel_scan,
	[MUNTIN_CMD_SORT] = &kernel_sort,
	[MUNTIN_CMD_GATHER] = &kernel_gather,
	[MUNTIN_CMD_SCATTER] = &kernel_scatter,
};

/* A signal or a wait, each of which is its head and one more word. */
union ordering {
	uint64_t words[2];
	struct muntin_cmd_signal signal;
	struct muntin_cmd_wait wait;
};

/* Returns the second word. Today's size is by far the commonest. */
static inline uint64_t ordering_body(struct descriptor descriptor)
{
	union ordering copy;
	size_t size = HEAD_FIELD(descriptor, size);

	require(size == HEAD_FIELD(descriptor, length));
	if (__builtin_expect(size == sizeof(copy), true))
		return descriptor.words[1];
	descriptor_copy(&copy, sizeof(copy), descriptor);
	return copy.words[1];
}

/* Whether the body is zero from the padding on. */
#define PADDING_IS_ZERO(body, type) (!((body) >> 8 * (offsetof(type, pad) - sizeof(uint64_t))))

/* Returns what to write to the wait register. */
static inline uint64_t read_wait(struct descriptor descriptor)
{
	union ordering copy = { .words[1] = ordering_body(descriptor) };

	require(copy.wait.semaphore < MUNTIN_CMD_SEMAPHORES &&
		PADDING_IS_ZERO(copy.words[1], struct muntin_cmd_wait));
	return copy.wait.semaphore | (uint64_t)copy.wait.count << MUNTIN_WAIT_COUNT_SHIFT;
}

/* Zero waits for a count of zero, so it stands for no wait. */
static inline void serve(uint64_t wait)
{
	if (wait)
		CORE->wait = wait;
}

static inline void run_signal(struct descriptor descriptor, uint64_t wait)
{
	union ordering copy = { .words[1] = ordering_body(descriptor) };
	uint64_t cores = copy.signal.cores, semaphore = copy.signal.semaphore;

	require(semaphore < MUNTIN_CMD_SEMAPHORES && copy.signal.channel < MUNTIN_NR_CHANNELS);
	require(!copy.signal.pad && !(cores >> CORE->nr_cores));
	serve(wait);
	CORE->dma[copy.signal.channel].start = MUNTIN_DMA_SIGNAL | cores << MUNTIN_DMA_CORES_SHIFT |
					       semaphore << MUNTIN_DMA_SEMAPHORE_SHIFT;
}

static inline __attribute__((flatten)) void run_transfer(struct descriptor descriptor,
							 uint64_t wait)
{
	struct transfer transfer;

	transfer_read(&transfer, descriptor);
	serve(wait);
	dma_move(transfer.channel, transfer.start, transfer.dst, transfer.src, &transfer.shape);
}

static __attribute__((noinline)) void plan_and_run(struct descriptor descriptor, uint64_t wait)
{
	size_t kind = HEAD_FIELD(descriptor, kind);
	const struct kernel *kernel = kind < MUNTIN_NR_CMD_KINDS ? kernels[kind] : NULL;

	require(kernel);
	nest_read(kernel, replay_prepare(descriptor));
	constants_begin();
	kernel->plan();
	replay_begin();
	serve(wait);
	kernel->run();
	replay_end();
}

static inline void run_kernel(struct descriptor descriptor, uint64_t wait)
{
	const struct recording *recording = replay_find(descriptor);

	if (!recording) {
		plan_and_run(descriptor, wait);
		return;
	}
	serve(wait);
	replay_run(recording);
}

void compute_main(void)
{
	struct list list = list_open();
	struct descriptor descriptor;
	uint64_t wait = 0;

	while (list_next(&list, &descriptor)) {
		size_t kind = HEAD_FIELD(descriptor, kind);

		if (kind == MUNTIN_CMD_WAIT) {
			serve(wait);
			wait = read_wait(descriptor);
			continue;
		}
		if (kind == MUNTIN_CMD_SIGNAL)
			run_signal(descriptor, wait);
		else if (kind == MUNTIN_CMD_TRANSFER)
			run_transfer(descriptor, wait);
		else
			run_kernel(descriptor, wait);
		wait = 0;
	}
	serve(wait);
	CORE->done = 1;
	__builtin_trap();
}
