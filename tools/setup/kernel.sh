#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Unpacks one of Debian's kernels and its headers into the cache. Nothing is installed.
#
#     kernel.sh 6.12|backports|stock
#
# Leaves $cache/kernels/NAME with image, build (the KDIR) and modules. Stock is a link
# to one of the others: Debian's 6.12 has DRM accel on x86-64, but not on arm64.
set -euo pipefail
# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"

name=${1:?usage: kernel.sh 6.12|backports|stock}
target=$cache/kernels/$name
begin_unless_cached "kernels/$name"
if [ "$name" = stock ]; then
	name=6.12
	[ "$(uname -m)" = x86_64 ] || name=backports
	bash "$0" $name
	ln -sfn $name "$target"
	exit
fi
bash "$(dirname "$0")/packages.sh" --check guest
root=$stage/item/root

# Sets release. Newer kernels are split into more packages.
download_kernel() {
	local image headers parts
	image=$(apt_dependencies "linux-image-$package" '^linux-image-')
	release=${image#linux-image-}
	headers=linux-headers-$release
	mapfile -t parts < <(
		apt_dependencies "$image" '^linux-(base|binary|modules)-[0-9]'
		apt_dependencies "$headers" '^linux-(headers|kbuild)-'
	)
	apt_download "$image" "$headers" "${parts[@]}"
}

# The headers expect to be in /usr/src. Without vmlinux, Kbuild does not ask for pahole.
move_headers() {
	sed -i "s|/usr/src/|$target/root/usr/src/|" "$root/usr/src/linux-headers-$release/Makefile"
	rm -f "$root/usr/src/linux-headers-$release/vmlinux"
}

# A backport wants Debian 13's compiler, and its Kbuild wants that release's C library.
# They are unpacked beside it, and each program becomes a script that runs it by their loader.
add_toolchain() {
	local libraries program loader
	libraries=$target/root/usr/lib/$(uname -m)-linux-gnu
	apt_download_all "$(apt_dependencies "linux-headers-$release" '^gcc-')" \
		"$(apt_dependencies "linux-headers-$release" '^linux-kbuild-')"
	apt_unpack "$root"
	find "$root"/usr/{bin,libexec/gcc,lib/linux-kbuild-*} -type f -executable >"$stage/programs"
	while IFS= read -r program; do
		loader=$(readelf --string-dump=.interp "$program" 2>/dev/null | grep -o 'ld-linux.*') ||
			continue
		mv "$program" "$program.elf"
		cat >"$program" <<-END
			#!/bin/sh
			exec "$libraries/$loader" --library-path "$libraries" --argv0 "\$0" \\
				"$target/root${program#"$root"}.elf" "\$@"
		END
		chmod +x "$program"
	done <"$stage/programs"
	sed -i "s|^override CROSS_COMPILE = |&$target/root/usr/bin/|" \
		"$root/usr/src/linux-headers-$release/.kernelvariables"
}

# An emulated x86 takes seconds to decompress its kernel, and QEMU can boot the ELF
# file inside. The boot protocol's header says where that is; its size follows it.
link_image() {
	local image=$root/boot/vmlinuz-$release sectors offset size
	# A newer package leaves it to its installation script to put the image there.
	mkdir -p "$root/boot"
	[ -e "$image" ] || ln "$root/usr/lib/modules/$release/vmlinuz" "$image"
	if [ "$(uname -m)" != x86_64 ]; then
		ln -sr "$image" "$stage/item/image"
		return
	fi
	read -r sectors < <(od -An -tu1 -j$((0x1f1)) -N1 "$image")
	read -r offset size < <(od -An -tu4 -j$((0x248)) -N8 "$image")
	dd if="$image" iflag=skip_bytes,count_bytes bs=1M status=none \
		skip=$(((sectors + 1) * 512 + offset)) count=$((size - 4)) |
		zstd --decompress --stdout >"$stage/item/image"
}

suite=$(host_suite)
flavour=$(dpkg --print-architecture)
case $name-$suite in
6.12-bookworm) suites=(bookworm bookworm-security) package=6.12-$flavour ;;
6.12-trixie) suites=(trixie trixie-security) package=$flavour ;;
backports-*) suites=(trixie-backports trixie) package=$flavour/trixie-backports ;;
*) die "there is no kernel called $name" ;;
esac

say "unpacking linux-image-$package and its headers into $target"
apt_open "${suites[@]}"
download_kernel
if [ "$name" = backports ]; then
	add_toolchain
else
	apt_unpack "$root"
fi
move_headers
/sbin/depmod -b "$root" "$release"
link_image
ln -s "root/usr/src/linux-headers-$release" "$stage/item/build"
ln -s "root/usr/lib/modules/$release" "$stage/item/modules"
publish "$target"
