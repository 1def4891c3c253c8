/* SPDX-License-Identifier: MIT */
/*
 * Fuzzes the firmware image reader, which must take exactly the sound images and refuse the
 * rest with a cause. An input is the file, once a sound header has been XORed onto it. The
 * device is absent, so nothing boots: fuzz_device is the one that runs hostile instructions.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "accel.h"
#include "muntin_fw.h"
#include "sample.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool is_sound(const struct muntin_fw_header *image, size_t size)
{
	return size >= sizeof(*image) && size <= MUNTIN_BAR_FIRMWARE_SIZE &&
	       image->magic == MUNTIN_FW_MAGIC && image->major == MUNTIN_FW_MAJOR &&
	       image->size == size;
}

static bool is_taken(int fd)
{
	char path[32];
	const struct accel_device_options options = {
		.size = sizeof(options),
		.nr_cores = 1,
		.scratchpad_size = MUNTIN_MIN_SCRATCHPAD,
		.nr_threads = 1,
		.firmware = path,
		.faults = "absent",
	};
	struct accel_error error;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (accel_device_open("sim", &options, &error))
		abort();
	if (error.status == ACCEL_NO_DEVICE)
		return true;
	if ((error.status != ACCEL_BAD_FILE && error.status != ACCEL_UNSUPPORTED) ||
	    strncmp(error.message, path, strlen(path)) != 0)
		abort();
	return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* A last byte of 0xff stretches the file with zeros, to either side of the largest size. */
	bool stretched = size && data[size - 1] == 0xff && size < MUNTIN_BAR_FIRMWARE_SIZE;
	size_t length = stretched ? MUNTIN_BAR_FIRMWARE_SIZE + size % 3 - 1 : size;
	struct muntin_fw_header *image = calloc(1, sizeof(*image) + length);
	int fd;

	*image = (struct muntin_fw_header){
		.magic = MUNTIN_FW_MAGIC,
		.major = MUNTIN_FW_MAJOR,
		.size = length,
	};
	for (size_t i = 0; i < size; i++)
		((uint8_t *)image)[i] ^= data[i];
	fd = file_of(image, length);
	if (is_taken(fd) != is_sound(image, length))
		abort();
	close(fd);
	free(image);
	return 0;
}
