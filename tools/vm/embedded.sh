#!/bin/sh
# SPDX-License-Identifier: MIT
#
# Prints the header that tells assets.c what to embed. The digests are in the
# paths' lines, so the preprocessed source changes whenever a file does.
set -eu
for name in init firmware kit launcher; do
	printf 'EMBED(embedded_%s, "%s", "%s");\n' "$name" "$1" "$(sha256sum <"$1" | cut -c-16)"
	shift
done
