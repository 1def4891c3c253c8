/* SPDX-License-Identifier: GPL-2.0-only */
/* Buffers. */
#ifndef MUNTIN_GEM_H
#define MUNTIN_GEM_H

#include <drm/drm_gem_shmem_helper.h>

#include "muntin_drm.h"

struct muntin_bo {
	struct drm_gem_shmem_object base;
	u32 flags; /* DRM_MUNTIN_BO_*; constant */
	bool pinned; /* for the rest of its life; never for an import */

	struct mutex dma_lock; /* guards the rest, which is the buffer's one DMA mapping */
	unsigned int nr_dma_users; /* address spaces; with none, it is not mapped */
	struct sg_table *sgt;
	struct dma_buf_attachment *attachment; /* for an import alone */
};

static inline struct muntin_bo *to_muntin_bo(struct drm_gem_object *obj)
{
	return container_of(obj, struct muntin_bo, base.base);
}

u64 muntin_gem_max_size(void);
struct sg_table *muntin_gem_get_dma(struct drm_gem_object *obj);
void muntin_gem_put_dma(struct drm_gem_object *obj);

struct drm_gem_object *muntin_gem_create_object(struct drm_device *drm, size_t size);
struct drm_gem_object *muntin_gem_prime_import(struct drm_device *drm, struct dma_buf *dma_buf);
int muntin_gem_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int muntin_gem_info_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif
