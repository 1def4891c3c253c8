#!/bin/sh
# SPDX-License-Identifier: MIT
# Builds the engines' arithmetic for aarch64, and runs digest.c on its NEON and portable
# targets under qemu-aarch64.
set -eu

tests=$(dirname "$(realpath "$0")")
device=$tests/../../qemu/device
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

compile() {
	aarch64-linux-gnu-gcc -std=gnu11 -O2 -Wall -Werror -D_GNU_SOURCE -ffp-contract=off \
		-I"$tests/../../uapi" -I"$device" "$@"
}

compile -DM1_NEON -c "$device"/compute/simd_*.c
compile -static -o digest ./*.o "$device"/compute/simd_*.c "$device"/compute/scalar*.c \
	"$device/compute/target.c" "$tests/samples.c" "$tests/digest.c" -lm
qemu-aarch64 ./digest
