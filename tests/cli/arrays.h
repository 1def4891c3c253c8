/* SPDX-License-Identifier: MIT */
/* Writes .npy files for the tests, apart from the command's own writer. */
#ifndef TEST_ARRAYS_H
#define TEST_ARRAYS_H

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define DICTIONARY(type, shape) \
	"{'descr': '" type "', 'fortran_order': False, 'shape': " shape ", }\n"

static inline void put_array(FILE *file, int format, const char *dictionary, const void *data,
			     size_t size)
{
	uint32_t length = strlen(dictionary);

	fprintf(file, "\x93NUMPY%c%c", format, 0);
	fwrite(&length, format == 1 ? 2 : 4, 1, file);
	fputs(dictionary, file);
	fwrite(data, 1, size, file);
}

#endif
