// SPDX-License-Identifier: MIT
/* Frames on the virtio serial port that leads to `muntin vm`. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "init.h"

#define RETRY_MICROSECONDS 10000
#define OPEN_RETRIES 3000

/* The port appears some time after its driver has loaded. */
int port_open(void)
{
	for (int retry = 0; retry < OPEN_RETRIES; retry++) {
		glob_t found = { 0 };
		int port = -1;

		if (!glob("/dev/vport*p1", 0, NULL, &found))
			port = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
		globfree(&found);
		if (port >= 0)
			return port;
		usleep(RETRY_MICROSECONDS);
	}
	errno = ENODEV;
	die("cannot open the port; the kernel needs VIRTIO_PCI and VIRTIO_CONSOLE");
}

void port_send(int port, enum guest_frame_kind kind, const void *data, size_t size)
{
	static struct guest_frame frame;
	size_t total = sizeof(frame.header) + size;

	frame.header = (struct guest_frame_header){ kind, size };
	memcpy(frame.data, data, size);
	for (size_t done = 0; done < total;) {
		ssize_t count =
			TEMP_FAILURE_RETRY(write(port, (char *)&frame + done, total - done));

		if (count < 0)
			die("cannot write to the port");
		done += count;
	}
}

static void read_all(int port, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = TEMP_FAILURE_RETRY(read(port, data + done, size - done));

		if (count < 0)
			die("cannot read from the port");
		/* Not the end: after a resume, the port reads as closed until QEMU greets it. */
		if (!count)
			usleep(RETRY_MICROSECONDS);
		done += count;
	}
}

void port_receive(int port, struct guest_frame *frame)
{
	read_all(port, &frame->header, sizeof(frame->header));
	if (frame->header.size > sizeof(frame->data)) {
		errno = EPROTO;
		die("cannot read from the port");
	}
	read_all(port, frame->data, frame->header.size);
}
