#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Checks that the C files given include only what their part of the tree may. A part
# may use its own headers, uapi/, and the public folders in its row below. An include
# is looked up by name, so the check needs no build and covers the driver and firmware.
set -euo pipefail

# The first row that is a prefix of a file's path applies. Tests may include anything.
rules='
uapi/
driver/
firmware/
compiler/
libaccel/sim	libaccel/ qemu/device/include/
libaccel/
qemu/device/
qemu/server/	qemu/device/include/
qemu/guest/
tools/vm/	tools/cli/ qemu/device/include/ qemu/guest/include/ qemu/server/include/
tools/cli/	compiler/include/ libaccel/include/
python/		compiler/include/ libaccel/include/
'

git ls-files --cached --others --exclude-standard '*.h' | awk -v rules="$rules" '
	function starts(text, prefix) { return index(text, prefix) == 1 }
	function ends(text, suffix) { return substr(text, length(text) - length(suffix) + 1) == suffix }

	BEGIN { nr_rows = split(rules, rows, "\n") }
	FILENAME == "-" { headers[$0]; next }

	FNR == 1 {
		nr_allowed = 0
		for (row = 1; row <= nr_rows && !nr_allowed; row++)
			if (split(rows[row], fields) && starts(FILENAME, fields[1]))
				nr_allowed = split(rows[row] " uapi/", allowed)
		if (!nr_allowed && !starts(FILENAME, "tests/")) {
			print FILENAME ": no row of tools/lint/includes.sh covers this file"
			failed = 1
		}
	}

	nr_allowed && /^#[ \t]*include[ \t]*["<]/ && !/<linux\// {
		split($0, parts, /["<>]/)
		name = parts[2]
		gsub(/\.\.?\//, "", name)
		# The C library has namesakes of private headers, so <...> means a public one.
		ours = permitted = 0
		for (header in headers) {
			if (!ends("/" header, "/" name) || (/</ && header !~ /^uapi\/|\/include\//))
				continue
			ours = 1
			for (i = 1; i <= nr_allowed; i++)
				permitted += starts(header, allowed[i])
		}
		if (ours && !permitted) {
			print FILENAME ":" FNR ": " allowed[1] " may not include " parts[2]
			failed = 1
		}
	}

	END { exit failed }
' - "$@"
