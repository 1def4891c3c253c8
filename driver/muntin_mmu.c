// SPDX-License-Identifier: GPL-2.0-only
/*
 * Page tables in the device's format. The driver finds a table by its level and
 * the addresses that it covers, and never reads back what the device can see.
 */
#include <linux/dma-mapping.h>
#include <linux/slab.h>

#include "muntin_compat.h"
#include "muntin_mmu.h"
#include "muntin_regs.h"

#define MUNTIN_LEAF_LEVEL (MUNTIN_PT_LEVELS - 1)
#define MUNTIN_LEAF_SPAN (MUNTIN_PAGE_SIZE << MUNTIN_PT_BITS)

struct muntin_table {
	u64 *entries;
	dma_addr_t dma;
};

static unsigned long muntin_mmu_key(u64 address, u32 level)
{
	u32 span_bits = MUNTIN_VA_BITS - level * MUNTIN_PT_BITS;

	return (address >> span_bits) * MUNTIN_PT_LEVELS + level;
}

static void muntin_mmu_free_table(struct muntin_mmu *mmu, struct muntin_table *table)
{
	dma_free_coherent(mmu->dev, MUNTIN_PAGE_SIZE, table->entries, table->dma);
	kfree(table);
}

static struct muntin_table *muntin_mmu_add_table(struct muntin_mmu *mmu, unsigned long key)
{
	struct muntin_table *table = kzalloc_obj(*table, GFP_KERNEL_ACCOUNT);

	if (!table)
		return NULL;

	table->entries = dma_alloc_coherent(mmu->dev, MUNTIN_PAGE_SIZE, &table->dma, GFP_KERNEL);
	if (!table->entries) {
		kfree(table);
		return NULL;
	}
	if (xa_insert(&mmu->tables, key, table, GFP_KERNEL_ACCOUNT)) {
		muntin_mmu_free_table(mmu, table);
		return NULL;
	}
	return table;
}

/* Makes whichever tables are missing on the way down. */
static struct muntin_table *muntin_mmu_get_leaf(struct muntin_mmu *mmu, u64 address)
{
	struct muntin_table *parent = xa_load(&mmu->tables, muntin_mmu_key(address, 0));
	struct muntin_table *table =
		xa_load(&mmu->tables, muntin_mmu_key(address, MUNTIN_LEAF_LEVEL));
	u32 level;

	if (table)
		return table;

	for (level = 1; level <= MUNTIN_LEAF_LEVEL; level++, parent = table) {
		table = xa_load(&mmu->tables, muntin_mmu_key(address, level));
		if (table)
			continue;

		table = muntin_mmu_add_table(mmu, muntin_mmu_key(address, level));
		if (!table)
			return NULL;

		/* A running job must find the table zeroed. */
		dma_wmb();
		WRITE_ONCE(parent->entries[muntin_pt_index(address, level - 1)],
			   table->dma | MUNTIN_PTE_VALID);
	}
	return table;
}

int muntin_mmu_init(struct muntin_mmu *mmu, struct device *dev)
{
	struct muntin_table *root;

	mmu->dev = dev;
	xa_init(&mmu->tables);
	root = muntin_mmu_add_table(mmu, muntin_mmu_key(0, 0));
	if (!root)
		return -ENOMEM;

	mmu->context = root->dma;
	return 0;
}

/* The device must be done with the context. May be called again. */
void muntin_mmu_fini(struct muntin_mmu *mmu)
{
	struct muntin_table *table;
	unsigned long key;

	xa_for_each(&mmu->tables, key, table)
		muntin_mmu_free_table(mmu, table);
	xa_destroy(&mmu->tables);
}

/* All in whole device pages. A failure may leave the start of the range mapped. */
int muntin_mmu_map(struct muntin_mmu *mmu, u64 address, dma_addr_t dma, u64 size, bool writable)
{
	u64 entry = dma | MUNTIN_PTE_VALID | MUNTIN_PTE_READ | (writable ? MUNTIN_PTE_WRITE : 0);
	struct muntin_table *leaf = NULL;
	u64 offset;

	for (offset = 0; offset < size; offset += MUNTIN_PAGE_SIZE) {
		u32 index = muntin_pt_index(address + offset, MUNTIN_LEAF_LEVEL);

		if (!leaf || !index)
			leaf = muntin_mmu_get_leaf(mmu, address + offset);
		if (!leaf)
			return -ENOMEM;
		WRITE_ONCE(leaf->entries[index], entry + offset);
	}
	return 0;
}

/* The device may go on using cached translations until it is told to drop them. */
void muntin_mmu_unmap(struct muntin_mmu *mmu, u64 address, u64 size)
{
	u64 end = address + size;

	while (address < end) {
		u64 next = min(end, ALIGN(address + 1, MUNTIN_LEAF_SPAN));
		struct muntin_table *leaf;

		leaf = xa_load(&mmu->tables, muntin_mmu_key(address, MUNTIN_LEAF_LEVEL));
		for (; leaf && address < next; address += MUNTIN_PAGE_SIZE)
			WRITE_ONCE(leaf->entries[muntin_pt_index(address, MUNTIN_LEAF_LEVEL)], 0);
		address = next;
	}
}
