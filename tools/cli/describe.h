/* SPDX-License-Identifier: MIT */
/* Prints libaccel's JSON for people. */
#ifndef DESCRIBE_H
#define DESCRIBE_H

#include <jansson.h>

/* A run's report, with the files that `muntin run` added to it. */
void describe_run(const json_t *report, const char *directory);

/* What accel_model_inspect() returns. */
void describe_model(const json_t *model);

#endif
