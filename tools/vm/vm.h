/* SPDX-License-Identifier: MIT */
/*
 * The parts of `muntin vm` and `muntin serve`. They belong to a command, not to a
 * library: a function that fails has printed why, and returns false or -1.
 */
#ifndef VM_H
#define VM_H

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

#include "cli.h"
#include "muntin_device.h"

#define VM_MAX_DEVICES 8

/* strings.c: a growing list, as <argz.h> keeps it. Running out of memory ends the command. */

struct strings {
	char *text;
	size_t size;
};

#define strings_for_each(item, list) \
	for (const char *item = NULL; (item = strings_next(list, item));) /* NOLINT */

const char *strings_next(const struct strings *list, const char *previous);
void strings_free(struct strings *list);
CLI_PRINTF(2) void strings_add(struct strings *list, const char *format, ...);
void strings_add_all(struct strings *list, const char *const *items);
/* Adds all that can be read from a file, split at `separator`. */
void strings_read(struct strings *list, FILE *file, char separator);

/* process.c: children that never outlive the command, however it ends */

/* As fork(), but the child leads a process group, and gets `death_signal` when the command ends. */
pid_t process_fork(int death_signal);
/* In a child: runs a program with descriptor fds[i] as its i, and no other. */
__attribute__((noreturn)) void process_exec(const struct strings *arguments, const int *fds,
					    int nr_fds);
/* Runs a program to its end, and collects its output. Returns its exit status. */
int process_capture(const struct strings *arguments, int input, struct strings *output,
		    char separator);
/* Waits for a child to end, and says how it did. The text lasts until the next call. */
const char *process_describe_end(pid_t pid);
void process_end_all(void);

/* server.c: the options that describe a device, and the process that serves one */

enum {
	OPTION_CHECK_RACES = 256,
	OPTION_GDB,
	OPTION_HARDWARE,
	OPTION_INJECT,
	OPTION_OWN, /* a subcommand numbers its others from here */
};

/* clang-format off */
#define SERVER_OPTIONS \
	{ "check-races", no_argument, NULL, OPTION_CHECK_RACES }, \
	{ "gdb", required_argument, NULL, OPTION_GDB }, \
	{ "hardware", required_argument, NULL, OPTION_HARDWARE }, \
	{ "inject", required_argument, NULL, OPTION_INJECT }

#define SERVER_HELP \
	"  --check-races      fault on transfers that race in host memory\n" \
	CLI_HARDWARE_HELP \
	"  --inject LIST      inject faults, such as hang:job=3,lost-irq:every=5\n" \
	"  --gdb PORT         open a gdb stub for the device's cores on 127.0.0.1\n"
/* clang-format on */

/* Takes what getopt_long() returned. Returns CLI_OK or CLI_USAGE. */
int server_parse_option(int option, struct muntin_device_config *config);

struct muntin_server;

struct muntin_server *server_create(const struct muntin_device_config *config);
/* Says how to attach, if the device is to wait for a debugger. */
void server_announce_gdb(const struct muntin_device_config *config, bool own_firmware);
/* Serves one client after another, and returns only when the socket fails. */
void server_accept_clients(struct muntin_server *server, int listener);

struct server_process {
	pid_t pid;
	int alive; /* a pipe that hangs up when the process dies */
	int socket; /* the socket's file, which has no name, opened with O_PATH */
};

bool server_start(struct server_process *process, const struct muntin_device_config *config);

/* vm.c */

struct vm_options {
	struct muntin_device_config device;
	uint64_t nr_devices;
	uint64_t nr_cpus;
	uint64_t memory; /* bytes */
	bool iommu;
	bool kvm;
	bool debug_memory;
	bool no_share;
	const char *kernel;
	const char *module;
	const char *firmware;
	const char *console;
	struct strings kernel_arguments;
	struct strings shares; /* the host's root, then the writable folders, parents first */
	bool root_writable;
	char directory[PATH_MAX];
	char **command;
};

/* assets.c: what the guest boots from */

struct blob {
	const void *data;
	size_t size;
};

struct blob assets_init(void);
struct blob assets_firmware(void);

struct assets {
	const char *qemu;
	const char *kernel;
	struct strings modules; /* in the order of loading, the driver last */
	struct strings paths; /* owns the text of the first two */
};

/* Fetches and builds whatever the user's cache lacks. */
bool assets_prepare(const struct vm_options *options, struct assets *assets);

/* initramfs.c. Returns a file in memory. */
int initramfs_build(const struct vm_options *options, const struct assets *assets);

/* qemu.c */

struct machine {
	struct server_process servers[VM_MAX_DEVICES];
	pid_t qemu;
	int channel; /* frames to and from the guest's init */
	int console; /* the kernel's messages, and QEMU's own */
};

bool qemu_start(struct machine *machine, const struct vm_options *options,
		const struct assets *assets, int initramfs);

/* console.c: keeps the kernel's messages, and spots its warnings */

struct console {
	FILE *copy; /* for --console, or NULL */
	char text[128 << 10]; /* the latest lines; after a fault, those round the first */
	size_t size;
	size_t checked; /* where the first unfinished line starts */
	const char *fault; /* in `text`, or NULL */
};

void console_add(struct console *console, const char *text, size_t size);
/* Prints the fault with the lines before it, or else the last lines. */
void console_print(const struct console *console);

/* relay.c. Carries the command's streams until it ends, and returns the status to exit with. */
int relay_run(const struct machine *machine, const struct vm_options *options, FILE *console_copy);

#endif
