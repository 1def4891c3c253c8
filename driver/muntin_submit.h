/* SPDX-License-Identifier: GPL-2.0-only */
/* The submit ioctl. */
#ifndef MUNTIN_SUBMIT_H
#define MUNTIN_SUBMIT_H

struct drm_device;
struct drm_file;

int muntin_submit_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif
