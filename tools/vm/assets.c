// SPDX-License-Identifier: MIT
/*
 * The command carries all that is ours: the guest's init, the firmware, and an
 * archive of the set-up scripts and the driver's source. So it works wherever it
 * is copied. The scripts put the rest, QEMU and a kernel, in the user's cache.
 */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vm.h"

/*
 * The zero makes a text a C string. The digest is only there to change with the file.
 * The labels are global because on aarch64 a GOT entry for a local one loses its offset.
 */
/* clang-format off */
#define EMBED(name, path, digest) \
	extern const char name[], name##_end[]; /* NOLINT(bugprone-macro-parentheses) */ \
	__asm__(".pushsection .rodata /* " digest " */\n" \
		".globl " #name ", " #name "_end\n" \
		#name ": .incbin \"" path "\"\n" \
		#name "_end: .byte 0\n" \
		".popsection")
/* clang-format on */

#include "embedded.h"

struct blob assets_init(void)
{
	return (struct blob){ embedded_init, embedded_init_end - embedded_init };
}

struct blob assets_firmware(void)
{
	return (struct blob){ embedded_firmware, embedded_firmware_end - embedded_firmware };
}

static int open_kit(void)
{
	ssize_t size = embedded_kit_end - embedded_kit;
	int fd = memfd_create("kit", 0);

	return fd >= 0 && pwrite(fd, embedded_kit, size, 0) == size ? fd : -1;
}

bool assets_prepare(const struct vm_options *options, struct assets *assets)
{
	struct strings *paths = &assets->paths;
	struct strings arguments = { 0 };
	int kit = open_kit(), status;

	if (kit < 0)
		return !cli_fail("cannot unpack the set-up scripts: %m");
	strings_add_all(&arguments, (const char *[]){ "bash", "-c", embedded_launcher, "muntin",
						      options->kernel, options->module, NULL });
	status = process_capture(&arguments, kit, paths, '\0');
	strings_free(&arguments);
	close(kit);
	if (status)
		return !cli_fail("cannot prepare the guest");

	assets->qemu = strings_next(paths, NULL);
	assets->kernel = strings_next(paths, assets->qemu);
	for (const char *path = assets->kernel; (path = strings_next(paths, path));)
		strings_add(&assets->modules, "%s", path);
	return true;
}
