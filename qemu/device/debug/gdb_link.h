/* SPDX-License-Identifier: MIT */
/* The framing of gdb's remote protocol, over one TCP connection at a time. */
#ifndef M1_GDB_LINK_H
#define M1_GDB_LINK_H

#include "base.h"

#define M1_GDB_PACKET_SIZE 4096

struct m1_gdb_link {
	int listener;
	int connection;
	int bell; /* an eventfd, which ends a wait */
	char packet[M1_GDB_PACKET_SIZE + 1]; /* the last received, as a string */
};

enum m1_gdb_input {
	M1_GDB_CONNECTED,
	M1_GDB_PACKET,
	M1_GDB_INTERRUPT, /* Ctrl-C */
	M1_GDB_CLOSED,
	M1_GDB_BELL,
};

/* Returns a negative errno. The link must be closed either way. */
int m1_gdb_link_open(struct m1_gdb_link *link, unsigned int port);
void m1_gdb_link_close(struct m1_gdb_link *link);
void m1_gdb_link_hang_up(struct m1_gdb_link *link);

enum m1_gdb_input m1_gdb_link_wait(struct m1_gdb_link *link);
void m1_gdb_link_send(struct m1_gdb_link *link, const char *text);
void m1_gdb_link_ring(struct m1_gdb_link *link);

#endif
