/* SPDX-License-Identifier: MIT */
/* From the text of a symbolic size, a range constraint or a guard to an expression. */
#ifndef SHAPES_PARSE_H
#define SHAPES_PARSE_H

#include "token.h"

/* What the names in a text mean. */
struct scope {
	const char *what; /* "guard", for messages */

	/* Reads what follows an L, such as ['x'].size()[0]. With NULL, other names are symbols. */
	struct expr *(*read_local)(void *opaque, struct scanner *scanner);
	void *opaque;
};

struct expr *parse_expression(struct expr_pool *pool, const struct scope *scope, const char *text);

#endif
