// SPDX-License-Identifier: MIT
/*
 * Runs the command and relays its three streams. The next frame of input is read
 * only when the command has taken the last, so a command that never reads holds
 * the host back and nothing piles up.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "init.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNAL 128

struct relay {
	int port;
	int streams[3]; /* init's end of each of the command's descriptors, or -1 */
	struct guest_frame input;
	size_t input_taken; /* bytes of input.data that the command has */
};

/* The host's terminal translates newlines itself, so this one is raw. */
static void open_terminal(const struct winsize *window, int ends[2])
{
	struct termios modes;

	if (openpty(&ends[0], &ends[1], NULL, NULL, window) || tcgetattr(ends[1], &modes))
		die("cannot open a terminal");
	cfmakeraw(&modes);
	tcsetattr(ends[1], TCSANOW, &modes);
}

static void open_streams(const struct guest_settings *settings, int ours[3], int theirs[3])
{
	for (int fd = 0; fd < 3; fd++) {
		int ends[2];

		if (fd == STDERR_FILENO && settings->one_output) {
			ours[fd] = -1;
			theirs[fd] = dup(theirs[STDOUT_FILENO]);
			continue;
		}
		if (settings->terminal[fd])
			open_terminal(&settings->window, ends);
		else if (pipe(ends))
			die("cannot make a pipe");
		ours[fd] = ends[fd == STDIN_FILENO];
		theirs[fd] = ends[fd != STDIN_FILENO];
		fcntl(ours[fd], F_SETFL, O_NONBLOCK);
	}
}

static __attribute__((noreturn)) void execute(const struct job *job, const int streams[3])
{
	sigset_t none;

	if (chroot(job->root) || chdir(job->directory))
		die("cannot enter %s", job->directory);
	for (int fd = 0; fd < 3; fd++)
		dup2(streams[fd], fd);
	closefrom(3);
	setsid();
	umask(job->settings.umask);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);

	environ = job->environment; /* for its PATH too */
	execvp(job->program, job->arguments);

	int status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;

	fprintf(stderr, "muntin vm: cannot run %s: %m\n", job->program);
	_exit(status);
}

static void close_stream(struct relay *relay, int fd)
{
	close(relay->streams[fd]);
	relay->streams[fd] = -1;
}

/* Returns whether there was any. */
static bool relay_output(struct relay *relay, int fd)
{
	char data[sizeof(relay->input.data)];
	ssize_t size = read(relay->streams[fd], data, sizeof(data));

	if (size > 0)
		port_send(relay->port, fd, data, size);
	else if (!size || errno != EAGAIN)
		close_stream(relay, fd);
	return size > 0;
}

static bool input_waiting(const struct relay *relay)
{
	return relay->input_taken < relay->input.header.size;
}

static void relay_input(struct relay *relay)
{
	struct guest_frame *input = &relay->input;
	ssize_t size;

	if (!input_waiting(relay)) {
		port_receive(relay->port, input);
		relay->input_taken = 0;
	}
	size = write(relay->streams[STDIN_FILENO], input->data + relay->input_taken,
		     input->header.size - relay->input_taken);
	if (size > 0)
		relay->input_taken += size;
	else if (!size || errno != EAGAIN)
		close_stream(relay, STDIN_FILENO);
}

/* Reaps orphans too. Returns the command's status, or -1 while it runs. */
static int reap(int signals, pid_t command)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	if (read(signals, &info, sizeof(info)) < 0)
		die("cannot wait for the command");
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid == command)
			return WIFEXITED(status) ? WEXITSTATUS(status) :
						   STATUS_SIGNAL + WTERMSIG(status);
	}
	return -1;
}

static int relay_until_exit(struct relay *relay, int signals, pid_t command)
{
	int status = -1;

	while (status < 0) {
		struct pollfd events[] = {
			{ .fd = relay->streams[STDIN_FILENO], .events = POLLOUT },
			{ .fd = relay->streams[STDOUT_FILENO], .events = POLLIN },
			{ .fd = relay->streams[STDERR_FILENO], .events = POLLIN },
			{ .fd = signals, .events = POLLIN },
		};

		if (events[0].fd >= 0 && !input_waiting(relay))
			events[0] = (struct pollfd){ .fd = relay->port, .events = POLLIN };
		if (TEMP_FAILURE_RETRY(poll(events, 4, -1)) < 0)
			die("cannot wait for the command");

		if (events[0].revents & (POLLIN | POLLOUT | POLLERR))
			relay_input(relay);
		else if (events[0].revents)
			port_await_host(relay->port);
		for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
			if (events[fd].revents)
				relay_output(relay, fd);
		}
		if (events[3].revents)
			status = reap(signals, command);
	}
	return status;
}

/* Closing their files is what writes their data back to the host. */
static void end_other_processes(void)
{
	kill(-1, SIGKILL);
	while (wait(NULL) > 0)
		continue;
}

int run_command(const struct job *job, int port)
{
	static struct relay relay;
	int theirs[3], signals, status;
	sigset_t children;
	pid_t command;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);
	signals = signalfd(-1, &children, 0);

	relay.port = port;
	open_streams(&job->settings, relay.streams, theirs);
	command = fork();
	if (signals < 0 || command < 0)
		die("cannot start the command");
	if (!command)
		execute(job, theirs);
	for (int fd = 0; fd < 3; fd++)
		close(theirs[fd]);

	status = relay_until_exit(&relay, signals, command);
	end_other_processes();
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		while (relay.streams[fd] >= 0 && relay_output(&relay, fd))
			continue;
	}
	return status;
}
