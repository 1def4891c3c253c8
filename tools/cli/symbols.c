/* SPDX-License-Identifier: MIT */
/*
 * Looks a program counter up with libdw. The firmware is optimised as a whole, so a
 * symbol alone says little: the chain of inlined calls is what names the kernel.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "muntin_map.h"
#include "symbols.h"

char *symbols_builtin_path(void)
{
	/* From the command's folder: as installed, and in the build tree. */
	static const char *const places[] = { "../share/muntin/m1.elf", "../firmware/m1.elf" };
	char *self = realpath("/proc/self/exe", NULL), *found = NULL;
	const char *folder = self ? dirname(self) : NULL;

	for (size_t i = 0; folder && !found && i < sizeof(places) / sizeof(*places); i++) {
		char *path = cli_format("%s/%s", folder, places[i]);

		found = realpath(path, NULL);
		free(path);
	}
	free(self);
	return found;
}

static bool is_of_image(Elf *elf, const struct muntin_fw_header *image)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const Elf64_Shdr *header = elf64_getshdr(section);
		const Elf_Data *data = elf_getdata(section, NULL);

		if (header && header->sh_addr == MUNTIN_MAP_IMAGE && data && data->d_buf &&
		    data->d_size >= sizeof(*image))
			return !memcmp(data->d_buf, image, sizeof(*image));
	}
	return false;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
	return number;
}

struct place {
	const char *file;
	int line;
};

/* Prints the functions under `parent` that hold pc, innermost first, each at `place`. */
static void print_frames(Dwarf_Die *parent, uint64_t pc, Dwarf_Files *files, struct place *place)
{
	Dwarf_Die die;
	int end = dwarf_child(parent, &die);

	while (!end && dwarf_haspc(&die, pc) <= 0)
		end = dwarf_siblingof(&die, &die);
	if (end)
		return;
	print_frames(&die, pc, files, place);
	if (dwarf_tag(&die) != DW_TAG_subprogram && dwarf_tag(&die) != DW_TAG_inlined_subroutine)
		return;
	printf("    in %s at %s:%d\n", dwarf_diename(&die) ?: "?", place->file ?: "?", place->line);
	place->file = dwarf_filesrc(files, number_of(&die, DW_AT_call_file), NULL, NULL);
	place->line = (int)number_of(&die, DW_AT_call_line);
}

/* dwarf_addrdie() misses addresses in the image, so each unit is asked for its own ranges. */
static bool find_unit(Dwarf *dwarf, uint64_t pc, Dwarf_Die *unit)
{
	for (Dwarf_CU *next = NULL; !dwarf_get_units(dwarf, next, &next, NULL, NULL, unit, NULL);)
		if (dwarf_haspc(unit, pc) > 0)
			return true;
	return false;
}

static const char *print_place(Dwarf *dwarf, uint64_t pc)
{
	struct place place = { 0 };
	Dwarf_Files *files;
	Dwarf_Line *line;
	Dwarf_Die unit;

	if (!find_unit(dwarf, pc, &unit) || dwarf_getsrcfiles(&unit, &files, NULL))
		return "it has no source line for that address";
	line = dwarf_getsrc_die(&unit, pc);
	place.file = dwarf_linesrc(line, NULL, NULL);
	dwarf_lineno(line, &place.line);
	print_frames(&unit, pc, files, &place);
	return NULL;
}

const char *symbols_print(const char *path, const struct muntin_fw_header *image, uint64_t pc)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	const char *trouble;
	Dwarf *dwarf;

	if (fd < 0)
		return strerror(errno);
	dwarf = dwarf_begin(fd, DWARF_C_READ);
	if (!dwarf)
		trouble = dwarf_errmsg(-1);
	else if (!is_of_image(dwarf_getelf(dwarf), image))
		trouble = "it is another build of the firmware";
	else
		trouble = print_place(dwarf, pc);
	dwarf_end(dwarf);
	close(fd);
	return trouble;
}
