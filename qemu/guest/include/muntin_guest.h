/* SPDX-License-Identifier: MIT */
/*
 * Between `muntin vm` and the guest's init. The job is a few files in the
 * initramfs, so no shell or kernel command line ever parses the user's text.
 * The command's streams and its status are frames on one virtio serial port.
 */
#ifndef MUNTIN_GUEST_H
#define MUNTIN_GUEST_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>

/* Lists of strings, each ended by a zero. */
#define GUEST_ARGUMENTS "/job/arguments"
#define GUEST_ENVIRONMENT "/job/environment"
#define GUEST_MODULES "/job/modules" /* files to load, in order */
#define GUEST_SHARES "/job/shares" /* where each 9p share goes, parents first; may be empty */
#define GUEST_DIRECTORY "/job/directory"
#define GUEST_PROGRAM "/job/program" /* what execvp() looks for */

#define GUEST_SHARE_TAG "share%u"

#define GUEST_SETTINGS "/job/settings"

struct guest_settings {
	uint32_t umask;
	bool root_writable;
	bool one_output; /* standard error is standard output, so their order is kept */
	bool terminal[3]; /* by descriptor; input is always a pipe */
	struct winsize window;
};

/* /run is the guest's own, and has the same name for the kernel and for the command. */
#define GUEST_DRIVER "/run/muntin/muntin.ko"
#define GUEST_FIRMWARE_PATH "/run/muntin/firmware"
#define GUEST_BIN "/run/muntin/bin"
#define GUEST_TMP "/run/tmp"

enum guest_frame_kind {
	GUEST_STDIN = 0, /* to the guest; an empty one is the end */
	GUEST_STDOUT = 1,
	GUEST_STDERR = 2,
	GUEST_STARTED = 3, /* a uint32_t: how many devices have a driver */
	GUEST_FINISHED = 4, /* a struct guest_result */
};

struct guest_result {
	uint32_t status; /* as a shell gives it */
	uint32_t kernel_fault; /* whether a warning, an oops or bad memory has tainted the kernel */
};

struct guest_frame_header {
	uint32_t kind;
	uint32_t size; /* of the data, which alone is sent after the header */
};

struct guest_frame {
	struct guest_frame_header header;
	char data[32768 - sizeof(struct guest_frame_header)]; /* the port's largest write */
};

#endif
