// SPDX-License-Identifier: MIT
/* Frames on the virtio serial port that leads to `muntin vm`. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "init.h"

#define RETRY_MICROSECONDS 10000
#define OPEN_RETRIES 3000
#define GREETING_RETRIES 200

#define DRIVER "/sys/bus/virtio/drivers/virtio_console"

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

static void tell_driver(const char *path, const char *device)
{
	int fd = open(path, O_WRONLY);

	if (fd < 0 || write(fd, device, strlen(device)) < 0)
		die("cannot write to %s", path);
	close(fd);
}

/* The port keeps its descriptor. */
static void rebind(int port)
{
	glob_t found;
	int reopened;

	if (glob(DRIVER "/virtio*", 0, NULL, &found))
		die("cannot find the port's device");
	close(port);
	tell_driver(DRIVER "/unbind", basename(found.gl_pathv[0]));
	tell_driver(DRIVER "/bind", basename(found.gl_pathv[0]));
	globfree(&found);

	reopened = port_open();
	if (reopened != port) {
		dup3(reopened, port, O_CLOEXEC);
		close(reopened);
	}
}

/* After a resume the port is hung up until QEMU greets it. On Linux 7.3 that takes a new probe. */
void port_await_host(int port)
{
	for (int retry = 1; poll(&(struct pollfd){ .fd = port }, 1, 0); retry++) {
		usleep(RETRY_MICROSECONDS);
		if (retry % GREETING_RETRIES == 0)
			rebind(port);
	}
}

void port_send(int port, enum guest_frame_kind kind, const void *data, size_t size)
{
	static struct guest_frame frame;
	size_t total = sizeof(frame.header) + size;

	frame.header = (struct guest_frame_header){ kind, size };
	memcpy(frame.data, data, size);
	port_await_host(port);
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
		if (!count)
			port_await_host(port);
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
