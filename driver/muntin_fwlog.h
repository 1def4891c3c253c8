/* SPDX-License-Identifier: GPL-2.0-only */
/* The firmware's log. */
#ifndef MUNTIN_FWLOG_H
#define MUNTIN_FWLOG_H

#include "muntin_fw.h"

struct muntin_device;

/* All under muntin_device.lock. */
struct muntin_fwlog {
	struct muntin_log *shared;
	u32 tail; /* how far the driver has read */

	/* The latest text, across resets and sleeps. */
	char history[MUNTIN_LOG_SIZE];
	u64 length; /* bytes ever added */
};

int muntin_fwlog_init(struct muntin_device *mdev);
void muntin_fwlog_rewind(struct muntin_device *mdev);
bool muntin_fwlog_read(struct muntin_device *mdev);
size_t muntin_fwlog_copy(struct muntin_device *mdev, char *to, size_t size);
void muntin_fwlog_print_last_line(struct muntin_device *mdev);

#endif
