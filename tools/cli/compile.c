/* SPDX-License-Identifier: MIT */
/* `muntin compile` and `muntin shapes`: the compiler's options, as a command line. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "muntin_compiler.h"
#include "muntin_model.h"
#include "output.h"
#include "syncer.h"

static const char compile_help[] =
	"Usage: muntin compile MODEL.pt2 -o MODEL.mun [OPTION]...\n"
	"  or:  muntin compile MODEL.onnx -o MODEL.mun [OPTION]...\n"
	"  or:  muntin compile ENTRY=MODEL.pt2... -o MODEL.mun [OPTION]...\n"
	"Compile an ONNX model, or a file from torch.export.save or muntin.export, for the\n"
	"device. Several files become entry points that share their weights, and by name the\n"
	"buffers that they write.\n\n"
	"  -o, --output FILE  the model file to write\n"
	"  --precision P      fp32 keeps the model's own types, and is the default; bf16 makes\n"
	"                     weights and activations bfloat16, but not inputs and outputs\n"
	"  --weights W        round matrices to int8, with a scale for each output channel, or to\n"
	"                     int4, with one for every 32 weights; activations stay as they are\n"
	"  --shape NAME=SIZES an input's sizes, such as x=1x3x224x224, where the export left\n"
	"                     them dynamic; by default those that it was traced with.\n"
	"                     ENTRY:NAME=SIZES is for one entry alone. In an ONNX model,\n"
	"                     NAME may also be a named dimension\n"
	"  --integer NAME=N   the value of a dynamic integer input\n" CLI_HARDWARE_HELP
	"  --kernel OP=FILE.c[:FUNCTION]\n"
	"                     compute an operator, such as demo::rbf, by a kernel of your own\n"
	"  --skip PASSES      optimising passes to leave out, with commas between, or all\n"
	"  --print-ir         print the graph after lowering and after each pass\n"
	"  --print-plan       print each stage: its layers, split, tiles, memory and estimate\n\n"
	"Example:\n"
	"  muntin compile swin.pt2 -o swin.mun --precision bf16\n";

static const char shapes_help[] =
	"Usage: muntin shapes MODEL.pt2\n"
	"  or:  muntin shapes MODEL.onnx\n"
	"List a graph's inputs, with the symbols and constraints of their dynamic sizes.\n\n"
	"Example:\n"
	"  muntin shapes bert.pt2\n"
	"  muntin compile bert.pt2 -o bert.mun --shape input_ids=1x128\n";

/* A --shape, or with rank -1 an --integer. */
struct binding {
	const char *name;
	int rank;
	int64_t size[MUNTIN_MAX_RANK];
};

struct entry {
	const char *name; /* NULL for a file that is given alone */
	const char *path;
};

struct request {
	struct entry entries[MUNTIN_MODEL_MAX_ENTRIES];
	unsigned int nr_entries;
	const char *input; /* what messages name: the file, or if there are several the output */
	const char *output;
	const char *precision;
	const char *weights;
	const char *skip;
	struct muntin_machine hardware;
	char **kernels; /* as they were given */
	unsigned int nr_kernels;
	struct binding *bindings;
	unsigned int nr_bindings;
	bool print_ir, print_plan;
	bool help;
};

/* Cuts NAME=VALUE in two, and returns the value. */
static char *start_binding(char *text, struct binding *binding)
{
	char *equals = strrchr(text, '=');

	if (!equals || equals == text)
		return NULL;
	*equals = '\0';
	binding->name = text;
	return equals + 1;
}

static bool parse_shape(char *text, struct binding *binding)
{
	char *next = start_binding(text, binding);

	errno = 0;
	while (next && isdigit((unsigned char)*next) && binding->rank < MUNTIN_MAX_RANK) {
		binding->size[binding->rank++] = strtoll(next, &next, 10);
		if (!*next && !errno)
			return true;
		next = *next == 'x' || *next == ',' ? next + 1 : NULL;
	}
	cli_usage("--shape takes a name and up to %d sizes, as in x=1x3x224x224", MUNTIN_MAX_RANK);
	return false;
}

