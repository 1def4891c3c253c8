// SPDX-License-Identifier: MIT
/* A driver with one mistake for each of the debug kernel's checkers. It takes no device. */
#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/slab.h>

#define NR_LEAKS 16 /* a stale copy on some stack may hide the last few */

static void lock_both(struct mutex *outer, struct mutex *inner)
{
	mutex_lock(outer);
	mutex_lock(inner);
	mutex_unlock(inner);
	mutex_unlock(outer);
}

static void invert_locks(void)
{
	static DEFINE_MUTEX(first);
	static DEFINE_MUTEX(second);

	lock_both(&first, &second);
	lock_both(&second, &first);
}

static void unmap_what_is_not_mapped(void)
{
	struct pci_dev *pdev = pci_get_device(PCI_ANY_ID, PCI_ANY_ID, NULL);

	dma_unmap_page(&pdev->dev, PAGE_SIZE, PAGE_SIZE, DMA_TO_DEVICE);
	pci_dev_put(pdev);
}

static noinline void leak_memory(void)
{
	for (int i = 0; i < NR_LEAKS; i++)
		barrier_data(kzalloc(256, GFP_KERNEL));
}

static void read_freed_memory(void)
{
	char *memory = kzalloc(64, GFP_KERNEL), *stale = memory;

	OPTIMIZER_HIDE_VAR(stale);
	kfree(memory);
	READ_ONCE(*stale);
}

/* KASAN comes last, since its report turns lockdep off. */
static int __init make_mistakes(void)
{
	invert_locks();
	unmap_what_is_not_mapped();
	leak_memory();
	read_freed_memory();
	return 0;
}
module_init(make_mistakes);

MODULE_DESCRIPTION("A driver that makes mistakes");
MODULE_LICENSE("Dual MIT/GPL");
