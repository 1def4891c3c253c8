/* SPDX-License-Identifier: MIT */
/*
 * Fuzzes the devcoredump decoder. Each three bytes of an input are a position and a change,
 * and a byte that is left over says how much of the end to cut off.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "dump.h"
#include "dumps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sample_dump dump = sample_dump;
	size_t length = sizeof(dump) - (size % 3 ? data[size - 1] : 0);
	void *file = malloc(length);

	for (size_t i = 0; i + 3 <= size; i += 3)
		((uint8_t *)&dump)[(data[i] | data[i + 1] << 8) % sizeof(dump)] ^= data[i + 2];
	dump_print(memcpy(file, &dump, length), length, NULL);
	free(file);
	return 0;
}