static bool parse_integer(char *text, struct binding *binding)
{
	char *value = start_binding(text, binding), *end = value;

	errno = 0;
	binding->rank = -1;
	binding->size[0] = value ? strtoll(value, &end, 10) : 0;
	if (end != value && !*end && !errno)
		return true;
	cli_usage("--integer takes a name and a value, as in steps=4");
	return false;
}

static bool parse_option(int option, struct request *request)
{
	switch (option) {
	case 'o':
		request->output = optarg;
		return true;
	case 'p':
		request->precision = optarg;
		return true;
	case 'W':
		request->weights = optarg;
		return true;
	case 's':
		return parse_shape(optarg, &request->bindings[request->nr_bindings++]);
	case 'n':
		return parse_integer(optarg, &request->bindings[request->nr_bindings++]);
	case 'w':
		return cli_parse_hardware(optarg, &request->hardware);
	case 'K':
		request->kernels[request->nr_kernels++] = optarg;
		return true;
	case 'k':
		request->skip = optarg;
		return true;
	case 'i':
		request->print_ir = true;
		return true;
	case 'P':
		request->print_plan = true;
		return true;
	case 'h':
		request->help = true;
		return true;
	default:
		cli_try_help();
		return false;
	}
}

/* An argument that names a file is a path, even if it has '=' in it. */
static int parse_entries(char **arguments, unsigned int count, struct request *request)
{
	if (!count || count > MUNTIN_MODEL_MAX_ENTRIES)
		return cli_usage("give one .pt2 or .onnx file, or up to %d as ENTRY=FILE",
				 MUNTIN_MODEL_MAX_ENTRIES);
	for (unsigned int i = 0; i < count; i++) {
		char *equals = access(arguments[i], F_OK) ? strchr(arguments[i], '=') : NULL;

		if (!equals && count > 1)
			return cli_usage("give one .pt2 or .onnx file, or name each: ENTRY=%s",
					 arguments[i]);
		request->entries[i] = (struct entry){ .path = arguments[i] };
		if (equals) {
			*equals = '\0';
			request->entries[i] = (struct entry){ arguments[i], equals + 1 };
		}
	}
	request->nr_entries = count;
	request->input = count > 1 ? request->output : request->entries[0].path;
	return CLI_OK;
}

const struct option *compile_options(void)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "precision", required_argument, NULL, 'p' },
		{ "weights", required_argument, NULL, 'W' },
		{ "shape", required_argument, NULL, 's' },
		{ "integer", required_argument, NULL, 'n' },
		{ "hardware", required_argument, NULL, 'w' },
		{ "kernel", required_argument, NULL, 'K' },
		{ "skip", required_argument, NULL, 'k' },
		{ "print-ir", no_argument, NULL, 'i' },
		{ "print-plan", no_argument, NULL, 'P' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	return options;
}

static int parse(int argc, char **argv, struct request *request)
{
	int option;

	while ((option = getopt_long(argc, argv, "o:h", compile_options(), NULL)) != -1)
		if (!parse_option(option, request))
			return CLI_USAGE;
	if (request->help)
		return CLI_OK;
	if (optind < argc && !request->output)
		return cli_usage("say where to write the model, with -o MODEL.mun");
	return parse_entries(argv + optind, argc - optind, request);
}

static void print_ir(void *opaque, const char *pass, const char *text)
{
	cli_progress_end();
	printf("# after %s\n%s\n", pass, text);
}

static void print_plan(void *opaque, const char *text)
{
	cli_progress_end();
	fputs(text, stdout);
}

/* Text that names a file is a path, even if it has ':' in it. */
static int add_kernel(struct muntin_compiler *compiler, char *op)
{
	char *path = strchr(op, '='), *function;

	if (!path)
		return cli_usage("--kernel takes an operator and a file, as in demo::rbf=rbf.c");
	*path++ = '\0';
	function = access(path, F_OK) ? strrchr(path, ':') : NULL;
	if (function)
		*function++ = '\0';
	if (muntin_compiler_add_kernel(compiler, op, path, function))
		return cli_fail("%s", muntin_compiler_error(compiler));
	return CLI_OK;
}

