// SPDX-License-Identifier: MIT
/*
 * Builds the tree that the command sees: the host's root over 9p, the guest's own
 * /dev, /proc, /sys and /run on top, and the writable folders on top of those.
 * Init stays in the initramfs, where the kernel looks for firmware.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init.h"

#define HOST_ROOT "/host"
#define SHARE_OPTIONS "trans=virtio,version=9p2000.L,msize=512000,"

/* Whatever cannot be made, the mount that follows reports. */
static void make_directories(const char *path)
{
	char *prefix = strdupa(path);

	for (char *slash = prefix; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(prefix, 0755);
		*slash = '/';
	}
	mkdir(path, 0755);
}

static void mount_at(const char *source, const char *target, const char *type, unsigned long flags,
		     const char *options)
{
	make_directories(target);
	if (mount(source, target, type, flags, options))
		die("cannot mount %s on %s", type ?: source, target);
}

static void link_at(const char *target, const char *path)
{
	if (symlink(target, path))
		die("cannot make %s", path);
}

void mount_kernel_filesystems(void)
{
	mount_at("dev", "/dev", "devtmpfs", 0, NULL);
	mount_at("devpts", "/dev/pts", "devpts", 0, NULL);
	mount_at("shm", "/dev/shm", "tmpfs", 0, NULL);
	mount_at("proc", "/proc", "proc", 0, NULL);
	mount_at("sys", "/sys", "sysfs", 0, NULL);
	mount_at("tmp", GUEST_TMP, "tmpfs", 0, NULL);

	/* A user's own kernel may have neither. */
	mount("debugfs", "/sys/kernel/debug", "debugfs", 0, NULL);
	mount("tracefs", "/sys/kernel/tracing", "tracefs", 0, NULL);

	link_at("/proc/self/fd", "/dev/fd");
	link_at("fd/0", "/dev/stdin");
	link_at("fd/1", "/dev/stdout");
	link_at("fd/2", "/dev/stderr");
}

/* Read-only files are cached whole, names included. Writable ones are looked up each time. */
static void mount_share(unsigned int index, const char *path, bool writable)
{
	char tag[32], *target;

	snprintf(tag, sizeof(tag), GUEST_SHARE_TAG, index);
	if (asprintf(&target, HOST_ROOT "%s", path) < 0)
		die("cannot mount %s", path);
	mount_at(tag, target, "9p", writable ? 0 : MS_RDONLY,
		 writable ? SHARE_OPTIONS "cache=mmap" : SHARE_OPTIONS "cache=loose");
	free(target);
}

const char *mount_shares(const struct job *job)
{
	if (!job->shares[0]) {
		make_directories(job->directory);
		return "/";
	}

	mount_share(0, job->shares[0], job->settings.root_writable);
	mount_at("/dev", HOST_ROOT "/dev", NULL, MS_BIND | MS_REC, NULL);
	mount_at("/proc", HOST_ROOT "/proc", NULL, MS_BIND | MS_REC, NULL);
	mount_at("/sys", HOST_ROOT "/sys", NULL, MS_BIND | MS_REC, NULL);
	mount_at("/run", HOST_ROOT "/run", NULL, MS_BIND | MS_REC, NULL);
	for (unsigned int index = 1; job->shares[index]; index++)
		mount_share(index, job->shares[index], true);
	return HOST_ROOT;
}
