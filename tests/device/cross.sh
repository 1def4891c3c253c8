#!/bin/sh
# SPDX-License-Identifier: MIT
# Builds the engines' arithmetic for aarch64, and runs digest.c on its NEON and portable
# targets under qemu-aarch64. It needs Debian's gcc-aarch64-linux-gnu and
# libc6-dev-arm64-cross, and reports a skip without them.
set -eu

compiler=aarch64-linux-gnu-gcc
if ! command -v "$compiler" >/dev/null; then
	echo "$compiler is not installed"
	exit 77
fi

tests=$(dirname "$(realpath "$0")")
device=$tests/../../qemu/device
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

compile() {
	"$compiler" -std=gnu11 -O2 -Wall -Werror -D_GNU_SOURCE -ffp-contract=off \
		-I"$tests/../../uapi" -I"$device" "$@"
}

compile -DM1_NEON -c "$device"/compute/simd_*.c
compile -static -o digest ./*.o "$device"/compute/simd_*.c "$device"/compute/scalar*.c \
	"$device/compute/target.c" "$tests/samples.c" "$tests/digest.c" -lm
qemu-aarch64 ./digest
