/* SPDX-License-Identifier: MIT */
/* One vfio-user request, and carrying it out. */
#ifndef SERVER_REQUEST_H
#define SERVER_REQUEST_H

#include "function.h"
#include "protocol.h"

#define REQUEST_MAX_BODY (sizeof(struct user_region_access) + USER_MAX_TRANSFER)

struct request {
	struct user_header header;
	void *body; /* room for REQUEST_MAX_BODY bytes */
	size_t body_size;
	int fds[USER_MAX_FDS]; /* one that is taken over becomes -1 */
	unsigned int nr_fds;
};

/* Overwrites the body with the reply's, and returns its size or a negative errno. */
int request_execute(struct function *function, struct request *request);

#endif
