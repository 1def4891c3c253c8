/* SPDX-License-Identifier: GPL-2.0-only */
/* One context's page tables. The caller does the locking. */
#ifndef MUNTIN_MMU_H
#define MUNTIN_MMU_H

#include <linux/xarray.h>

struct muntin_mmu {
	struct device *dev;
	struct xarray tables; /* of struct muntin_table; all last until muntin_mmu_fini() */
	dma_addr_t context;
};

int muntin_mmu_init(struct muntin_mmu *mmu, struct device *dev);
void muntin_mmu_fini(struct muntin_mmu *mmu);
int muntin_mmu_map(struct muntin_mmu *mmu, u64 address, dma_addr_t dma, u64 size, bool writable);
void muntin_mmu_unmap(struct muntin_mmu *mmu, u64 address, u64 size);

#endif
