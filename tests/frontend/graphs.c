// SPDX-License-Identifier: MIT
/* Test graphs in the schema of torch._export.serde, with only the fields that the compiler reads. */
#include "graphs.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zip.h>

#include "accel.h"

json_t *meta(int dtype, const char *shape)
{
	json_t *given = json_loads(shape, 0, NULL), *sizes = json_array(), *strides = json_array();
	json_int_t stride = 1;

	for (size_t i = json_array_size(given); i-- > 0;) {
		json_int_t size = json_integer_value(json_array_get(given, i));

		json_array_insert_new(sizes, 0, integer(size));
		json_array_insert_new(strides, 0, integer(stride));
		stride *= size;
	}
	json_decref(given);
	return json_pack("{sisisososo}", "dtype", dtype, "layout", 7, "sizes", sizes, "strides",
			 strides, "storage_offset", integer(0));
}

json_t *tensor(const char *name)
{
	return json_pack("{s{ss}}", "as_tensor", "name", name);
}

json_t *integer(json_int_t value)
{
	return json_pack("{sI}", "as_int", value);
}

json_t *integers(const char *json)
{
	return json_pack("{so}", "as_ints", json_loads(json, 0, NULL));
}

json_t *program_create(void)
{
	return json_pack("{s{s{s[]s[]s[]s{}}s{s[]s[]}}s{sisi}}", "graph_module", "graph", "inputs",
			 "outputs", "nodes", "tensor_values", "signature", "input_specs",
			 "output_specs", "schema_version", "major", 8, "minor", 15);
}

json_t *program_graph(json_t *program)
{
	return json_object_get(json_object_get(program, "graph_module"), "graph");
}

static void append(json_t *program, const char *list, json_t *item)
{
	json_t *signature = json_object_get(json_object_get(program, "graph_module"), "signature");
	json_t *owner = strstr(list, "_specs") ? signature : program_graph(program);

	assert_int_equal(json_array_append_new(json_object_get(owner, list), item), 0);
}

static void declare(json_t *program, const char *name, json_t *type)
{
	json_object_set_new(json_object_get(program_graph(program), "tensor_values"), name, type);
}

void add_input(json_t *program, const char *name, json_t *type)
{
	declare(program, name, type);
	append(program, "inputs", tensor(name));
	append(program, "input_specs", json_pack("{s{so}}", "user_input", "arg", tensor(name)));
}

void add_parameter(json_t *program, const char *name, json_t *type)
{
	declare(program, name, type);
	append(program, "inputs", tensor(name));
	append(program, "input_specs",
	       json_pack("{s{s{ss}ss}}", "parameter", "arg", "name", name, "parameter_name", name));
}

void add_output(json_t *program, const char *name)
{
	append(program, "outputs", tensor(name));
	append(program, "output_specs", json_pack("{s{so}}", "user_output", "arg", tensor(name)));
}

json_t *add_node(json_t *program, const char *result, json_t *type, const char *op, ...)
{
	json_t *inputs = json_array(), *node;
	const char *name;
	va_list pairs;

	va_start(pairs, op);
	while ((name = va_arg(pairs, const char *)))
		json_array_append_new(inputs, json_pack("{ssso}", "name", name, "arg",
							va_arg(pairs, json_t *)));
	va_end(pairs);
	node = json_pack("{ss+sos[o]}", "target", "torch.ops.", op, "inputs", inputs, "outputs",
			 tensor(result));
	declare(program, result, type);
	append(program, "nodes", node);
	return node;
}

void write_zip(const char *path, const char *folder, const struct entry *entries, bool compressed)
{
	zip_t *zip = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);

	assert_non_null(zip);
	for (const struct entry *entry = entries; entry->name; entry++) {
		size_t size = entry->size ? entry->size : strlen(entry->data);
		char name[256];
		zip_int64_t index;

		snprintf(name, sizeof(name), "%s%s", folder, entry->name);
		index = zip_file_add(zip, name, zip_source_buffer(zip, entry->data, size, 0), 0);
		assert_true(index >= 0);
		zip_set_file_compression(zip, index, compressed ? ZIP_CM_DEFLATE : ZIP_CM_STORE, 1);
	}
	assert_int_equal(zip_close(zip), 0);
}

struct muntin_compiler *parse_program(json_t *program)
{
	struct muntin_compiler *compiler = muntin_compiler_create();
	char *text = json_dumps(program, JSON_COMPACT);

	if (muntin_compiler_parse(compiler, text, strlen(text)))
		fail_msg("%s", muntin_compiler_error(compiler));
	free(text);
	json_decref(program);
	return compiler;
}

int try_compile(struct muntin_compiler *compiler)
{
	int fd = memfd_create("model", MFD_CLOEXEC);
	int status = muntin_compiler_compile(compiler, fd);

	close(fd);
	return status;
}

void assert_error_has(const struct muntin_compiler *compiler, const char *text)
{
	if (!strstr(muntin_compiler_error(compiler), text))
		fail_msg("'%s' is not in: %s", text, muntin_compiler_error(compiler));
}

void assert_computes(struct muntin_compiler *compiler, const float *input, const float *expected,
		     size_t count)
{
	int fd = memfd_create("model", MFD_CLOEXEC);
	const struct accel_tensor *in, *out;
	struct accel_device *device;
	struct accel_model *model;
	struct accel_error error;
	float got[64];

	if (muntin_compiler_compile(compiler, fd))
		fail_msg("%s", muntin_compiler_error(compiler));
	device = accel_device_open("sim", NULL, &error);
	assert_non_null(device);
	model = accel_model_load_fd(device, fd, NULL, &error);
	assert_non_null(model);
	in = accel_model_tensor(model, ACCEL_INPUT, 0);
	out = accel_model_tensor(model, ACCEL_OUTPUT, 0);
	assert_int_equal(accel_model_write(model, in, input, in->size, &error), 0);
	assert_int_equal(accel_model_run(model, NULL, &error), 0);
	assert_int_equal(accel_model_read(model, out, got, count * sizeof(float), &error), 0);
	assert_memory_equal(got, expected, count * sizeof(float));
	accel_model_destroy(model);
	accel_device_close(device);
	close(fd);
}
