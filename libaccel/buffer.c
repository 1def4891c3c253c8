/* SPDX-License-Identifier: MIT */
/* Buffers: counted, so that a job keeps its memory after the caller lets go of it. */
#include <inttypes.h>
#include <stdlib.h>

#include "backend.h"
#include "muntin_regs.h"

/* Hands out a copy of a buffer that the back end has filled in. */
static struct accel_buffer *adopt(struct accel_buffer *made, struct accel_error *error)
{
	struct accel_buffer *buffer = allocate(sizeof(*buffer), error);

	if (!buffer) {
		made->device->backend->buffer_free(made);
		return NULL;
	}
	*buffer = *made;
	buffer->references = 1;
	buffer->device = reference(made->device);
	return buffer;
}

struct accel_buffer *accel_buffer_create(struct accel_device *device, uint64_t size, uint32_t flags,
					 struct accel_error *error)
{
	struct accel_buffer buffer = { .device = device, .flags = flags };

	if (check_flags(flags, ACCEL_BUFFER_READ_ONLY, error))
		return NULL;
	if (!size || size >> MUNTIN_VA_BITS) {
		error_set(error, ACCEL_INVALID, "a buffer cannot have %" PRIu64 " bytes", size);
		return NULL;
	}
	buffer.size = (size + MUNTIN_PAGE_SIZE - 1) & ~(MUNTIN_PAGE_SIZE - 1);
	return device->backend->buffer_create(&buffer, error) ? NULL : adopt(&buffer, error);
}

void accel_buffer_destroy(struct accel_buffer *buffer)
{
	if (!unreference(buffer))
		return;
	buffer->device->backend->buffer_free(buffer);
	accel_device_close(buffer->device);
	free(buffer);
}

void *accel_buffer_data(const struct accel_buffer *buffer)
{
	return buffer->data;
}

uint64_t accel_buffer_address(const struct accel_buffer *buffer)
{
	return buffer->address;
}

uint64_t accel_buffer_size(const struct accel_buffer *buffer)
{
	return buffer->size;
}

int accel_buffer_export(struct accel_buffer *buffer, int *fd, struct accel_error *error)
{
	const struct backend_sharing *sharing = device_sharing(buffer->device, error);

	return sharing ? sharing->buffer_export(buffer, fd, error) : ACCEL_UNSUPPORTED;
}

struct accel_buffer *accel_buffer_import(struct accel_device *device, int fd,
					 struct accel_error *error)
{
	const struct backend_sharing *sharing = device_sharing(device, error);
	struct accel_buffer buffer = { .device = device };

	return !sharing || sharing->buffer_import(&buffer, fd, error) ? NULL :
									adopt(&buffer, error);
}