static int set_options(struct muntin_compiler *compiler, const struct request *request)
{
	if (muntin_compiler_set_precision(compiler, request->precision) ||
	    muntin_compiler_set_weights(compiler, request->weights) ||
	    muntin_compiler_skip_passes(compiler, request->skip) ||
	    muntin_compiler_print_ir(compiler, request->print_ir ? print_ir : NULL, NULL) ||
	    muntin_compiler_print_plan(compiler, request->print_plan ? print_plan : NULL, NULL) ||
	    muntin_compiler_set_machine(compiler, muntin_machine_write(&request->hardware).text))
		return cli_usage("%s", muntin_compiler_error(compiler));
	for (unsigned int i = 0; i < request->nr_kernels; i++) {
		int status = add_kernel(compiler, request->kernels[i]);

		if (status)
			return status;
	}
	return CLI_OK;
}

/* The input of this entry that a binding is for, or NULL if it is for another entry. */
static const char *bound_input(const struct request *request, const struct entry *entry,
			       const struct binding *binding)
{
	for (const struct entry *named = request->entries;
	     named < request->entries + request->nr_entries && named->name; named++) {
		size_t length = strlen(named->name);

		if (!strncmp(binding->name, named->name, length) && binding->name[length] == ':')
			return named == entry ? binding->name + length + 1 : NULL;
	}
	return binding->name;
}

static int open_entry(struct muntin_compiler *compiler, const struct entry *entry)
{
	if (entry->name && muntin_compiler_begin_entry(compiler, entry->name))
		return cli_usage("%s", muntin_compiler_error(compiler));
	cli_progress("Reading %s", entry->path);
	if (muntin_compiler_open(compiler, entry->path))
		return cli_fail("%s: %s", entry->path, muntin_compiler_error(compiler));
	return CLI_OK;
}

static int bind_entry(struct muntin_compiler *compiler, const struct request *request,
		      const struct entry *entry)
{
	int failed = 0;

	for (unsigned int i = 0; !failed && i < request->nr_bindings; i++) {
		const struct binding *binding = &request->bindings[i];
		const char *name = bound_input(request, entry, binding);

		if (name && binding->rank < 0)
			failed = muntin_compiler_set_integer(compiler, name, binding->size[0]);
		else if (name)
			failed = muntin_compiler_set_shape(compiler, name, binding->rank,
							   binding->size);
	}
	return failed ? cli_fail("%s: %s", entry->path, muntin_compiler_error(compiler)) : CLI_OK;
}

static int compile_to(struct muntin_compiler *compiler, const struct request *request, int fd)
{
	cli_progress("Compiling %s", request->input);
	if (muntin_compiler_compile(compiler, fd))
		return cli_fail("%s: %s", request->input, muntin_compiler_error(compiler));
	if (muntin_compiler_note(compiler))
		cli_note("note: %s", muntin_compiler_note(compiler));
	cli_progress("Writing %s", request->output);
	return CLI_OK;
}

/* The compiler seeks, which it cannot in a pipe or a log, so those get a copy. */
static int compile_and_pour(struct muntin_compiler *compiler, const struct request *request,
			    struct output *output)
{
	FILE *draft = temporary_file();
	char chunk[1 << 16];
	size_t size;
	int status;

	if (!draft)
		return cli_fail("cannot make a temporary file: %m");
	status = compile_to(compiler, request, fileno(draft));
	rewind(draft);
	while (!status && (size = fread(chunk, 1, sizeof(chunk), draft)))
		status = output_write(output, chunk, size);
	if (!status && ferror(draft))
		status = cli_fail("cannot read a temporary file: %m");
	fclose(draft);
	return status;
}

