// SPDX-License-Identifier: MIT
/*
 * Child processes. A signal that ends the command first ends and reaps them, and
 * for SIGKILL the kernel's parent-death signal does. There is nothing else to
 * clean up: the sockets have no names, and the initramfs and guest RAM are memfds.
 */
#include <argz.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "vm.h"

#define STATUS_CANNOT_RUN 127

/* The servers, and QEMU or one helper before it. Global, for the signal handler. */
static volatile struct child {
	pid_t pid; /* zero for a free slot */
	int death_signal;
} children[VM_MAX_DEVICES + 1];

#define NR_CHILDREN (sizeof(children) / sizeof(children[0]))

static volatile struct child *find_child(pid_t pid)
{
	size_t index = 0;

	while (index < NR_CHILDREN - 1 && children[index].pid != pid)
		index++;
	return &children[index];
}

static int reap(pid_t pid)
{
	int status = 0;

	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	find_child(pid)->pid = 0;
	return status;
}

/* The latest goes first, so that QEMU never sees its servers die. */
void process_end_all(void)
{
	for (size_t index = NR_CHILDREN; index--;) {
		pid_t pid = children[index].pid;

		if (pid) {
			kill(pid, children[index].death_signal);
			reap(pid);
		}
	}
}

static void end_by_signal(int number)
{
	process_end_all();
	signal(number, SIG_DFL);
	raise(number);
}

static void catch_fatal_signals(sighandler_t handler)
{
	signal(SIGINT, handler);
	signal(SIGPIPE, handler);
	signal(SIGTERM, handler);
	if (signal(SIGHUP, handler) == SIG_IGN)
		signal(SIGHUP, SIG_IGN); /* nohup */
}

pid_t process_fork(int death_signal)
{
	pid_t parent = getpid(), pid;

	catch_fatal_signals(SIG_DFL);
	signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (!pid) {
		/* The terminal's signals are for the command alone, which passes them on. */
		setpgid(0, 0);
		signal(SIGTTOU, SIG_IGN);
		prctl(PR_SET_PDEATHSIG, death_signal);
		if (getppid() != parent)
			_exit(CLI_FAILED);
		return 0;
	}
	if (pid < 0)
		cli_fail("cannot start a process: %m");
	else
		*find_child(0) = (struct child){ pid, death_signal };
	catch_fatal_signals(end_by_signal);
	return pid;
}

void process_exec(const struct strings *arguments, const int *fds, int nr_fds)
{
	char *argv[argz_count(arguments->text, arguments->size) + 1];
	int copies[nr_fds];

	/* By way of copies, since one descriptor may sit where another must go. */
	for (int fd = 0; fd < nr_fds; fd++)
		copies[fd] = fcntl(fds[fd], F_DUPFD, nr_fds);
	for (int fd = 0; fd < nr_fds; fd++)
		dup2(copies[fd], fd);
	closefrom(nr_fds);

	argz_extract(arguments->text, arguments->size, argv);
	execvp(argv[0], argv);
	cli_fail("cannot run %s: %m", argv[0]);
	_exit(STATUS_CANNOT_RUN);
}

int process_capture(const struct strings *arguments, int input, struct strings *output,
		    char separator)
{
	int ends[2], status;
	FILE *file;
	pid_t pid;

	if (pipe(ends) || !(file = fdopen(ends[0], "r")))
		return cli_fail("cannot make a pipe: %m");
	pid = process_fork(SIGTERM);
	if (!pid)
		process_exec(arguments, (int[]){ input, ends[1], STDERR_FILENO }, 3);
	close(ends[1]);
	strings_read(output, file, separator);
	fclose(file);
	if (pid < 0)
		return CLI_FAILED;
	status = reap(pid);
	return WIFEXITED(status) ? WEXITSTATUS(status) : CLI_FAILED;
}

const char *process_describe_end(pid_t pid)
{
	static char text[64];
	int status = reap(pid);

	if (WIFEXITED(status))
		snprintf(text, sizeof(text), "exit status %d", WEXITSTATUS(status));
	else
		snprintf(text, sizeof(text), "%s", strsignal(WTERMSIG(status)));
	return text;
}
