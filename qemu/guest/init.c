// SPDX-License-Identifier: MIT
/*
 * The guest's first process: loads the driver, mounts the host's files, runs one
 * command and reports how it and the kernel fared. It is linked statically, so
 * the initramfs needs no shell and no library.
 */
#include "init.h"

#include <argz.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

/* Bits of /proc/sys/kernel/tainted: a bad page, an oops, a warning. */
#define FAULT_TAINTS (1U << 5 | 1U << 7 | 1U << 9)

#define KMEMLEAK "/sys/kernel/debug/kmemleak"
#define KMEMLEAK_MIN_AGE 5 /* seconds; younger objects are not reported */

void die(const char *format, ...)
{
	const char *cause = strerror(errno);
	va_list args;

	va_start(args, format);
	fputs("init: ", stderr);
	vfprintf(stderr, format, args);
	fprintf(stderr, ": %s\n", cause);
	va_end(args);
	tcdrain(STDERR_FILENO);
	reboot(RB_AUTOBOOT); /* which ends QEMU */
	_exit(EXIT_FAILURE);
}

/* The contents end with an extra zero. */
static char *read_file(const char *path, size_t *size)
{
	int fd = open(path, O_RDONLY);
	struct stat status;
	char *data;

	if (fd < 0 || fstat(fd, &status))
		die("cannot open %s", path);
	data = calloc(status.st_size + 1, 1);
	if (!data || read(fd, data, status.st_size) != status.st_size)
		die("cannot read %s", path);
	close(fd);
	*size = status.st_size;
	return data;
}

static char **read_list(const char *path)
{
	size_t size;
	char *text = read_file(path, &size);
	char **list = calloc(argz_count(text, size) + 1, sizeof(*list));

	if (!list)
		die("cannot read %s", path);
	argz_extract(text, size, list);
	return list;
}

static void read_job(struct job *job)
{
	size_t size;
	char *settings = read_file(GUEST_SETTINGS, &size);

	memcpy(&job->settings, settings, sizeof(job->settings));
	free(settings);
	job->arguments = read_list(GUEST_ARGUMENTS);
	job->environment = read_list(GUEST_ENVIRONMENT);
	job->modules = read_list(GUEST_MODULES);
	job->shares = read_list(GUEST_SHARES);
	job->directory = read_file(GUEST_DIRECTORY, &size);
	job->program = read_file(GUEST_PROGRAM, &size);
}

/* No modprobe is here to pass on the command line's NAME.parameter=value, so this does. */
static char *module_parameters(const char *path, const char *command_line)
{
	const char *name = basename(path);
	size_t name_length = strcspn(name, "."), size = 0;
	char *parameters = NULL, *words = strdup(command_line), *rest = words, *word;

	while ((word = strsep(&rest, " \n"))) {
		if (!strncmp(word, name, name_length + 1))
			argz_add(&parameters, &size, word + name_length + 1);
	}
	free(words);
	argz_add(&parameters, &size, "");
	argz_stringify(parameters, size, ' ');
	return parameters;
}

static void read_line(const char *path, char *line, int size)
{
	FILE *file = fopen(path, "r");

	if (!file || !fgets(line, size, file))
		die("cannot read %s", path);
	fclose(file);
}

static void load_modules(char **paths)
{
	char command_line[4096];

	read_line("/proc/cmdline", command_line, sizeof(command_line));
	for (; *paths; paths++) {
		char *parameters = module_parameters(*paths, command_line);
		int fd = open(*paths, O_RDONLY);

		if (fd < 0 || syscall(SYS_finit_module, fd, parameters, 0))
			die("cannot load %s", *paths);
		close(fd);
		free(parameters);
	}
}

/* Each device, and nothing else, sits behind a root port, and so off bus 0. */
static uint32_t count_bound_devices(void)
{
	glob_t found = { 0 };
	uint32_t count;

	glob("/sys/bus/pci/devices/0000:0[1-9a-f]:00.0/driver", 0, NULL, &found);
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

/* A kernel without networking has no such interface, and needs none. */
static void raise_loopback(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (fd >= 0) {
		ioctl(fd, SIOCSIFFLAGS, &request);
		close(fd);
	}
}

static bool kernel_tainted(void)
{
	char line[32];

	read_line("/proc/sys/kernel/tainted", line, sizeof(line));
	return strtoul(line, NULL, 10) & FAULT_TAINTS;
}

/* On a kernel with kmemleak. An object is reported once two scans have found it unchanged. */
static bool kernel_leaked(void)
{
	int fd = open(KMEMLEAK, O_RDWR);
	bool leaked = false;
	char text[4096];
	ssize_t size;

	if (fd < 0)
		return false;
	sleep(KMEMLEAK_MIN_AGE);
	for (int scan = 0; scan < 2; scan++) {
		if (write(fd, "scan", strlen("scan")) < 0)
			die("cannot scan for leaks");
	}
	while ((size = read(fd, text, sizeof(text))) > 0) {
		fprintf(stderr, "%s%.*s", leaked ? "" : "BUG: kmemleak found\n", (int)size, text);
		leaked = true;
	}
	tcdrain(STDERR_FILENO);
	close(fd);
	return leaked;
}

int main(void)
{
	static struct job job;
	struct guest_result result;
	uint32_t nr_bound;
	int port;

	mount_kernel_filesystems();
	read_job(&job);
	load_modules(job.modules);
	job.root = mount_shares(&job);
	raise_loopback();

	port = port_open();
	nr_bound = count_bound_devices();
	port_send(port, GUEST_STARTED, &nr_bound, sizeof(nr_bound));
	result.status = run_command(&job, port);

	sync();
	result.kernel_fault = kernel_leaked() || kernel_tainted();
	port_send(port, GUEST_FINISHED, &result, sizeof(result));
	for (;;)
		pause(); /* until the host ends QEMU */
}
