/* SPDX-License-Identifier: MIT */
/* The parts of the guest's init. None returns an error: it is printed, and the guest stops. */
#ifndef GUEST_INIT_H
#define GUEST_INIT_H

#include <stddef.h>

#include "muntin_guest.h"

struct job {
	struct guest_settings settings;
	char **arguments; /* each list ends with NULL */
	char **environment;
	char **modules;
	char **shares;
	const char *directory;
	const char *program;
	const char *root; /* where the command's files are mounted */
};

/* Appends errno's message. */
__attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...);

/* mounts.c */
void mount_kernel_filesystems(void);
const char *mount_shares(const struct job *job);

/* port.c */
int port_open(void);
void port_await_host(int port);
void port_send(int port, enum guest_frame_kind kind, const void *data, size_t size);
void port_receive(int port, struct guest_frame *frame);

/* command.c. Returns the status, once the output has been sent and no process is left. */
int run_command(const struct job *job, int port);

#endif
