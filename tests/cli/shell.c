/* SPDX-License-Identifier: MIT */
/* Catches a shell command's output in memory files, so that the folder holds only its own. */
#include <libgen.h>
#include <limits.h>
#include <sys/wait.h>

#include "sample.h"
#include "shell.h"

struct outcome last;

static char folder[PATH_MAX];

void shell_init(const char *muntin)
{
	char resolved[PATH_MAX], *path;

	if (!realpath(muntin, resolved) ||
	    asprintf(&path, "%s:%s", dirname(resolved), getenv("PATH")) < 0)
		abort();
	setenv("PATH", path, 1);
	/* Or a sanitizer's report would pass for a refusal. */
	setenv("ASAN_OPTIONS", "exitcode=99", 1);
	setenv("UBSAN_OPTIONS", "halt_on_error=1:exitcode=99", 1);
	free(path);
}

int enter_folder(void **state)
{
	snprintf(folder, sizeof(folder), "%s/muntin test, é.XXXXXX", getenv("TMPDIR") ?: "/tmp");
	return !mkdtemp(folder) || chdir(folder) || setenv("TEST_FOLDER", folder, 1);
}

int leave_folder(void **state)
{
	return chdir("/") || shell("rm -r \"$TEST_FOLDER\"");
}

static void collect(int fd, char *text, size_t room)
{
	ssize_t size = pread(fd, text, room - 1, 0);

	assert_true(size >= 0);
	text[size] = '\0';
	close(fd);
}

int shell(const char *format, ...)
{
	int out = file_of("", 0), err = file_of("", 0), status;
	char command[1024];
	va_list args;
	pid_t child;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	child = fork();
	if (!child) {
		dup2(out, STDOUT_FILENO);
		dup2(err, STDERR_FILENO);
		execl("/bin/sh", "sh", "-c", command, NULL);
		_exit(127);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	collect(out, last.out, sizeof(last.out));
	collect(err, last.err, sizeof(last.err));
	last.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	return last.status;
}

void write_file(const char *path, const void *data, size_t size)
{
	FILE *file = fopen(path, "wb");

	assert_non_null(file);
	assert_int_equal(fwrite(data, 1, size, file), size);
	assert_false(fclose(file));
}
