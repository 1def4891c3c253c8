#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Prints the path of muntin.ko as built for a kernel. The cache keeps one for each
# pair of kernel and driver source, so it is built only when either changes.
#
#     module.sh KDIR
set -euo pipefail
# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"

headers=$(realpath "${1:?usage: module.sh KDIR}")
cd "$(dirname "$0")/../.."
mapfile -t sources < <(driver_sources)
key=$(cat "${sources[@]}" "$headers"/{.config,Module.symvers,include/generated/utsrelease.h} |
	sha256sum | cut -c-16)
target=$cache/drivers/$key

[ -e "$target" ] || lock "driver-$key"
if [ ! -e "$target" ]; then
	[[ $cache$headers != *[[:space:]:]* ]] ||
		die "Kbuild cannot work under a path with a space or a colon; set MUNTIN_CACHE to another"
	say "building the driver for Linux $(cut -d'"' -f2 "$headers/include/generated/utsrelease.h")"
	begin "driver-$key"
	cp --parents "${sources[@]}" "$stage"
	MAKEFLAGS='' make -s -j"$(nproc)" -C "$headers" M="$stage" modules >"$stage/log" 2>&1 || {
		cat "$stage/log" >&2
		die "the driver does not build"
	}
	# The guest would only read past the debugging sections, slowly.
	strip --strip-debug -o "$stage/item/muntin.ko" "$(find "$stage" -name muntin.ko)"
	publish "$target"
fi
echo "$target/muntin.ko"
