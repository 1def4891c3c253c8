/* SPDX-License-Identifier: MIT */
/* Estimates in cycles, from the engines' costs. They choose among plans and are never reported. */
#ifndef PLAN_COST_H
#define PLAN_COST_H

#include "plan.h"

/* What the firmware takes to check a descriptor and issue its operations. */
#define COST_KERNEL 600
#define COST_TRANSFER 220

/* And what it takes more for a kernel of a shape that it has not met lately. */
#define COST_NEW_SHAPE 800

/* What a streaming kernel takes to choose its tiles and reach its first operation. */
#define COST_STREAM 5000

/* The latencies of a norm's dependent operations, for each tile that it makes. */
#define COST_NORM_TILE 300

/* What the engines lose between two stages, transfers apart: latencies, and cores out of step. */
#define COST_BARRIER 6000

#define COST_IMPOSSIBLE 1e30

double cost_matrix(enum muntin_dtype dtype, int64_t m, int64_t n, int64_t k);

/* The vector engine's work for a tile of a node's result, or of attention's scores. */
double cost_vector(const struct ir_node *node, int64_t rows, int64_t columns);

/* What a node takes one core's engines. */
double cost_engines(const struct ir_node *node);

/* The lines that DMA touches for `count` elements in runs of `run`, and their time on the bus. */
double cost_lines(enum muntin_dtype dtype, int64_t count, int64_t run);
double cost_bus(const struct machine *machine, double lines);

/* Two kinds of work that run side by side, though never perfectly. */
double cost_overlap(double a, double b);

#endif
