/* SPDX-License-Identifier: MIT */
/* Explains a Muntin device that is on the PCI bus and has no node. */
#ifndef DIAGNOSE_H
#define DIAGNOSE_H

#include <stdbool.h>

struct diagnosis {
	bool is_firmware; /* the driver found the device, and could not boot it */
	char text[768]; /* the cause and the fix */
};

/* Returns false if there is no such device. */
bool diagnose_unbound_device(struct diagnosis *diagnosis);

#endif
