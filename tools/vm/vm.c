// SPDX-License-Identifier: MIT
/* `muntin vm`: reads the options, starts the servers and QEMU, and runs one command there. */
#include <argz.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "vm.h"

#define MAX_CPUS 64
#define MIN_MEMORY (256ULL << 20)
#define MAX_MEMORY (512ULL << 30)
#define GO_ON (-1) /* in place of an exit status */

static const char help[] =
	"Usage: muntin vm [OPTION]... -- COMMAND [ARGUMENT]...\n"
	"Run COMMAND in a QEMU guest that has the device and its driver. The host's files are\n"
	"visible and read-only, and the working directory is writable. COMMAND's streams and\n"
	"exit status are this command's. A kernel warning or oops is printed, and fails it.\n\n"
	"The device:\n"
	"  --devices N        attach N devices, up to 8; each gets the options below\n" SERVER_HELP
	"  --firmware FILE    run this firmware image\n\n"
	"The machine:\n"
	"  --iommu            put the devices behind an IOMMU\n"
	"  --kvm              use KVM, not software emulation\n"
	"  --cpus N           processors (2)\n"
	"  --memory SIZE      RAM (4G)\n"
	"  --writable DIR     let the guest write to this folder too\n"
	"  --no-share         share no files, and copy COMMAND in, so the guest can suspend\n\n"
	"The kernel:\n"
	"  --kernel KERNEL    stock, backports, debug, a built kernel tree, or an image\n"
	"                     ($MUNTIN_KERNEL, or stock)\n"
	"  --module FILE      load this driver, and not the one built for the kernel\n"
	"  --append TEXT      add to the kernel's command line\n"
	"  --debug-memory     turn on slub_debug, page poisoning and KFENCE\n"
	"  --console FILE     write all the kernel's messages to FILE\n\n"
	"Example:\n"
	"  muntin vm -- muntin run model.mun input.npy -o results\n";

enum {
	OPTION_APPEND = OPTION_OWN,
	OPTION_CONSOLE,
	OPTION_CPUS,
	OPTION_DEBUG_MEMORY,
	OPTION_DEVICES,
	OPTION_FIRMWARE,
	OPTION_IOMMU,
	OPTION_KERNEL,
	OPTION_KVM,
	OPTION_MEMORY,
	OPTION_MODULE,
	OPTION_NO_SHARE,
	OPTION_WRITABLE,
};

static const struct option known_options[] = {
	SERVER_OPTIONS,
	{ "append", required_argument, NULL, OPTION_APPEND },
	{ "console", required_argument, NULL, OPTION_CONSOLE },
	{ "cpus", required_argument, NULL, OPTION_CPUS },
	{ "debug-memory", no_argument, NULL, OPTION_DEBUG_MEMORY },
	{ "devices", required_argument, NULL, OPTION_DEVICES },
	{ "firmware", required_argument, NULL, OPTION_FIRMWARE },
	{ "help", no_argument, NULL, 'h' },
	{ "iommu", no_argument, NULL, OPTION_IOMMU },
	{ "kernel", required_argument, NULL, OPTION_KERNEL },
	{ "kvm", no_argument, NULL, OPTION_KVM },
	{ "memory", required_argument, NULL, OPTION_MEMORY },
	{ "module", required_argument, NULL, OPTION_MODULE },
	{ "no-share", no_argument, NULL, OPTION_NO_SHARE },
	{ "writable", required_argument, NULL, OPTION_WRITABLE },
	{ 0 },
};

/* The list stays sorted, which puts each folder after its parents. */
static int add_writable(struct vm_options *options, const char *folder)
{
	struct strings *shares = &options->shares;
	char path[PATH_MAX], *next = shares->text;
	struct stat status;

	if (!realpath(folder, path) || stat(path, &status))
		return cli_fail("cannot share %s: %m", folder);
	if (!S_ISDIR(status.st_mode))
		return cli_fail("cannot share %s: it is not a folder", folder);

	options->root_writable |= !strcmp(path, "/");
	while (next && strcmp(next, path) < 0)
		next = argz_next(shares->text, shares->size, next);
	if ((!next || strcmp(next, path) != 0) &&
	    argz_insert(&shares->text, &shares->size, next, path))
		return cli_fail("out of memory");
	return GO_ON;
}

static int parse_number(const char *name, uint64_t min, uint64_t max, uint64_t *value)
{
	return cli_parse_number(name, optarg, min, max, value) ? GO_ON : CLI_USAGE;
}

static int parse_file(const char **path)
{
	*path = optarg;
	return access(optarg, R_OK) ? cli_fail("cannot read %s: %m", optarg) : GO_ON;
}

