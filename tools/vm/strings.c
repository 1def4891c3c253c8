// SPDX-License-Identifier: MIT
/* Lists of strings. Kept end to end with their zeros, they are also the guest's job files. */
#include <argz.h>
#include <stdarg.h>
#include <stdlib.h>

#include "vm.h"

const char *strings_next(const struct strings *list, const char *previous)
{
	return argz_next(list->text, list->size, previous);
}

void strings_add(struct strings *list, const char *format, ...)
{
	va_list args;
	char *item;
	int length;

	va_start(args, format);
	length = vasprintf(&item, format, args);
	va_end(args);
	if (length < 0 || argz_add(&list->text, &list->size, item))
		exit(cli_fail("out of memory"));
	free(item);
}

void strings_add_all(struct strings *list, const char *const *items)
{
	for (; *items; items++)
		strings_add(list, "%s", *items);
}

void strings_read(struct strings *list, FILE *file, char separator)
{
	size_t capacity = 0;
	char *item = NULL;
	ssize_t length;

	while ((length = getdelim(&item, &capacity, separator, file)) > 0)
		strings_add(list, "%.*s", (int)length - (item[length - 1] == separator), item);
	free(item);
}

void strings_free(struct strings *list)
{
	free(list->text);
	*list = (struct strings){ 0 };
}
