/* SPDX-License-Identifier: MIT */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cli.h"
#include "syncer.h"

#define PAUSE_MS 10

struct syncer {
	pthread_t thread;
	int fd;
	int stop; /* an eventfd */
	int error;
};

static void *sync_until_stopped(void *argument)
{
	struct syncer *syncer = argument;
	struct pollfd stop = { .fd = syncer->stop, .events = POLLIN };

	while (!syncer->error && !poll(&stop, 1, PAUSE_MS))
		syncer->error = fdatasync(syncer->fd) ? errno : 0;
	return NULL;
}

struct syncer *syncer_start(int fd)
{
	struct syncer *syncer = cli_need(malloc(sizeof(*syncer)));

	*syncer = (struct syncer){ .fd = fd, .stop = eventfd(0, EFD_CLOEXEC) };
	if (syncer->stop >= 0) {
		if (!pthread_create(&syncer->thread, NULL, sync_until_stopped, syncer))
			return syncer;
		close(syncer->stop);
	}
	free(syncer);
	return NULL;
}

int syncer_stop(struct syncer *syncer)
{
	int error;

	if (!syncer)
		return 0;
	eventfd_write(syncer->stop, 1);
	pthread_join(syncer->thread, NULL);
	error = syncer->error;
	close(syncer->stop);
	free(syncer);
	errno = error;
	return error ? -1 : 0;
}
