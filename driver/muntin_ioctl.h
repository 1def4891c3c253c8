/* SPDX-License-Identifier: GPL-2.0-only */
/* Structures and arrays in user memory, whose sizes may differ from the kernel's. */
#ifndef MUNTIN_IOCTL_H
#define MUNTIN_IOCTL_H

#include "muntin_drm.h"

int muntin_ioctl_get_struct(void *to, size_t size, u64 pointer, u32 user_size);
int muntin_ioctl_put_struct(u64 pointer, u32 user_size, const void *from, size_t size);
bool muntin_ioctl_array_ok(const struct drm_muntin_array *array, u32 min_stride, u32 max_count);
int muntin_ioctl_get_element(void *to, size_t size, const struct drm_muntin_array *array, u32 i);

#endif
