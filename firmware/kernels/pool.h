/* SPDX-License-Identifier: MIT */
/* The way that a reduction takes when K is a small window: pooling, and depthwise convolution. */
#ifndef FIRMWARE_POOL_H
#define FIRMWARE_POOL_H

#include "compute/nest.h"

/* For a reduction whose program has been checked. */
bool pool_suits(void);

void pool_plan(void);
void pool_run(void);

#endif
