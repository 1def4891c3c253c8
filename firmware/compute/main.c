/* SPDX-License-Identifier: MIT */
/*
 * A compute core's job: it runs the descriptors of its list in order.
 *
 * A wait is put off until the next operation is about to be issued, so the
 * following kernel is checked and planned in time that would be spent asleep.
 */
#include "compute/constants.h"
#include "entry.h"
#include "kernels/kernels.h"

static const struct kernel *const kernels[MUNTIN_NR_CMD_KINDS] = {
	[MUNTIN_CMD_TRANSFER] = &kernel_transfer, [MUNTIN_CMD_MAP] = &kernel_map,
	[MUNTIN_CMD_MATMUL] = &kernel_matmul,	  [MUNTIN_CMD_ATTENTION] = &kernel_attention,
	[MUNTIN_CMD_NORM] = &kernel_norm,	  [MUNTIN_CMD_REDUCE] = &kernel_reduce,
	[MUNTIN_CMD_SCAN] = &kernel_scan,	  [MUNTIN_CMD_SORT] = &kernel_sort,
	[MUNTIN_CMD_GATHER] = &kernel_gather,	  [MUNTIN_CMD_SCATTER] = &kernel_scatter,
};

/* A count of zero means that there is none. */
static _Alignas(8) struct muntin_cmd_wait pending;

/* `tag` labels what follows. */
static void serve_pending_wait(uint32_t tag)
{
	if (!pending.count)
		return;
	CORE->tag = pending.head.tag;
	CORE->wait = pending.semaphore | (uint64_t)pending.count << MUNTIN_WAIT_COUNT_SHIFT;
	CORE->tag = tag;
	pending.count = 0;
}

static void run_wait(struct muntin_cmd head, const volatile uint64_t *words)
{
	serve_pending_wait(head.tag);
	descriptor_copy(&pending, sizeof(pending), head, words);
	require(head.length == head.size && pending.semaphore < MUNTIN_CMD_SEMAPHORES);
	require(!(pending.pad[0] | pending.pad[1] | pending.pad[2]));
}

static void run_signal(struct muntin_cmd head, const volatile uint64_t *words)
{
	_Alignas(8) struct muntin_cmd_signal signal;

	descriptor_copy(&signal, sizeof(signal), head, words);
	require(head.length == head.size && signal.semaphore < MUNTIN_CMD_SEMAPHORES);
	require(signal.channel < MUNTIN_NR_CHANNELS && !signal.pad);
	require(!(signal.cores >> CORE->nr_cores));
	serve_pending_wait(head.tag);
	CORE->dma[signal.channel].start = MUNTIN_DMA_SIGNAL |
					  (uint64_t)signal.cores << MUNTIN_DMA_CORES_SHIFT |
					  (uint64_t)signal.semaphore << MUNTIN_DMA_SEMAPHORE_SHIFT;
}

static __attribute__((noinline)) void plan_and_run(struct muntin_cmd head,
						   const volatile uint64_t *words)
{
	const struct kernel *kernel = head.kind < MUNTIN_NR_CMD_KINDS ? kernels[head.kind] : NULL;

	require(kernel);
	nest_read(kernel, head, replay_prepare(head, words));
	constants_begin();
	kernel->plan();
	replay_begin();
	serve_pending_wait(head.tag);
	kernel->run();
	replay_end();
}

static void run_nest(struct muntin_cmd head, const volatile uint64_t *words)
{
	const struct recording *recording = replay_find(head, words);

	if (!recording) {
		plan_and_run(head, words);
		return;
	}
	serve_pending_wait(head.tag);
	replay_run(recording);
}

void compute_main(void)
{
	const volatile uint64_t *words;
	struct muntin_cmd head;

	list_open();
	while (list_next(&head, &words)) {
		if (head.kind == MUNTIN_CMD_WAIT)
			run_wait(head, words);
		else if (head.kind == MUNTIN_CMD_SIGNAL)
			run_signal(head, words);
		else
			run_nest(head, words);
	}
	serve_pending_wait(pending.head.tag);
	CORE->done = 1;
	__builtin_trap();
}
