/* SPDX-License-Identifier: MIT */
/*
 * Fuzzes the .npy reader. The tensor takes its shape from the file, so that the elements are
 * reached, and is read as every type. It starts from the files in arrays/.
 */
#include <stdlib.h>
#include <string.h>

#include "npy/npy.h"

#define MAX_ELEMENTS 4096

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Gives a scalar if the file's shape will not do. Returns the number of elements. */
static uint64_t copy_shape(FILE *file, struct accel_tensor *tensor)
{
	struct npy_message message;
	struct npy_header header;
	uint64_t count = 1;

	if (!npy_read_header(file, &header, &message) || header.rank > ACCEL_MAX_RANK)
		return 1;
	for (unsigned int i = 0; i < header.rank; i++)
		if (__builtin_mul_overflow(count, header.shape[i], &count) || count > MAX_ELEMENTS)
			return 1;
	tensor->rank = header.rank;
	memcpy(tensor->shape, header.shape, sizeof(tensor->shape));
	return count;
}

static void read_as_every_type(void *bytes, size_t size)
{
	struct accel_tensor tensor = { .name = "x" };
	FILE *file = fmemopen(bytes, size, "r");
	uint64_t count = copy_shape(file, &tensor);
	struct npy_message message;

	for (; tensor.dtype < MUNTIN_NR_DTYPES; tensor.dtype++) {
		tensor.size = count * muntin_dtype_size(tensor.dtype);
		tensor.data = malloc(tensor.size ?: 1);
		rewind(file);
		if (!npy_read(file, &tensor, &message) && !*message.text)
			abort();
		free(tensor.data);
	}
	fclose(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size)
		read_as_every_type((void *)data, size);
	return 0;
}
