/* SPDX-License-Identifier: MIT */
/*
 * Reads a .npy file into a tensor. The usual file goes straight to its place. Any other
 * is streamed element by element, so no file can ask for memory, and a pipe will do.
 */
#include <inttypes.h>
#include <string.h>

#include "npy.h"

const char *npy_shape_text(char text[SHAPE_TEXT_SIZE], unsigned int rank, const uint64_t *shape)
{
	int used = 0;

	snprintf(text, SHAPE_TEXT_SIZE, "scalar");
	for (unsigned int i = 0; i < rank && used < SHAPE_TEXT_SIZE; i++)
		used += snprintf(text + used, SHAPE_TEXT_SIZE - used, "%s%" PRIu64, i ? "x" : "",
				 shape[i]);
	return text;
}

static bool is_same_shape(unsigned int rank, const uint64_t *shape, unsigned int other_rank,
			  const uint64_t *other)
{
	return rank == other_rank && !memcmp(shape, other, rank * sizeof(*shape));
}

static bool check_shape(const struct npy_header *header, const struct accel_tensor *tensor,
			struct npy_message *message)
{
	char has[SHAPE_TEXT_SIZE], needs[SHAPE_TEXT_SIZE];
	bool lacks_batch =
		tensor->rank && tensor->shape[0] == 1 &&
		is_same_shape(header->rank, header->shape, tensor->rank - 1, tensor->shape + 1);

	if (is_same_shape(header->rank, header->shape, tensor->rank, tensor->shape))
		return true;
	return npy_refuse(message, "its shape is %s, and the model's '%s' has shape %s%s",
			  npy_shape_text(has, header->rank, header->shape), tensor->name,
			  npy_shape_text(needs, tensor->rank, tensor->shape),
			  lacks_batch ? "; add the batch dimension, with array[None]" : "");
}

static bool refuse_short(FILE *file, struct npy_message *message)
{
	if (ferror(file))
		return npy_refuse(message, "cannot read it: %m");
	return npy_refuse(message, "the file is truncated: it has fewer elements than its shape");
}

/* Where the tensor keeps the element that a file in Fortran order has at `position`. */
static uint64_t row_major_position(const struct accel_tensor *tensor, uint64_t position)
{
	uint64_t place = 0;

	for (unsigned int i = 0; i < tensor->rank; i++) {
		place = place * tensor->shape[i] + position % tensor->shape[i];
		position /= tensor->shape[i];
	}
	return place;
}

static bool read_each(FILE *file, const struct npy_header *header,
		      const struct accel_tensor *tensor, struct npy_message *message)
{
	struct npy_type from = header->type, to = npy_type_of(tensor->dtype);

	for (uint64_t i = 0; i < tensor->size / to.size; i++) {
		uint64_t place = header->fortran_order ? row_major_position(tensor, i) : i,
			 bits = 0;

		if (fread_unlocked(&bits, from.size, 1, file) != 1)
			return refuse_short(file, message);
		if (header->big_endian)
			bits = __builtin_bswap64(bits) >> (64 - 8 * from.size);
		if (!npy_convert((char *)tensor->data + place * to.size, to, &bits, from))
			return npy_refuse(
				message,
				"element %" PRIu64
				" is outside the range of %s, the type of the model's '%s'",
				place, npy_type_name(to), tensor->name);
	}
	return true;
}

static bool read_elements(FILE *file, const struct npy_header *header,
			  const struct accel_tensor *tensor, struct npy_message *message)
{
	struct npy_type from = header->type, to = npy_type_of(tensor->dtype);
	bool same = from.kind == to.kind && from.size == to.size;

	if (npy_is_float(from) != npy_is_float(to))
		return npy_refuse(message,
				  "it is %s, and the model's '%s' is %s; convert it with astype()",
				  npy_type_name(from), tensor->name, npy_type_name(to));
	if (!same)
		snprintf(message->text, sizeof(message->text), "converted from %s to %s",
			 npy_type_name(from), npy_type_name(to));
	/* A boolean's byte may be anything in a file, and only 0 or 1 on the device. */
	if (!same || header->big_endian || header->fortran_order || to.kind == NPY_BOOL)
		return read_each(file, header, tensor, message);
	return fread(tensor->data, 1, tensor->size, file) == tensor->size ||
	       refuse_short(file, message);
}

bool npy_read(FILE *file, const struct accel_tensor *tensor, struct npy_message *message)
{
	struct npy_header header;

	message->text[0] = '\0';
	if (!npy_read_header(file, &header, message) || !check_shape(&header, tensor, message) ||
	    !read_elements(file, &header, tensor, message))
		return false;
	return fgetc(file) == EOF ||
	       npy_refuse(message, "more follows its array; save one array to a file");
}
