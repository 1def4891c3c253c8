/* SPDX-License-Identifier: MIT */
/* The tokens of a Python expression, one at a time. */
#ifndef SHAPES_TOKEN_H
#define SHAPES_TOKEN_H

#include "expr.h"

struct token {
	enum {
		TOKEN_END,
		TOKEN_NAME,
		TOKEN_NUMBER,
		TOKEN_STRING,
		TOKEN_SIGN,
	} kind;
	const char *start; /* a string's quotes are left out */
	int length;
};

struct scanner {
	struct expr_pool *pool;
	const char *what; /* "guard", for messages */
	const char *text, *rest;
	struct token token; /* the next one to take */
};

void scanner_start(struct scanner *scanner, struct expr_pool *pool, const char *what,
		   const char *text);
struct token scanner_take(struct scanner *scanner);

/* These take the next token if it is that name or sign. */
bool scanner_accept(struct scanner *scanner, const char *word);
void scanner_expect(struct scanner *scanner, const char *word);

/* Fails with the text and the reason why it cannot be read. */
_Noreturn void scanner_refuse(const struct scanner *scanner, const char *reason);
_Noreturn void scanner_refuse_token(const struct scanner *scanner, struct token token);

/* The integer or real that a token spells. */
struct expr *scanner_number(const struct scanner *scanner, struct token token);

/* Whether a token of any kind has exactly that text. */
bool token_spells(struct token token, const char *text);

#endif
