#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Unpacks one of Debian's kernels and its headers into the cache. Nothing is installed.
#
#     kernel.sh stock|backports
#
# Leaves $cache/kernels/NAME with image, build (the KDIR) and modules.
set -euo pipefail
# shellcheck source=tools/setup/common.sh
. "$(dirname "$0")/common.sh"

name=${1:?usage: kernel.sh stock|backports}
target=$cache/kernels/$name
begin_unless_cached "kernels/$name"

suite=$(host_suite)
flavour=$(dpkg --print-architecture)
case $name-$suite in
stock-bookworm) suites=(bookworm bookworm-security) package=6.12-$flavour ;;
stock-trixie) suites=(trixie trixie-security) package=$flavour ;;
backports-*) suites=(trixie-backports) package=$flavour ;;
*) die "there is no kernel called $name" ;;
esac

say "unpacking linux-image-$package and its headers from ${suites[0]} into $target"
apt_open "${suites[@]}"
image=$(apt_dependencies "linux-image-$package" '^linux-image-')
headers=$(apt_dependencies "linux-headers-$package" '^linux-headers-')
mapfile -t parts < <(
	apt_dependencies "$image" '^linux-(base|binary|modules)-[0-9]'
	apt_dependencies "$headers" '^linux-(headers|kbuild)-'
)
apt_download "$image" "$headers" "${parts[@]}"

root=$stage/item/root
release=${image#linux-image-}
apt_unpack "$root"
/sbin/depmod -b "$root" "$release"

# The headers expect to be in /usr/src. Without vmlinux, Kbuild does not ask for pahole.
sed -i "s|^include /usr/src/|include \$(dir \$(realpath \$(lastword \$(MAKEFILE_LIST))))../|" \
	"$root/usr/src/$headers/Makefile"
rm -f "$root/usr/src/$headers/vmlinux"

ln -s "root/boot/vmlinuz-$release" "$stage/item/image"
ln -s "root/usr/src/$headers" "$stage/item/build"
ln -s "root/usr/lib/modules/$release" "$stage/item/modules"
publish "$target"
