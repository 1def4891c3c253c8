#!/bin/sh
# SPDX-License-Identifier: MIT
#
# Meson runs each libFuzzer target through this, with the target's own options and
# folders of seeds. libFuzzer writes to the first folder, so that one is ours.
#
#     fuzz.sh seeded|SECONDS PROGRAM [ARGUMENT]...
set -eu
mode=$1 program=$2
shift 2

corpus=$program.corpus
if [ "$mode" = seeded ]; then
	corpus=$program.seeded
	rm -rf "$corpus"
	set -- -seed=1 -runs=5000 -max_total_time=15 "$@"
else
	set -- -max_total_time="$mode" "$@"
fi
mkdir -p "$corpus"
# libFuzzer's own status for a crash is 77, which Meson takes for a skipped test.
exec "$program" -artifact_prefix="$program." -error_exitcode=1 -print_final_stats=1 "$corpus" "$@"
