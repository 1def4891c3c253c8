#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Leaves the kernel's style checker in $cache/checkpatch. Debian ships it only in the source.
set -euo pipefail
# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"

begin_unless_cached checkpatch
say "unpacking checkpatch.pl from linux-source-6.12 into $cache/checkpatch"
unpack_kernel_source scripts/{checkpatch.pl,const_structs.checkpatch,spelling.txt}
publish "$cache/checkpatch"
