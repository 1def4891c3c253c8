/* SPDX-License-Identifier: MIT */
/* Parses the option values that several subcommands take. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "muntin_job.h"
#include "muntin_regs.h"

static bool read_number(const char *text, uint64_t *value)
{
	static const char units[] = "KMG";
	const char *unit;
	char *end;

	if (!isdigit((unsigned char)*text))
		return false;
	errno = 0;
	*value = strtoull(text, &end, 10);
	if (errno || !*end)
		return !errno;
	unit = strchr(units, toupper((unsigned char)*end));
	return unit && !end[1] &&
	       !__builtin_mul_overflow(*value, 1ULL << (10 * (unit - units + 1)), value);
}

bool cli_parse_number(const char *option, const char *text, uint64_t min, uint64_t max,
		      uint64_t *value)
{
	if (read_number(text, value) && *value >= min && *value <= max)
		return true;
	cli_usage("%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'", option, min, max,
		  text);
	return false;
}

static bool parse_setting(char *setting, struct cli_hardware *hardware)
{
	const struct {
		const char *name;
		unsigned int min, max, *field;
	} keys[] = {
		{ "cores", 1, MUNTIN_MAX_CORES, &hardware->nr_cores },
		{ "scratchpad", MUNTIN_MIN_SCRATCHPAD, MUNTIN_MAX_SCRATCHPAD,
		  &hardware->scratchpad_size },
		{ "bandwidth", 1, MUNTIN_MAX_BANDWIDTH, &hardware->bandwidth },
	};
	const char *name = strsep(&setting, "=");
	uint64_t value;

	for (size_t i = 0; setting && i < sizeof(keys) / sizeof(*keys); i++) {
		if (strcmp(name, keys[i].name) != 0)
			continue;
		if (!cli_parse_number(name, setting, keys[i].min, keys[i].max, &value))
			return false;
		*keys[i].field = value;
		return true;
	}
	cli_usage("--hardware takes cores=N, scratchpad=BYTES and bandwidth=BYTES, not '%s'", name);
	return false;
}

bool cli_parse_hardware(const char *text, struct cli_hardware *hardware)
{
	char *rest = strdupa(text);

	while (rest)
		if (!parse_setting(strsep(&rest, ","), hardware))
			return false;
	if (hardware->scratchpad_size % MUNTIN_PAGE_SIZE == 0)
		return true;
	cli_usage("a scratchpad is a multiple of %lluK", MUNTIN_PAGE_SIZE >> 10);
	return false;
}
