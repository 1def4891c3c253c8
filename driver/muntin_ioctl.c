// SPDX-License-Identifier: GPL-2.0-only
/* The rules by which the ioctls' structures grow, as muntin_drm.h states them. */
#include <linux/kernel.h>
#include <linux/uaccess.h>

#include "muntin_ioctl.h"

int muntin_ioctl_get_struct(void *to, size_t size, u64 pointer, u32 user_size)
{
	if (user_size > DRM_MUNTIN_MAX_STRUCT_SIZE)
		return -E2BIG;

	return copy_struct_from_user(to, size, u64_to_user_ptr(pointer), user_size);
}

int muntin_ioctl_put_struct(u64 pointer, u32 user_size, const void *from, size_t size)
{
	u8 __user *to = u64_to_user_ptr(pointer);
	size_t common = min_t(size_t, size, user_size);

	if (user_size > DRM_MUNTIN_MAX_STRUCT_SIZE)
		return -E2BIG;

	if (copy_to_user(to, from, common) || clear_user(to + common, user_size - common))
		return -EFAULT;
	return 0;
}

/* @min_stride is the size that the element had when it was introduced. */
bool muntin_ioctl_array_ok(const struct drm_muntin_array *array, u32 min_stride, u32 max_count)
{
	return !array->count || (array->count <= max_count && array->stride >= min_stride);
}

int muntin_ioctl_get_element(void *to, size_t size, const struct drm_muntin_array *array, u32 i)
{
	return muntin_ioctl_get_struct(to, size, array->pointer + (u64)i * array->stride,
				       array->stride);
}
