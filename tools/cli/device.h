/* SPDX-License-Identifier: MIT */
/* The options that choose and shape a device, shared by `run`, `info` and `selftest`. */
#ifndef DEVICE_H
#define DEVICE_H

#include <getopt.h>

#include "accel.h"
#include "cli.h"

struct device_choice {
	const char *name; /* NULL means "auto" */
	struct accel_device_options options;
};

enum {
	OPTION_DEVICE = 0x100,
	OPTION_HARDWARE,
	OPTION_FIRMWARE,
	OPTION_GDB,
	OPTION_INJECT,
};

/* clang-format off */
#define DEVICE_OPTIONS \
	{ "device", required_argument, NULL, OPTION_DEVICE }, \
	{ "hardware", required_argument, NULL, OPTION_HARDWARE }, \
	{ "firmware", required_argument, NULL, OPTION_FIRMWARE }, \
	{ "gdb", required_argument, NULL, OPTION_GDB }, \
	{ "inject", required_argument, NULL, OPTION_INJECT }

#define DEVICE_HELP \
	"  --device DEVICE    a node's path; sim, the device model in this process; or auto,\n" \
	"                     the default: the first node, and sim if there is none\n" \
	"For sim; in a guest, give these to 'muntin vm':\n" \
	CLI_HARDWARE_HELP \
	"  --firmware FILE    run this image instead of the built-in one\n" \
	"  --gdb PORT         wait for gdb on this loopback port before any core runs\n" \
	"  --inject FAULTS    make the device fail, as in hang:job=2,lost-irq\n"
/* clang-format on */

/* Takes any result of getopt_long() that the command does not know. Prints what is wrong. */
bool device_parse_option(int option, struct device_choice *choice);

struct accel_device *device_open(const struct device_choice *choice, struct accel_error *error);

#endif
