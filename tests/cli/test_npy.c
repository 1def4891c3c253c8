/* SPDX-License-Identifier: MIT */
/* The .npy reader: the ways in which people save one array give the same tensor, or the cause. */
#include <math.h>

#include "arrays.h"
#include "check.h"
#include "npy/npy.h"

#define ARRAY(type, ...) (const type[]){ __VA_ARGS__ }, sizeof((const type[]){ __VA_ARGS__ })

static const float six[] = { 1, 2, 3, 4, 5, 6 };
static struct npy_message message;
static uint64_t result[6];

static bool read_bytes(const void *bytes, size_t size, uint32_t dtype)
{
	const struct accel_tensor tensor = {
		.name = "x",
		.data = result,
		.size = 6 * muntin_dtype_size(dtype),
		.dtype = dtype,
		.rank = 3,
		.shape = { 1, 2, 3 },
	};
	FILE *file = fmemopen((void *)bytes, size, "r");
	bool read;

	memset(result, 0xaa, sizeof(result));
	read = npy_read(file, &tensor, &message);
	fclose(file);
	return read;
}

static bool read_as(uint32_t dtype, int format, const char *dictionary, const void *data,
		    size_t size)
{
	char *bytes;
	size_t length;
	FILE *file = open_memstream(&bytes, &length);
	bool read;

	put_array(file, format, dictionary, data, size);
	fclose(file);
	for (size_t cut = 1; cut < length; cut++)
		assert_false(read_bytes(bytes, cut, dtype));
	read = read_bytes(bytes, length, dtype);
	free(bytes);
	return read;
}

static void assert_six(const char *note, int format, const char *dictionary, const void *data,
		       size_t size)
{
	if (!read_as(MUNTIN_F32, format, dictionary, data, size))
		fail_msg("%s", message.text);
	assert_memory_equal(result, six, sizeof(six));
	assert_string_equal(message.text, note);
}

static void every_spelling_gives_the_same_tensor(void **state)
{
	for (int format = 1; format <= 3; format++)
		assert_six("", format, DICTIONARY("<f4", "(1, 2, 3)"), six, sizeof(six));
	assert_six("", 1, "{\"shape\":(1L,2L,3L,),\"descr\":\"f4\",\"fortran_order\":False}", six,
		   sizeof(six));
	assert_six("", 1, "{'descr': '<f4', 'fortran_order': True, 'shape': (1, 2, 3)}",
		   ARRAY(float, 1, 4, 2, 5, 3, 6));
	assert_six("", 1, DICTIONARY(">f4", "(1, 2, 3)"),
		   ARRAY(uint32_t, 0x803f, 0x40, 0x4040, 0x8040, 0xa040, 0xc040));
	assert_six("converted from float64 to float32", 1, DICTIONARY("<f8", "(1, 2, 3)"),
		   ARRAY(double, 1, 2, 3, 4, 5, 6));
	assert_six("converted from float16 to float32", 2,
		   "{'descr': '>f2', 'fortran_order': True, 'shape': (1, 2, 3)}",
		   ARRAY(uint16_t, 0x3c, 0x44, 0x40, 0x45, 0x42, 0x46));
	assert_six("converted from bfloat16 to float32", 1, DICTIONARY("<V2", "(1, 2, 3)"),
		   ARRAY(uint16_t, 0x3f80, 0x4000, 0x4040, 0x4080, 0x40a0, 0x40c0));
}

static void integers_convert_only_if_they_fit(void **state)
{
	assert_true(read_as(MUNTIN_S64, 1, DICTIONARY("<i4", "(1, 2, 3)"),
			    ARRAY(int32_t, -1, INT32_MIN, 3, 4, 5, 6)));
	assert_memory_equal(result, ((int64_t[]){ -1, INT32_MIN, 3, 4, 5, 6 }), sizeof(result));
	assert_true(read_as(MUNTIN_BOOL, 1, DICTIONARY("|b1", "(1, 2, 3)"),
			    ARRAY(uint8_t, 0, 1, 2, 255, 0, 1)));
	assert_memory_equal(result, "\0\1\1\1\0\1", 6);

	assert_false(read_as(MUNTIN_S32, 1, DICTIONARY("<i8", "(1, 2, 3)"),
			     ARRAY(int64_t, 0, 0, 1LL << 31, 0, 0, 0)));
	assert_holds(message.text, "element 2 is outside the range of int32");
	assert_false(read_as(MUNTIN_S64, 1, DICTIONARY("<u8", "(1, 2, 3)"),
			     ARRAY(uint64_t, UINT64_MAX, 0, 0, 0, 0, 0)));
	assert_false(read_as(MUNTIN_U8, 1, DICTIONARY("|i1", "(1, 2, 3)"),
			     ARRAY(int8_t, -1, 0, 0, 0, 0, 0)));
	assert_false(read_as(MUNTIN_BOOL, 1, DICTIONARY("|u1", "(1, 2, 3)"),
			     ARRAY(uint8_t, 2, 0, 0, 0, 0, 0)));
	assert_false(read_as(MUNTIN_F32, 1, DICTIONARY("<f8", "(1, 2, 3)"),
			     ARRAY(double, 0, 1e300, 0, 0, 0, 0)));
	assert_holds(message.text, "element 1 is outside the range of float32");
}

