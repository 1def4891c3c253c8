// SPDX-License-Identifier: MIT
/*
 * QEMU's command line, and the kernel's. The machine has no disk, network or
 * display: only the devices, each behind a root port, the 9p shares, a serial
 * console and the port to init. Paths reach QEMU as descriptors where they can.
 */
#include <argz.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "muntin_guest.h"
#include "vm.h"

#if defined(__x86_64__)
#define MACHINE "q35,sata=off,smbus=off,i8042=off,vmport=off"
#define IOMMU_DEVICE "intel-iommu,caching-mode=on,intremap=off"
#define EMULATED_CPU "max,la57=off"
/* A guest that loses the processor for a while must not conclude that its timers are broken. */
#define ARCH_ARGUMENTS "console=ttyS0 no_timer_check tsc=reliable reboot=t"
#else
#define MACHINE "virt,gic-version=max"
#define IOMMU_DEVICE "virtio-iommu-pci"
#define EMULATED_CPU "max,pauth=off,sve=off"
#define ARCH_ARGUMENTS "console=ttyAMA0"
#endif

/* The server may be kept from the processor, on a busy host, for longer than QEMU's 5 s. */
#define REPLY_TIMEOUT_MS 60000

/* QEMU's descriptors. */
enum {
	FD_CONSOLE = STDERR_FILENO + 1,
	FD_CHANNEL,
	FD_INITRAMFS,
	FD_SERVERS
};

#define ADD(list, ...) strings_add_all(list, (const char *[]){ __VA_ARGS__, NULL })

static void add_kernel(struct strings *list, const struct vm_options *options, const char *image)
{
	struct strings words = { 0 };

	/* An oops ends QEMU. Stalls are not reported, since the host causes them. */
	ADD(&words, ARCH_ARGUMENTS, "oops=panic panic=-1 nowatchdog",
	    "rcupdate.rcu_cpu_stall_suppress=1 firmware_class.path=" GUEST_FIRMWARE_PATH);
	/* Each of these saves time under emulation. */
	ADD(&words, "mitigations=off cryptomgr.notests init_on_alloc=0 audit=0");
	ADD(&words, options->console ? "loglevel=7" : "loglevel=5");
	if (options->iommu)
		ADD(&words, "intel_iommu=on");
	if (options->debug_memory)
		ADD(&words, "slub_debug=FZP kfence.sample_interval=20 page_poison=1");
	/* A core that waits at a breakpoint is not hung. */
	if (options->device.gdb_port)
		ADD(&words, "muntin.hang_timeout_ms=0");
	strings_for_each(word, &options->kernel_arguments)
		ADD(&words, word);
	argz_stringify(words.text, words.size, ' ');

	ADD(list, "-kernel", image, "-append", words.text, "-initrd");
	strings_add(list, "/proc/self/fd/%d", FD_INITRAMFS);
	strings_free(&words);
}

/* RAM is a shared file, so that the servers can map it. */
static void add_machine(struct strings *list, const struct vm_options *options)
{
	unsigned int mebibytes = options->memory >> 20;

	ADD(list, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none");
	ADD(list, "-machine", MACHINE ",memory-backend=ram");
	ADD(list, "-accel", options->kvm ? "kvm" : "tcg");
	ADD(list, "-cpu", options->kvm ? "host" : EMULATED_CPU, "-smp");
	strings_add(list, "%u", (unsigned int)options->nr_cpus);
	ADD(list, "-m");
	strings_add(list, "%uM", mebibytes);
	ADD(list, "-object");
	strings_add(list, "memory-backend-memfd,id=ram,share=on,size=%uM", mebibytes);
	if (options->iommu)
		ADD(list, "-device", IOMMU_DEVICE);
}

static void add_streams(struct strings *list)
{
	ADD(list, "-serial", "chardev:console", "-chardev");
	strings_add(list, "socket,id=console,fd=%d", FD_CONSOLE);
	ADD(list, "-device", "virtio-serial-pci,max_ports=2");
	ADD(list, "-device", "virtserialport,chardev=channel,nr=1", "-chardev");
	strings_add(list, "socket,id=channel,fd=%d", FD_CHANNEL);
}

static void add_share(struct strings *list, unsigned int index, const char *path, bool writable)
{
	char escaped[2 * strlen(path) + 1], *end = escaped;

	/* QEMU reads a doubled comma as a comma. */
	for (; *path; path++) {
		*end++ = *path;
		if (*path == ',')
			*end++ = ',';
	}
	*end = '\0';

	ADD(list, "-fsdev");
	strings_add(list, "local,id=fs%u,security_model=none,multidevs=remap,readonly=%s,path=%s",
		    index, writable ? "off" : "on", escaped);
	ADD(list, "-device");
	strings_add(list, "virtio-9p-pci,fsdev=fs%u,mount_tag=" GUEST_SHARE_TAG, index, index);
}

/* No hot-plug, since QEMU 11.1 aborts when it frees a vfio-user device that has MSI-X. */
static void add_device(struct strings *list, unsigned int index)
{
	unsigned int slot = index + 1;

	ADD(list, "-device");
	strings_add(list, "pcie-root-port,id=slot%u,chassis=%u,slot=%u,io-reserve=0,hotplug=off",
		    slot, slot, slot);
	ADD(list, "-device");
	strings_add(list,
		    "{\"driver\":\"vfio-user-pci\",\"bus\":\"slot%u\",\"rombar\":0,"
		    "\"x-msg-timeout\":%d,"
		    "\"socket\":{\"type\":\"unix\",\"path\":\"/proc/self/fd/%u\"}}",
		    slot, REPLY_TIMEOUT_MS, FD_SERVERS + index);
}

bool qemu_start(struct machine *machine, const struct vm_options *options,
		const struct assets *assets, int initramfs)
{
	int console[2], channel[2], nothing = open("/dev/null", O_RDONLY);
	struct strings list = { 0 };
	unsigned int nr_shares = 0;

	if (nothing < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, console) ||
	    socketpair(AF_UNIX, SOCK_STREAM, 0, channel))
		return !cli_fail("cannot make the guest's sockets: %m");

	ADD(&list, assets->qemu);
	add_machine(&list, options);
	add_kernel(&list, options, assets->kernel);
	add_streams(&list);
	strings_for_each(path, &options->shares) {
		add_share(&list, nr_shares, path, nr_shares || options->root_writable);
		nr_shares++;
	}
	for (unsigned int i = 0; i < options->nr_devices; i++)
		add_device(&list, i);

	machine->qemu = process_fork(SIGKILL);
	if (!machine->qemu) {
		int fds[FD_SERVERS + VM_MAX_DEVICES] = {
			[STDIN_FILENO] = nothing,     [STDOUT_FILENO] = console[1],
			[STDERR_FILENO] = console[1], [FD_CONSOLE] = console[1],
			[FD_CHANNEL] = channel[1],    [FD_INITRAMFS] = initramfs,
		};

		for (unsigned int i = 0; i < options->nr_devices; i++)
			fds[FD_SERVERS + i] = machine->servers[i].socket;
		process_exec(&list, fds, FD_SERVERS + (int)options->nr_devices);
	}
	strings_free(&list);
	close(nothing);
	close(console[1]);
	close(channel[1]);
	machine->console = console[0];
	machine->channel = channel[0];
	return machine->qemu > 0;
}
