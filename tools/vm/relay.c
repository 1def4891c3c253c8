// SPDX-License-Identifier: MIT
/*
 * Watches a running guest from one poll loop: carries the command's streams, reads
 * the console, and notices the death of QEMU or of a server. It never blocks on
 * the guest, so a guest that has stopped cannot keep it from saying so.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "muntin_guest.h"
#include "vm.h"

#define BOOT_TIMEOUT 600 /* seconds; a boot takes a few, and a debug kernel's a minute */
#define RUNNING (-1) /* in place of an exit status */

struct relay {
	const struct machine *machine;
	const struct vm_options *options;
	struct console console;
	bool console_open;
	bool started;
	time_t boot_deadline;

	struct guest_frame received;
	size_t nr_received; /* bytes of it so far */

	struct guest_frame input;
	size_t nr_unsent; /* bytes at its end */
	bool input_ended;
};

static time_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec;
}

static void read_console(struct relay *relay)
{
	char text[4096];
	ssize_t size;

	while ((size = recv(relay->machine->console, text, sizeof(text), MSG_DONTWAIT)) > 0)
		console_add(&relay->console, text, size);
	relay->console_open = size < 0 && errno == EAGAIN;
}

static int fail_with_console(struct relay *relay, const char *message)
{
	read_console(relay);
	cli_fail("%s%s", message, relay->console.size ? "; its last messages:" : "");
	console_print(&relay->console);
	return CLI_FAILED;
}

static int report_kernel_fault(struct relay *relay)
{
	cli_fail("the guest's kernel reported a fault:");
	console_print(&relay->console);
	return CLI_FAILED;
}

static int report_early_end(struct relay *relay)
{
	const char *end = process_describe_end(relay->machine->qemu);
	char message[128];

	read_console(relay);
	if (relay->console.fault)
		return report_kernel_fault(relay);
	snprintf(message, sizeof(message), "the guest stopped before the command %s (QEMU: %s)",
		 relay->started ? "ended" : "began", end);
	return fail_with_console(relay, message);
}

static int write_output(int fd, const char *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(fd, data + done, size - done);

		if (count >= 0)
			done += count;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return cli_fail("cannot write the command's output: %m");
	}
	return RUNNING;
}

/* The command runs even so: finding out why may be its very job. */
static void note_unbound_devices(struct relay *relay, uint32_t nr_bound)
{
	if (nr_bound >= relay->options->nr_devices)
		return;
	read_console(relay);
	cli_note("the driver has not taken %s; the kernel's last messages:",
		 nr_bound ? "every device" : "the device");
	console_print(&relay->console);
}

static int handle_frame(struct relay *relay, const struct guest_frame *frame)
{
	struct guest_result result;
	uint32_t nr_bound;

	switch (frame->header.kind) {
	case GUEST_STDOUT:
	case GUEST_STDERR:
		return write_output((int)frame->header.kind, frame->data, frame->header.size);
	case GUEST_STARTED:
		relay->started = true;
		cli_progress_end();
		memcpy(&nr_bound, frame->data, sizeof(nr_bound));
		note_unbound_devices(relay, nr_bound);
		return RUNNING;
	case GUEST_FINISHED:
		memcpy(&result, frame->data, sizeof(result));
		read_console(relay);
		if (result.kernel_fault || relay->console.fault)
			return report_kernel_fault(relay);
		return (int)result.status;
	default:
		return fail_with_console(relay, "the guest sent nonsense");
	}
}

static int receive(struct relay *relay)
{
	struct guest_frame *frame = &relay->received;
	size_t wanted = sizeof(frame->header);
	ssize_t size;

	if (relay->nr_received >= sizeof(frame->header))
		wanted += frame->header.size;
	if (wanted > sizeof(*frame))
		return fail_with_console(relay, "the guest sent nonsense");
	size = recv(relay->machine->channel, (char *)frame + relay->nr_received,
		    wanted - relay->nr_received, 0);
	if (size <= 0)
		return report_early_end(relay);

	relay->nr_received += size;
	if (relay->nr_received != sizeof(frame->header) + frame->header.size)
		return RUNNING;
	relay->nr_received = 0;
	return handle_frame(relay, frame);
}

/* An error ends the input too: that is how a terminal answers a background job. */
static void read_input(struct relay *relay)
{
	ssize_t size = read(STDIN_FILENO, relay->input.data, sizeof(relay->input.data));

	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	relay->input_ended = size <= 0;
	relay->input.header = (struct guest_frame_header){ GUEST_STDIN, size > 0 ? size : 0 };
	relay->nr_unsent = sizeof(relay->input.header) + relay->input.header.size;
}

static void send_input(struct relay *relay)
{
	const char *end = relay->input.data + relay->input.header.size;
	ssize_t size = send(relay->machine->channel, end - relay->nr_unsent, relay->nr_unsent,
			    MSG_DONTWAIT | MSG_NOSIGNAL);

	if (size > 0)
		relay->nr_unsent -= size;
}

static int step(struct relay *relay)
{
	const struct machine *machine = relay->machine;
	bool wants_input = relay->started && !relay->input_ended && !relay->nr_unsent;
	enum {
		CHANNEL,
		CONSOLE,
		INPUT,
		SERVERS
	};
	struct pollfd events[SERVERS + VM_MAX_DEVICES] = {
		[CHANNEL] = { machine->channel, POLLIN | (relay->nr_unsent ? POLLOUT : 0), 0 },
		[CONSOLE] = { relay->console_open ? machine->console : -1, POLLIN, 0 },
		[INPUT] = { wants_input ? STDIN_FILENO : -1, POLLIN, 0 },
	};
	size_t nr_devices = relay->options->nr_devices;
	bool timed = !relay->started && !relay->options->device.gdb_port;

	for (size_t i = 0; i < nr_devices; i++)
		events[SERVERS + i].fd = machine->servers[i].alive;
	if (poll(events, SERVERS + nr_devices, timed ? 1000 : -1) < 0 && errno != EINTR)
		return cli_fail("cannot wait for the guest: %m");

	for (size_t i = 0; i < nr_devices; i++) {
		if (events[SERVERS + i].revents)
			return cli_fail("the server of device %zu died (%s)", i,
					process_describe_end(machine->servers[i].pid));
	}
	if (timed && now() > relay->boot_deadline)
		return fail_with_console(relay, "the guest has not booted in ten minutes");
	if (events[CONSOLE].revents)
		read_console(relay);
	if (events[INPUT].revents)
		read_input(relay);
	if (events[CHANNEL].revents & POLLOUT)
		send_input(relay);
	return events[CHANNEL].revents & ~POLLOUT ? receive(relay) : RUNNING;
}

int relay_run(const struct machine *machine, const struct vm_options *options, FILE *console_copy)
{
	struct relay relay = {
		.machine = machine,
		.options = options,
		.console.copy = console_copy,
		.console_open = true,
		.boot_deadline = now() + BOOT_TIMEOUT,
	};
	int status;

	signal(SIGTTIN, SIG_IGN);
	while ((status = step(&relay)) == RUNNING)
		continue;
	return status;
}
