// SPDX-License-Identifier: MIT
/* The "newc" cpio format: thirteen hexadecimal fields, a name and data, each padded to 4 bytes. */
#include "cpio.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli.h"

static void pad(FILE *archive)
{
	while (ftell(archive) % 4 > 0 && !ferror(archive))
		fputc(0, archive);
}

/* Inode, owner, time and device numbers are zero, and there is one link. */
static void add_entry(FILE *archive, const char *name, int name_length, mode_t mode,
		      const void *data, size_t size)
{
	fprintf(archive, "070701%08x%08x%016x%08x%08x%08zx%032x%08x%08x%.*s%c", 0, mode, 0, 1, 0,
		size, 0, name_length + 1, 0, name_length, name, 0);
	pad(archive);
	if (size)
		fwrite(data, 1, size, archive);
	pad(archive);
}

void cpio_add(FILE *archive, const char *path, mode_t mode, const void *data, size_t size)
{
	const char *name = path + 1;

	for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
		add_entry(archive, name, (int)(slash - name), S_IFDIR | 0755, NULL, 0);
	add_entry(archive, name, (int)strlen(name), mode, data, size);
}

bool cpio_copy(FILE *archive, const char *path, const char *source)
{
	FILE *file = fopen(source, "r");
	char *data = NULL;
	size_t size = 0;
	FILE *copy = open_memstream(&data, &size);
	bool copied = file && copy;

	while (copied && !feof(file)) {
		char block[1 << 16];
		size_t count = fread(block, 1, sizeof(block), file);

		copied = !ferror(file) && fwrite(block, 1, count, copy) == count;
	}
	if (!copied)
		cli_fail("cannot read %s: %m", source);
	if (file)
		fclose(file);
	if (copy)
		fclose(copy);
	if (copied)
		cpio_add(archive, path, S_IFREG | 0755, data, size);
	free(data);
	return copied;
}

void cpio_finish(FILE *archive)
{
	static const char trailer[] = "TRAILER!!!";

	add_entry(archive, trailer, sizeof(trailer) - 1, 0, NULL, 0);
}
