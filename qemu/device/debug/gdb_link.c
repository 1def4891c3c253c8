// SPDX-License-Identifier: MIT
/* Packets are $text#checksum. TCP is reliable, so each is acknowledged and none is sent again. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "gdb_link.h"

#define CTRL_C 3

/* A peer that stops within a packet, or stops reading, is dropped after this. */
static const struct timeval patience = { .tv_sec = 5 };

int m1_gdb_link_open(struct m1_gdb_link *link, unsigned int port)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(port),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };

	link->connection = -1;
	link->bell = eventfd(0, EFD_CLOEXEC);
	link->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (link->bell < 0 || link->listener < 0 ||
	    setsockopt(link->listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(link->listener, (struct sockaddr *)&address, sizeof(address)) ||
	    listen(link->listener, 1))
		return -errno;
	return 0;
}

void m1_gdb_link_hang_up(struct m1_gdb_link *link)
{
	if (link->connection >= 0)
		close(link->connection);
	link->connection = -1;
}

void m1_gdb_link_close(struct m1_gdb_link *link)
{
	m1_gdb_link_hang_up(link);
	if (link->listener >= 0)
		close(link->listener);
	if (link->bell >= 0)
		close(link->bell);
}

static bool accept_peer(struct m1_gdb_link *link)
{
	link->connection = accept4(link->listener, NULL, NULL, SOCK_CLOEXEC);
	if (link->connection < 0)
		return false;
	setsockopt(link->connection, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	setsockopt(link->connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(link->connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	return true;
}

static bool receive(struct m1_gdb_link *link, char *bytes, ssize_t count)
{
	return recv(link->connection, bytes, count, MSG_WAITALL) == count;
}

static bool receive_packet(struct m1_gdb_link *link)
{
	char checksum[2];

	for (char *at = link->packet; at < link->packet + sizeof(link->packet); at++) {
		if (!receive(link, at, 1))
			break;
		if (*at == '#') {
			*at = '\0';
			return receive(link, checksum, sizeof(checksum)) &&
			       send(link->connection, "+", 1, MSG_NOSIGNAL) == 1;
		}
	}
	return false;
}

enum m1_gdb_input m1_gdb_link_wait(struct m1_gdb_link *link)
{
	for (;;) {
		bool connected = link->connection >= 0;
		struct pollfd sources[] = {
			{ .fd = link->bell, .events = POLLIN },
			{ .fd = connected ? link->connection : link->listener, .events = POLLIN },
		};
		eventfd_t rings;
		char first;

		if (poll(sources, ARRAY_SIZE(sources), -1) < 0)
			continue;
		if (sources[0].revents && !eventfd_read(link->bell, &rings))
			return M1_GDB_BELL;
		if (!connected) {
			if (accept_peer(link))
				return M1_GDB_CONNECTED;
			continue;
		}
		if (!receive(link, &first, 1))
			return M1_GDB_CLOSED;
		if (first == CTRL_C)
			return M1_GDB_INTERRUPT;
		if (first == '$')
			return receive_packet(link) ? M1_GDB_PACKET : M1_GDB_CLOSED;
	}
}

void m1_gdb_link_send(struct m1_gdb_link *link, const char *text)
{
	char framed[M1_GDB_PACKET_SIZE + sizeof("$#00")];
	uint8_t checksum = 0;
	int length;

	for (const char *at = text; *at; at++)
		checksum += *at;
	length = snprintf(framed, sizeof(framed), "$%.*s#%02x", M1_GDB_PACKET_SIZE, text, checksum);
	if (send(link->connection, framed, length, MSG_NOSIGNAL) != length)
		shutdown(link->connection, SHUT_RDWR);
}

void m1_gdb_link_ring(struct m1_gdb_link *link)
{
	eventfd_write(link->bell, 1);
}
