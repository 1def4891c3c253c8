#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Runs the checks named, or all of them, and goes on after a failure so that one
# run shows everything. ONLY narrows the files to the folders that it lists.
#
#     [ONLY='qemu tests/server'] lint.sh [CHECK]...
#
# shellcheck disable=SC2317 # the checks are called by name
set -uo pipefail
cd "$(dirname "$0")/../.." || exit
# shellcheck source=tools/setup/common.sh
. tools/setup/common.sh

all_checks=(licence format includes tidy sparse checkpatch shell ruff mypy)
python=build/venv/bin/python
read -ra only <<<"${ONLY:-.}"

# Prints the project's files whose paths match an extended regular expression.
files() {
	git ls-files --cached --others --exclude-standard -- "${only[@]}" | { grep -E "$1" || true; }
}

each() {
	xargs --no-run-if-empty --delimiter '\n' "$@"
}

check_licence() {
	local file wanted status=0
	while read -r file; do
		wanted=MIT
		[[ $file != driver/* && $file != Kbuild ]] || wanted=GPL-2.0-only
		head -n 2 "$file" | grep -q "SPDX-License-Identifier: .*$wanted" ||
			{ echo "$file: does not start with the SPDX line for $wanted" && status=1; }
	done < <(files '\.([chS]|py|sh)$|^(Kbuild|Makefile)$')
	return $status
}

check_format() {
	files '\.[ch]$' | each clang-format --dry-run --Werror
}

check_includes() {
	files '\.[chS]$' | each tools/lint/includes.sh
}

check_tidy() {
	files '\.c$' | sed -E '/^(driver|tests.vm.modules)\//d' | each -P "$(nproc)" -n 4 tools/lint/tidy.sh
}

# In a copy, to keep Kbuild's products out of the tree. On 6.12, since newer kernels pass over
# Debian's sparse as too old; and without linking, since arm64's 6.12 lacks DRM accel.
check_sparse() {
	local copy=$PWD/build/sparse headers=$cache/kernels/6.12/build
	tools/setup/kernel.sh 6.12 || return
	rm -rf "$copy" && mkdir -p "$copy"
	driver_sources | each cp --parents -t "$copy"
	MAKEFLAGS='' make -s -j"$(nproc)" -C "$headers" M="$copy" W=1 C=2 \
		KCFLAGS=-DCONFIG_DRM_ACCEL=1 muntin.o >"$copy/log" 2>&1 ||
		{ cat "$copy/log" && return 1; }
	# What sparse says of the kernel's own headers is not ours to fix.
	! grep -E "^$copy/.*(warning|error)" "$copy/log"
}

# A UAPI header cannot use BIT(), which checkpatch knows only of those in the kernel's tree.
check_checkpatch() {
	local checkpatch=("$cache/checkpatch/scripts/checkpatch.pl" --strict --no-tree --terse --file)
	tools/setup/checkpatch.sh &&
		files '^driver/.*\.[ch]$' | each "${checkpatch[@]}" &&
		files '^uapi/muntin_drm\.h$' | each "${checkpatch[@]}" --ignore BIT_MACRO
}

check_shell() {
	files '\.sh$|^\.ci/run$' | each shellcheck --external-sources
}

check_ruff() {
	files '\.py$' | each $python -m ruff check --quiet &&
		files '\.py$' | each $python -m ruff format --quiet --diff
}

check_mypy() {
	$python -m mypy
}

[ $# -gt 0 ] || set -- "${all_checks[@]}"
failed=()
for check; do
	declare -F "check_$check" >/dev/null || die "there is no check $check; there are: ${all_checks[*]}"
	echo "lint: $check"
	"check_$check" || failed+=("$check")
done
[ ${#failed[@]} = 0 ] || die "lint failed: ${failed[*]}"