/* Makes an entry of each program in the file that was just opened. */
static int read_programs(struct muntin_compiler *compiler, const struct request *alone)
{
	struct request request = *alone;
	int status = CLI_OK;
	const char *name;

	if (muntin_compiler_program(compiler, MUNTIN_MODEL_MAX_ENTRIES))
		return cli_fail("%s has over %d programs; choose among them with NAME=%s",
				alone->input, MUNTIN_MODEL_MAX_ENTRIES, alone->input);
	for (request.nr_entries = 0;
	     (name = muntin_compiler_program(compiler, request.nr_entries));)
		request.entries[request.nr_entries++] =
			(struct entry){ cli_format("%s", name), alone->input };
	for (unsigned int i = 0; !status && i < request.nr_entries; i++)
		status = open_entry(compiler, &request.entries[i]) ?:
				 bind_entry(compiler, &request, &request.entries[i]);
	for (unsigned int i = 0; i < request.nr_entries; i++)
		free((char *)request.entries[i].name);
	return status;
}

static int compile_and_sync(struct muntin_compiler *compiler, const struct request *request,
			    struct output *output)
{
	struct syncer *syncer = syncer_start(output_fd(output));
	int status = compile_to(compiler, request, output_fd(output));

	if (syncer_stop(syncer) && !status)
		return cli_fail("cannot write %s: %m", request->output);
	return status;
}

static int compile(struct muntin_compiler *compiler, const struct request *request)
{
	struct output *output;

	for (unsigned int i = 0; i < request->nr_entries; i++) {
		const struct entry *entry = &request->entries[i];
		int status;

		if (is_same_file(entry->path, request->output))
			return cli_fail("%s is the input; give -o another name", request->output);
		status = open_entry(compiler, entry);
		if (!status && muntin_compiler_program(compiler, 0))
			status = read_programs(compiler, request);
		else if (!status)
			status = bind_entry(compiler, request, entry);
		if (status)
			return status;
	}
	output = output_open(request->output);
	if (!output)
		return CLI_FAILED;
	if (output_is_direct(output))
		return compile_and_pour(compiler, request, output);
	return compile_and_sync(compiler, request, output);
}

static void print_compile_help(void)
{
	fputs(compile_help, stdout);
	fputs("\nThe optimising passes:", stdout);
	for (unsigned int i = 0; muntin_compiler_pass(i); i++)
		printf(" %s", muntin_compiler_pass(i));
	putchar('\n');
}

int command_compile(int argc, char **argv)
{
	struct muntin_compiler *compiler = cli_need(muntin_compiler_create());
	struct request request = {
		.precision = "fp32",
		.weights = "",
		.skip = "",
		.kernels = cli_need(calloc(argc, sizeof(char *))),
		.bindings = cli_need(calloc(argc, sizeof(struct binding))),
	};
	int status = parse(argc, argv, &request);

	if (!status && request.help)
		print_compile_help();
	else if (!status)
		status = set_options(compiler, &request) ?:
							   output_finish(compile(compiler, &request));
	muntin_compiler_destroy(compiler);
	free(request.kernels);
	free(request.bindings);
	return status;
}

static int print_shapes(struct entry entry)
{
	struct muntin_compiler *compiler = cli_need(muntin_compiler_create());
	int status = open_entry(compiler, &entry);
	const char *text;

	cli_progress_end();
	if (!status && muntin_compiler_program(compiler, 0)) {
		for (unsigned int i = 0; (entry.name = muntin_compiler_program(compiler, i)); i++)
			status = print_shapes(entry) ?: status;
	} else if (!status && muntin_compiler_describe_shapes(compiler, &text)) {
		status = cli_fail("%s: %s", entry.path, muntin_compiler_error(compiler));
	} else if (!status) {
		char *copy = entry.name ? cli_format("==> %s <==\n%s", entry.name, text) :
					  cli_format("%s", text);

		fputs(cli_make_printable(copy, true), stdout);
		free(copy);
	}
	muntin_compiler_destroy(compiler);
	return status;
}

int command_shapes(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, { 0 } };

	switch (getopt_long(argc, argv, "h", options, NULL)) {
	case 'h':
		fputs(shapes_help, stdout);
		return CLI_OK;
	case -1:
		return optind == argc - 1 ? print_shapes((struct entry){ .path = argv[optind] }) :
					    cli_usage("give one .pt2 or .onnx file");
	default:
		return cli_try_help();
	}
}
