/* SPDX-License-Identifier: MIT */
/*
 * The image's first bytes: a struct muntin_fw_header. It is assembled, because
 * C cannot put the size, which only the linker knows, in a 32-bit field.
 */
#include <stddef.h>

#include "muntin_cmd.h"
#include "muntin_fw.h"

#define AT(field) "i"(offsetof(struct muntin_fw_header, field))

/* Never called: only an asm statement inside a function may have operands. */
static __attribute__((used)) void assemble_header(void)
{
	__asm__(".pushsection .header, \"a\"\n"
		".org %0; .quad %1\n"
		".org %2; .short %3\n"
		".org %4; .short %5\n"
		".org %6; .word __image_size\n"
		".org %7; .word %8\n"
		".org %9; .asciz \"" FIRMWARE_VERSION "\"\n"
		".org %10\n"
		".popsection"
		:
		: AT(magic), "i"(MUNTIN_FW_MAGIC), AT(major), "i"(MUNTIN_FW_MAJOR), AT(minor),
		  "i"(MUNTIN_FW_MINOR), AT(size), AT(cmd_version), "i"(MUNTIN_CMD_VERSION),
		  AT(version), "i"(sizeof(struct muntin_fw_header)));
}
