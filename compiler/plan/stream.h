/* SPDX-License-Identifier: MIT */
/* STAGE_STREAM, which any node can be. */
#ifndef PLAN_STREAM_H
#define PLAN_STREAM_H

#include "steps.h"

double stream_cost(const struct machine *machine, const struct ir_node *node);
void stream_steps(struct steps *steps, const struct ir_node *node);

#endif
