/* SPDX-License-Identifier: MIT */
/* Fuzzes the devcoredump decoder. Each three bytes of an input are a position and a change. */
#include <stdint.h>

#include "dump.h"
#include "dumps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sample_dump dump = sample_dump;

	for (size_t i = 0; i + 3 <= size; i += 3)
		((uint8_t *)&dump)[(data[i] | data[i + 1] << 8) % sizeof(dump)] ^= data[i + 2];
	dump_print(&dump, sizeof(dump), NULL);
	return 0;
}
