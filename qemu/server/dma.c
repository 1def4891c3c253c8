// SPDX-License-Identifier: MIT
/*
 * Guest RAM arrives as a file, and DMA is a plain copy from its mapping.
 *
 * Behind an IOMMU the client offers each page on its own, far more of them than
 * a process may have mappings. So a file is mapped once, whole, and a range is
 * a counted reference into it.
 */
#include "dma.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct dma_file {
	LIST_ENTRY(dma_file) link;
	dev_t device;
	ino_t inode;
	size_t size;
	bool writable;
	uint8_t *memory;
	size_t nr_ranges;
};

struct dma_range {
	uint64_t first; /* bus addresses, inclusive so that none overflows */
	uint64_t last;
	struct dma_file *file;
	uint64_t offset;
};

/* Returns NULL with errno set. */
static struct dma_file *file_get(struct dma_space *space, int fd, const struct stat *status,
				 bool writable)
{
	struct dma_file *file;

	for (file = LIST_FIRST(&space->files); file; file = LIST_NEXT(file, link)) {
		if (file->device == status->st_dev && file->inode == status->st_ino &&
		    file->size == (size_t)status->st_size && file->writable == writable) {
			file->nr_ranges++;
			return file;
		}
	}

	file = malloc(sizeof(*file));
	if (!file)
		return NULL;
	*file = (struct dma_file){
		.device = status->st_dev,
		.inode = status->st_ino,
		.size = status->st_size,
		.writable = writable,
		.memory = mmap(NULL, status->st_size, PROT_READ | (writable ? PROT_WRITE : 0),
			       MAP_SHARED, fd, 0),
		.nr_ranges = 1,
	};
	if (file->memory == MAP_FAILED) {
		free(file);
		return NULL;
	}
	LIST_INSERT_HEAD(&space->files, file, link);
	return file;
}

static void file_put(struct dma_file *file)
{
	if (--file->nr_ranges)
		return;
	LIST_REMOVE(file, link);
	munmap(file->memory, file->size);
	free(file);
}

/* Ranges in the tree are disjoint, so a search finds one that overlaps its key. */
static int range_compare(const void *left, const void *right)
{
	const struct dma_range *a = left, *b = right;

	return (a->first > b->last) - (a->last < b->first);
}

static struct dma_range *range_find(struct dma_space *space, uint64_t first, uint64_t last)
{
	struct dma_range key = { .first = first, .last = last };
	struct dma_range **node = tfind(&key, &space->ranges, range_compare);

	return node ? *node : NULL;
}

static int range_show(struct dma_space *space, const struct dma_range *range)
{
	return muntin_device_map(space->device, range->first, range->last - range->first + 1,
				 range->file->memory + range->offset, range->file->writable);
}

static void range_hide(struct dma_space *space, const struct dma_range *range)
{
	muntin_device_unmap(space->device, range->first, range->last - range->first + 1);
}

static void range_free(struct dma_space *space, struct dma_range *range)
{
	tdelete(range, &space->ranges, range_compare);
	file_put(range->file);
	free(range);
}

int dma_map(struct dma_space *space, uint64_t address, uint64_t size, int fd, uint64_t offset,
	    bool writable)
{
	struct dma_range *range;
	struct stat status;
	int error = 0;

	if (fstat(fd, &status))
		return -errno;
	if (offset > (uint64_t)status.st_size || size > status.st_size - offset)
		return -EINVAL;
	if (range_find(space, address, address + size - 1))
		return -EEXIST;

	struct dma_file *file = file_get(space, fd, &status, writable);

	if (!file)
		return -errno;
	range = malloc(sizeof(*range));
	if (!range) {
		file_put(file);
		return -ENOMEM;
	}
	*range = (struct dma_range){ address, address + size - 1, file, offset };

	if (!tsearch(range, &space->ranges, range_compare))
		error = -ENOMEM;
	else if (space->enabled)
		error = range_show(space, range);
	if (error)
		range_free(space, range);
	return error;
}

void dma_unmap(struct dma_space *space, uint64_t first, uint64_t last)
{
	struct dma_range *range;

	while ((range = range_find(space, first, last))) {
		if (space->enabled)
			range_hide(space, range);
		range_free(space, range);
	}
}

struct dma_walk {
	struct dma_space *space;
	int error;
};

static void follow_enable(const void *node, VISIT visit, void *opaque)
{
	const struct dma_range *range = *(struct dma_range *const *)node;
	struct dma_walk *walk = opaque;

	if (visit != postorder && visit != leaf)
		return;
	if (!walk->space->enabled)
		range_hide(walk->space, range);
	else if (!walk->error)
		walk->error = range_show(walk->space, range);
}

int dma_enable(struct dma_space *space, bool enabled)
{
	struct dma_walk walk = { .space = space };

	if (space->enabled == enabled)
		return 0;
	space->enabled = enabled;
	twalk_r(space->ranges, follow_enable, &walk);
	return walk.error;
}
