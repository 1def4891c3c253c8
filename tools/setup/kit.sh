#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Packs the set-up scripts and the driver's source for `muntin vm` to carry, and
# lists them for Ninja, with their folders so that a new file is noticed.
#
#     kit.sh OUTPUT.tar OUTPUT.d
set -euo pipefail
# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"

root=$(realpath "$(dirname "$0")/../..")
mapfile -t files < <(cd "$root" && driver_sources && find tools/setup -type f | sort)
tar -c -f "$1" -C "$root" --owner=0 --group=0 --mtime=@0 "${files[@]}"
{
	printf '%s:' "$1"
	for file in "${files[@]}" driver uapi; do
		printf ' %s/%s' "${root// /\\ }" "$file"
	done
	echo
} >"$2"
