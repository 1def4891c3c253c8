/* SPDX-License-Identifier: GPL-2.0-only */
/* The files in debugfs. */
#ifndef MUNTIN_DEBUGFS_H
#define MUNTIN_DEBUGFS_H

struct muntin_device;

void muntin_debugfs_init(struct muntin_device *mdev);

#endif
