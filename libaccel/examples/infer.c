/* SPDX-License-Identifier: MIT */
/*
 * Runs a compiled model on raw tensors, and prints the position of its largest output.
 *
 *	cc infer.c $(pkg-config --cflags --libs libaccel) -o infer
 *	./infer model.mun image.bin
 *
 * Each file holds one input's elements in row-major order, as NumPy's tofile() writes them.
 */
#include <accel.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void die(const char *message)
{
	fprintf(stderr, "infer: %s\n", message);
	exit(EXIT_FAILURE);
}

/* A tensor's data is the device's own copy, so the file is read straight into it. */
static void read_input(const struct accel_tensor *input, const char *path)
{
	FILE *file = fopen(path, "rb");

	if (!file || fread(input->data, 1, input->size, file) != input->size ||
	    fgetc(file) != EOF) {
		fprintf(stderr, "infer: '%s' needs a file of %" PRIu64 " bytes, which %s is not\n",
			input->name, input->size, path);
		exit(EXIT_FAILURE);
	}
	fclose(file);
}

static void print_largest(const struct accel_tensor *output)
{
	const float *values;
	size_t best = 0;

	if (!output || output->dtype != MUNTIN_F32 || !output->size)
		die("the model's first output is not an array of float32");
	values = output->data;
	for (size_t i = 1; i < output->size / sizeof(*values); i++)
		if (values[i] > values[best])
			best = i;
	printf("largest: %zu (%g)\n", best, values[best]);
}

int main(int argc, char **argv)
{
	struct accel_device *device;
	struct accel_model *model;
	struct accel_error error;
	char *report;

	if (argc < 2)
		die("usage: infer MODEL.mun INPUT.bin...");
	device = accel_device_open("auto", NULL, &error);
	if (!device)
		die(error.message);
	model = accel_model_load(device, argv[1], NULL, &error);
	if (!model)
		die(error.message);

	if (accel_model_count(model, ACCEL_INPUT) != (unsigned int)argc - 2)
		die("give one file for each input; 'muntin inspect' lists them");
	for (int i = 2; i < argc; i++)
		read_input(accel_model_tensor(model, ACCEL_INPUT, i - 2), argv[i]);
	if (accel_model_run(model, NULL, &error))
		die(error.message);
	print_largest(accel_model_tensor(model, ACCEL_OUTPUT, 0));

	report = accel_model_report(model, 0, &error);
	if (!report)
		die(error.message);
	puts(report);

	accel_free(report);
	accel_model_destroy(model);
	accel_device_close(device);
	return EXIT_SUCCESS;
}