static double widen(uint16_t bits, uint32_t dtype)
{
	double value;

	assert_true(npy_convert(&value, npy_type_of(MUNTIN_F64), &bits, npy_type_of(dtype)));
	return value;
}

static uint16_t narrow(double value, uint32_t dtype)
{
	uint16_t bits;

	assert_true(npy_convert(&bits, npy_type_of(dtype), &value, npy_type_of(MUNTIN_F64)));
	return bits;
}

static void check_rounding(uint32_t dtype, uint16_t infinity, double smallest, double largest)
{
	assert_true(widen(1, dtype) == smallest && widen(infinity - 1, dtype) == largest);
	assert_int_equal(narrow(-INFINITY, dtype), 0x8000 | infinity);
	assert_true(isnan(widen(narrow(NAN, dtype), dtype)));
	for (uint16_t bits = 0; bits < infinity - 1; bits++) {
		double low = widen(bits, dtype), middle = (low + widen(bits + 1, dtype)) / 2;

		assert_int_equal(narrow(-low, dtype), 0x8000 | bits);
		assert_int_equal(narrow(nextafter(middle, 0), dtype), bits);
		assert_int_equal(narrow(middle, dtype), bits + (bits & 1));
		assert_int_equal(narrow(nextafter(middle, INFINITY), dtype), bits + 1);
	}
}

static void every_half_float_rounds_to_nearest_even(void **state)
{
	check_rounding(MUNTIN_F16, 0x7c00, 0x1p-24, 65504);
	check_rounding(MUNTIN_BF16, 0x7f80, 0x1p-133, 0x1.fep127);
}

static void a_refusal_names_its_cause(void **state)
{
	static const char *const cases[][2] = {
		{ DICTIONARY("<f4", "(1, 3, 2)"),
		  "its shape is 1x3x2, and the model's 'x' has shape 1x2x3" },
		{ DICTIONARY("<f4", "(2, 3)"), "add the batch dimension" },
		{ DICTIONARY("<f4", "()"), "its shape is scalar" },
		{ DICTIONARY("<f4", "(1, -2, 3)"), "damaged" },
		{ DICTIONARY("<f4", "(99999999999999999999,)"), "damaged" },
		{ DICTIONARY("<f4", "__import__('os')"), "damaged" },
		{ DICTIONARY("<i4", "(1, 2, 3)"), "it is int32, and the model's 'x' is float32" },
		{ DICTIONARY("<f8", "(1, 2, 3)"), "truncated" },
		{ DICTIONARY("|O", "(1, 2, 3)"), "pickled" },
		{ DICTIONARY("<c8", "(1, 2, 3)"), "'<c8'" },
		{ DICTIONARY("<f16", "(1, 2, 3)"), "'<f16'" },
		{ "{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (6,)}", "records" },
		{ "{'descr': '<f4', 'shape': (1, 2, 3)}", "damaged" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_false(read_as(MUNTIN_F32, 1, cases[i][0], six, sizeof(six)));
		assert_holds(message.text, cases[i][1]);
	}
	assert_false(read_as(MUNTIN_F32, 4, DICTIONARY("<f4", "(1, 2, 3)"), six, sizeof(six)));
	assert_holds(message.text, "format 4");
	assert_false(read_bytes("\x93NUMPY\2\0\xff\xff\xff\xff", 12, MUNTIN_F32));
	assert_holds(message.text, "past the limit");
	assert_false(read_bytes("PK\3\4 and the rest", 16, MUNTIN_F32));
	assert_holds(message.text, "numpy.savez");
	assert_false(read_bytes("\x89PNG\r\n\x1a\n and the rest", 20, MUNTIN_F32));
	assert_holds(message.text, "picture");
}

static void a_header_is_written_as_numpy_reads_it(void **state)
{
	static const char expected[] =
		"\x93NUMPY\1\0v\0{'descr': '|b1', 'fortran_order': False, 'shape': (5,), }";
	uint64_t shape[ACCEL_MAX_RANK] = { 5 };
	char text[NPY_WRITTEN_HEADER_MAX];

	assert_int_equal(npy_format_header(text, npy_type_of(MUNTIN_BOOL), 1, shape), 128);
	assert_memory_equal(text, expected, sizeof(expected) - 1);
	assert_true(text[126] == ' ' && text[127] == '\n');
	memset(shape, 0xff, sizeof(shape));
	assert_in_range(npy_format_header(text, npy_type_of(MUNTIN_F64), ACCEL_MAX_RANK, shape), 0,
			sizeof(text));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_spelling_gives_the_same_tensor),
		cmocka_unit_test(integers_convert_only_if_they_fit),
		cmocka_unit_test(every_half_float_rounds_to_nearest_even),
		cmocka_unit_test(a_refusal_names_its_cause),
		cmocka_unit_test(a_header_is_written_as_numpy_reads_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
