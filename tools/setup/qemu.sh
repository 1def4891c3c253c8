#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Leaves $cache/qemu/run, which starts a QEMU that has vfio-user. That is the
# system's if it is new enough. Otherwise Debian's backport is unpacked with
# every library that it needs, and runs through its own loader.
set -euo pipefail
# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"

oldest=10.1.1
program=qemu-system-$(uname -m)
target=$cache/qemu

system_qemu_will_do() {
	local version
	command -v "$program" >/dev/null || return
	version=$("$program" --version | sed -n 's/^QEMU emulator version \([0-9.]*\).*/\1/p')
	printf '%s\n' "$oldest" "$version" | sort --check=quiet --version-sort
}

use_system_qemu() {
	say "using $(command -v "$program")"
	cat >"$stage/item/run" <<-END
		#!/bin/sh
		exec $program "\$@"
	END
}

unpack_qemu() {
	local package loader libraries
	case $(uname -m) in
	x86_64) package=qemu-system-x86 loader=ld-linux-x86-64.so.2 ;;
	aarch64) package=qemu-system-arm loader=ld-linux-aarch64.so.1 ;;
	*) die "the guest needs an x86-64 or aarch64 host" ;;
	esac
	libraries=usr/lib/$(uname -m)-linux-gnu

	say "unpacking $package and its libraries from trixie-backports into $target"
	apt_open trixie trixie-backports
	apt_download_all --target-release trixie-backports "$package"
	apt_unpack "$stage/item/root"
	cat >"$stage/item/run" <<-END
		#!/bin/sh
		root=\${0%/*}/root
		export QEMU_MODULE_DIR="\$root/$libraries/qemu"
		exec "\$root/$libraries/$loader" --library-path "\$root/$libraries" \\
			"\$root/usr/bin/$program" -L "\$root/usr/share/qemu" -L "\$root/usr/share/seabios" "\$@"
	END
}

begin_unless_cached qemu
if system_qemu_will_do; then
	use_system_qemu
else
	unpack_qemu
fi
chmod +x "$stage/item/run"
"$stage/item/run" --version >/dev/null
publish "$target"
