// SPDX-License-Identifier: MIT
/*
 * Makes the guest's initramfs afresh for each run, in memory and uncompressed:
 * init, the modules, the firmware, and the job that muntin_guest.h describes.
 */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cpio.h"
#include "muntin_fw.h"
#include "muntin_guest.h"
#include "vm.h"

#define FILE_MODE (S_IFREG | 0644)
#define GUEST_FIRMWARE GUEST_FIRMWARE_PATH "/" MUNTIN_FW_NAME
#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define ADMIN_PATH "/usr/sbin:/sbin"

static void add_text(FILE *archive, const char *path, const char *text)
{
	cpio_add(archive, path, FILE_MODE, text, strlen(text));
}

/* Empties the list. */
static void add_list(FILE *archive, const char *path, struct strings *list)
{
	cpio_add(archive, path, FILE_MODE, list->text, list->size);
	strings_free(list);
}

static bool add_modules(FILE *archive, const struct strings *modules)
{
	struct strings paths = { 0 };
	bool added = true;

	strings_for_each(source, modules) {
		char path[PATH_MAX] = GUEST_DRIVER;

		if (strings_next(modules, source))
			snprintf(path, sizeof(path), "/modules/%s", basename(source));
		strings_add(&paths, "%s", path);
		added = added && cpio_copy(archive, path, source);
	}
	add_list(archive, GUEST_MODULES, &paths);
	return added;
}

static bool add_firmware(FILE *archive, const char *source)
{
	struct blob image = assets_firmware();

	if (source)
		return cpio_copy(archive, GUEST_FIRMWARE, source);
	cpio_add(archive, GUEST_FIRMWARE, FILE_MODE, image.data, image.size);
	return true;
}

/* The command runs as root, whose programs are not on an ordinary user's path. */
static char *search_path(void)
{
	return cli_format("%s:" ADMIN_PATH, getenv("PATH") ?: DEFAULT_PATH);
}

static bool is_variable(const char *entry, const char *name)
{
	return !strncmp(entry, name, strlen(name)) && entry[strlen(name)] == '=';
}

/* The host's, with `muntin` on the path, and a place for temporary files that can be written. */
static void add_environment(FILE *archive)
{
	struct strings list = { 0 };
	char *path = search_path();

	for (char **entry = environ; *entry; entry++) {
		if (!is_variable(*entry, "PATH") && !is_variable(*entry, "TMPDIR"))
			strings_add(&list, "%s", *entry);
	}
	strings_add(&list, "PATH=" GUEST_BIN ":%s", path);
	strings_add(&list, "TMPDIR=" GUEST_TMP);
	add_list(archive, GUEST_ENVIRONMENT, &list);
	free(path);
}

static void add_settings(FILE *archive, const struct vm_options *options)
{
	struct guest_settings settings = {
		.umask = umask(0),
		.root_writable = options->root_writable,
	};
	struct stat output, errors;

	umask(settings.umask);
	settings.one_output = !fstat(STDOUT_FILENO, &output) && !fstat(STDERR_FILENO, &errors) &&
			      output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		settings.terminal[fd] = !ioctl(fd, TIOCGWINSZ, &settings.window);
	cpio_add(archive, GUEST_SETTINGS, FILE_MODE, &settings, sizeof(settings));
}

static void add_job(FILE *archive, const struct vm_options *options)
{
	struct strings arguments = { 0 };

	strings_add_all(&arguments, (const char *const *)options->command);
	add_list(archive, GUEST_ARGUMENTS, &arguments);
	add_environment(archive);
	add_settings(archive, options);
	add_text(archive, GUEST_DIRECTORY, options->directory);
	cpio_add(archive, GUEST_SHARES, FILE_MODE, options->shares.text, options->shares.size);
}

/* Finds a program as the guest's execvp() would, and returns its real path or NULL. */
static char *find_program(const char *name, const char *self, char *folders)
{
	const char *folder;

	if (strchr(name, '/'))
		return realpath(name, NULL);
	if (!strcmp(name, "muntin"))
		return strdup(self);
	while ((folder = strsep(&folders, ":"))) {
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%s/%s", *folder ? folder : ".", name);
		if (!access(path, X_OK))
			return realpath(path, NULL);
	}
	return NULL;
}

/* Each of ldd's lines that names a file reads "[NAME => ]/PATH (ADDRESS)". */
static bool add_libraries(FILE *archive, const char *program)
{
	struct strings arguments = { 0 }, lines = { 0 };
	bool added = true;

	strings_add_all(&arguments, (const char *[]){ "ldd", program, NULL });
	process_capture(&arguments, STDIN_FILENO, &lines, '\n');
	strings_for_each(line, &lines) {
		const char *start = strchr(line, '/'), *end = strrchr(line, '(');
		char path[PATH_MAX];

		if (!start || !end)
			continue;
		snprintf(path, sizeof(path), "%.*s", (int)(end - 1 - start), start);
		added = added && cpio_copy(archive, path, path);
	}
	strings_free(&arguments);
	strings_free(&lines);
	return added;
}

/* With no share to run from, the program and its libraries are copied to the same paths. */
static bool add_program(FILE *archive, const struct vm_options *options)
{
	char self[PATH_MAX], *folders, *program;
	bool added;

	if (!realpath("/proc/self/exe", self))
		return !cli_fail("cannot find this command's own file: %m");
	cpio_add(archive, GUEST_BIN "/muntin", S_IFLNK | 0777, self, strlen(self));
	if (!options->no_share) {
		add_text(archive, GUEST_PROGRAM, options->command[0]);
		return true;
	}

	folders = search_path();
	program = find_program(options->command[0], self, folders);
	free(folders);
	if (!program)
		return !cli_fail("cannot find the program %s", options->command[0]);
	add_text(archive, GUEST_PROGRAM, program);
	added = cpio_copy(archive, program, program) && add_libraries(archive, program);
	free(program);
	return added;
}

int initramfs_build(const struct vm_options *options, const struct assets *assets)
{
	int fd = memfd_create("initramfs", 0);
	FILE *archive = fd < 0 ? NULL : fdopen(dup(fd), "w");
	struct blob init = assets_init();
	bool built;

	if (!archive)
		return -cli_fail("cannot make the initramfs: %m");
	cpio_add(archive, "/init", S_IFREG | 0755, init.data, init.size);
	add_job(archive, options);
	built = add_modules(archive, &assets->modules) &&
		add_firmware(archive, options->firmware) && add_program(archive, options);
	cpio_finish(archive);

	if (fflush(archive) || ferror(archive))
		built = !cli_fail("cannot make the initramfs: %m");
	fclose(archive);
	return built ? fd : -1;
}
