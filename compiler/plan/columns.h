/* SPDX-License-Identifier: MIT */
/* STAGE_COLUMNS. */
#ifndef PLAN_COLUMNS_H
#define PLAN_COLUMNS_H

#include "steps.h"

/* Returns COST_IMPOSSIBLE for a node that cannot be such a stage. */
double columns_cost(const struct machine *machine, const struct ir_node *node);
void columns_steps(struct steps *steps, const struct ir_node *node);

#endif