static int parse_option(struct vm_options *options, int option)
{
	switch (option) {
	case 'h':
		fputs(help, stdout);
		return CLI_OK;
	case OPTION_APPEND:
		strings_add(&options->kernel_arguments, "%s", optarg);
		return GO_ON;
	case OPTION_CONSOLE:
		options->console = optarg;
		return GO_ON;
	case OPTION_CPUS:
		return parse_number("--cpus", 1, MAX_CPUS, &options->nr_cpus);
	case OPTION_DEBUG_MEMORY:
		options->debug_memory = true;
		return GO_ON;
	case OPTION_DEVICES:
		return parse_number("--devices", 0, VM_MAX_DEVICES, &options->nr_devices);
	case OPTION_FIRMWARE:
		return parse_file(&options->firmware);
	case OPTION_IOMMU:
		options->iommu = true;
		return GO_ON;
	case OPTION_KERNEL:
		options->kernel = optarg;
		return GO_ON;
	case OPTION_KVM:
		options->kvm = true;
		return GO_ON;
	case OPTION_MEMORY:
		return parse_number("--memory", MIN_MEMORY, MAX_MEMORY, &options->memory);
	case OPTION_MODULE:
		return parse_file(&options->module);
	case OPTION_NO_SHARE:
		options->no_share = true;
		return GO_ON;
	case OPTION_WRITABLE:
		return add_writable(options, optarg);
	default:
		return server_parse_option(option, &options->device) ?: GO_ON;
	}
}

static int parse_options(struct vm_options *options, int argc, char **argv)
{
	int option, status;

	strings_add(&options->shares, "/");
	while ((option = getopt_long(argc, argv, "+h", known_options, NULL)) != -1) {
		status = parse_option(options, option);
		if (status != GO_ON)
			return status;
	}
	if (optind == argc)
		return cli_usage("give a command to run in the guest");
	options->command = argv + optind;
	if (!options->kernel || !options->kernel[0])
		options->kernel = "stock";
	if (!getcwd(options->directory, sizeof(options->directory)))
		return cli_fail("cannot find the working directory: %m");

	if (!options->no_share)
		return add_writable(options, options->directory);
	if (options->root_writable || strings_next(&options->shares, options->shares.text))
		return cli_usage("--no-share and --writable contradict each other");
	strings_free(&options->shares);
	return GO_ON;
}

static bool start_servers(struct machine *machine, const struct vm_options *options)
{
	for (unsigned int i = 0; i < options->nr_devices; i++) {
		struct muntin_device_config config = options->device;

		if (config.gdb_port)
			config.gdb_port += i;
		if (!server_start(&machine->servers[i], &config))
			return false;
		server_announce_gdb(&config, options->firmware);
	}
	return true;
}

/* The servers come first, so that a bad option is refused before any download. */
static bool boot(struct machine *machine, const struct vm_options *options)
{
	struct assets assets = { 0 };
	bool booting = false;
	int initramfs = -1;

	if (start_servers(machine, options) && assets_prepare(options, &assets))
		initramfs = initramfs_build(options, &assets);
	if (initramfs >= 0) {
		cli_progress("booting the guest");
		booting = qemu_start(machine, options, &assets, initramfs);
		close(initramfs);
	}
	strings_free(&assets.modules);
	strings_free(&assets.paths);
	return booting;
}

static int run(const struct vm_options *options)
{
	struct machine machine;
	FILE *console = NULL;
	int status, fd;

	/* Otherwise one of our own descriptors could land on a closed standard stream. */
	while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
		continue;
	close(fd);

	if (options->kvm && access("/dev/kvm", R_OK | W_OK))
		return cli_fail("cannot use /dev/kvm: %m; leave out --kvm, or join its group");
	if (options->console) {
		console = fopen(options->console, "w");
		if (!console)
			return cli_fail("cannot write %s: %m", options->console);
		setlinebuf(console);
	}

	status = boot(&machine, options) ? relay_run(&machine, options, console) : CLI_FAILED;
	process_end_all();
	if (console && (ferror(console) | fclose(console)))
		status = cli_fail("cannot write %s", options->console);
	return status;
}

int command_vm(int argc, char **argv)
{
	struct vm_options options = {
		.nr_devices = 1,
		.nr_cpus = 2,
		.memory = 4ULL << 30,
		.kernel = getenv("MUNTIN_KERNEL"),
	};
	int status = parse_options(&options, argc, argv);

	if (status == GO_ON)
		status = run(&options);
	strings_free(&options.kernel_arguments);
	strings_free(&options.shares);
	return status;
}
