/* SPDX-License-Identifier: MIT */
/* From an operation's name to its shape rule. */
#ifndef SHAPES_RULES_H
#define SHAPES_RULES_H

#include "call.h"

/* Returns NULL if there is none. `in_place` says that the name was a rule's with a _ after it. */
const struct rule *rules_find(const char *op, bool *in_place);

#endif
