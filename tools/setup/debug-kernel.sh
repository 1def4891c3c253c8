#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Builds a small Linux 6.12 from Debian's source, with the checks in debug.config,
# and leaves the tree in $cache/kernels/debug.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
# shellcheck source=tools/setup/common.sh
. "$here/common.sh"

target=$cache/kernels/debug
begin_unless_cached kernels/debug
bash "$here/packages.sh" --check guest debug-kernel
say "building a debug kernel from linux-source-6.12 in $target; this is slow, and done once"
# shellcheck disable=SC2119 # all of it
unpack_kernel_source
cd "$stage/item"
unset MAKEFLAGS

# Options of another architecture are dropped. Any other that does not stick is an error.
KCONFIG_ALLCONFIG=$here/debug.config make -s allnoconfig >&2
sed -n '/^# One architecture/q; /^CONFIG/p' "$here/debug.config" >"$stage/wanted"
! grep -vxFf .config "$stage/wanted" >&2 || die "this kernel's configuration refuses the above"

make -j"$(nproc)" "$(basename "$(kernel_image)")" modules |
	awk 'NR % 200 == 0 { print "muntin: " NR " files built"; fflush() }' >&2

# Only the objects go: the rest is the KDIR.
find . \( -path ./scripts -o -path ./tools \) -prune -o -name '*.[oa]' -print0 | xargs -0 rm -f
publish "$target"
