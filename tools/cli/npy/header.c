/* SPDX-License-Identifier: MIT */
/*
 * A .npy file's header: a magic number, a version, a length, and a Python dictionary
 * with the keys descr, fortran_order and shape, which is parsed and never evaluated.
 */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "npy.h"

#define MAGIC_SIZE (sizeof(NPY_MAGIC) - 1)
#define PREFIX_SIZE (MAGIC_SIZE + 4) /* with the version and a 16-bit length */
#define DATA_ALIGN 64
#define WORD_SIZE 32
#define DAMAGED "its header is damaged"
#define SAVE_IT "save each input with numpy.save"

static bool accept(const char **text, const char *token)
{
	*text += strspn(*text, " \t\r\n");
	if (strncmp(*text, token, strlen(token)) != 0)
		return false;
	*text += strlen(token);
	return true;
}

static bool parse_string(const char **text, char word[WORD_SIZE])
{
	const char *quote = accept(text, "'") ? "'" : accept(text, "\"") ? "\"" : NULL;
	size_t length = quote ? strcspn(*text, quote) : 0;

	if (!quote || length >= WORD_SIZE)
		return false;
	memcpy(word, *text, length);
	word[length] = '\0';
	*text += length;
	return accept(text, quote);
}

static bool parse_shape(const char **text, struct npy_header *header)
{
	header->rank = 0;
	if (!accept(text, "("))
		return false;
	while (!accept(text, ")")) {
		char *end;

		if (header->rank == NPY_MAX_RANK || !isdigit((unsigned char)**text))
			return false;
		errno = 0;
		header->shape[header->rank++] = strtoull(*text, &end, 10);
		/* Python 2 wrote its long integers so. */
		*text = end + (*end == 'L');
		if (errno || (!accept(text, ",") && **text != ')'))
			return false;
	}
	return true;
}

static bool parse_type(const char **text, struct npy_header *header, struct npy_message *message)
{
	char descr[WORD_SIZE];
	const char *code;

	if (accept(text, "["))
		return npy_refuse(message, "it holds records, not plain numbers; save one field");
	if (!parse_string(text, descr))
		return npy_refuse(message, DAMAGED);
	header->big_endian = descr[0] == '>';
	code = descr + strspn(descr, "<>|=");
	if (code[0] == 'O')
		return npy_refuse(
			message,
			"it holds pickled Python objects, which are never loaded; save an array of numbers");
	if (strlen(code) == 2)
		header->type = (struct npy_type){ (unsigned char)code[0], code[1] - '0' };
	if (strlen(code) != 2 || !npy_type_name(header->type))
		return npy_refuse(
			message,
			"its elements are of type '%s', and only booleans, integers and real floats of up to 64 bits are read",
			descr);
	return true;
}

static bool parse_dictionary(const char *text, struct npy_header *header,
			     struct npy_message *message)
{
	bool has_type = false, has_order = false, has_shape = false;
	char key[WORD_SIZE];
	bool sound = accept(&text, "{");

	while (sound && !accept(&text, "}")) {
		if (!parse_string(&text, key) || !accept(&text, ":"))
			return npy_refuse(message, DAMAGED);
		if (!strcmp(key, "descr")) {
			has_type = parse_type(&text, header, message);
			if (!has_type)
				return false;
		} else if (!strcmp(key, "fortran_order")) {
			header->fortran_order = accept(&text, "True");
			sound = has_order = header->fortran_order || accept(&text, "False");
		} else {
			sound = has_shape = !strcmp(key, "shape") && parse_shape(&text, header);
		}
		sound = sound && (accept(&text, ",") || *text == '}');
	}
	return (sound && has_type && has_order && has_shape) || npy_refuse(message, DAMAGED);
}

static const char *describe_foreign(const unsigned char *head, size_t size)
{
	if (!size)
		return "the file is empty";
	if (!memcmp(head, NPY_MAGIC, size < MAGIC_SIZE ? size : MAGIC_SIZE))
		return "the file is truncated, inside its header";
	if (!memcmp(head, "PK", 2))
		return "it is a zip archive, as numpy.savez and torch.save write; " SAVE_IT;
	if (!memcmp(head, "\x89PNG", 4) || !memcmp(head, "\xff\xd8\xff", 3))
		return "it is a picture; preprocess it as the model expects, and " SAVE_IT;
	if (!memcmp(head, "\x89MUN", 4))
		return "it is a compiled model, not an array";
	if (head[0] == 0x80)
		return "it is a pickle, which is never loaded; " SAVE_IT;
	if (!memcmp(head + 4, "\0\0\0\0{", 5))
		return "it is a safetensors file; " SAVE_IT;
	return "it is not a .npy file; " SAVE_IT;
}

static bool read_length(FILE *file, uint32_t *length, struct npy_message *message)
{
	unsigned char head[PREFIX_SIZE + 2] = { 0 };
	size_t size = fread(head, 1, PREFIX_SIZE, file);
	unsigned int major = head[MAGIC_SIZE];

	if (ferror(file))
		return npy_refuse(message, "cannot read it: %m");
	if (size < PREFIX_SIZE || memcmp(head, NPY_MAGIC, MAGIC_SIZE) != 0 ||
	    (major > 1 && fread(head + PREFIX_SIZE, 2, 1, file) != 1))
		return npy_refuse(message, "%s", describe_foreign(head, size));
	if (major < 1 || major > 3)
		return npy_refuse(message, "it is of .npy format %u, and only 1 to 3 are read",
				  major);
	memcpy(length, head + MAGIC_SIZE + 2, sizeof(*length));
	if (*length > NPY_MAX_HEADER)
		return npy_refuse(message, "its header has %u bytes, past the limit of %u", *length,
				  NPY_MAX_HEADER);
	return true;
}

bool npy_read_header(FILE *file, struct npy_header *header, struct npy_message *message)
{
	char text[NPY_MAX_HEADER + 1];
	uint32_t length;

	*header = (struct npy_header){ 0 };
	if (!read_length(file, &length, message))
		return false;
	if (fread(text, 1, length, file) != length)
		return npy_refuse(message, "the file is truncated, inside its header");
	text[length] = '\0';
	return parse_dictionary(text, header, message);
}

size_t npy_format_header(char text[NPY_WRITTEN_HEADER_MAX], struct npy_type type, unsigned int rank,
			 const uint64_t *shape)
{
	char *next = text + PREFIX_SIZE;
	uint16_t length;

	next += sprintf(next, "{'descr': '%c%c%u', 'fortran_order': False, 'shape': (",
			type.size == 1 ? '|' : '<', type.kind, type.size);
	for (unsigned int i = 0; i < rank; i++)
		next += sprintf(next, "%s%" PRIu64, i ? ", " : "", shape[i]);
	next += sprintf(next, "%s), }", rank == 1 ? "," : "");
	while ((next + 1 - text) % DATA_ALIGN)
		*next++ = ' ';
	*next++ = '\n';

	length = next - text - PREFIX_SIZE;
	memcpy(text, NPY_MAGIC "\1\0", MAGIC_SIZE + 2);
	memcpy(text + MAGIC_SIZE + 2, &length, sizeof(length));
	return next - text;
}
