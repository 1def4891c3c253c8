#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Gets ready all that `muntin vm` boots, fetching or building what the cache lacks.
#
#     guest.sh KERNEL [DRIVER.ko]
#
# KERNEL is a name (stock, backports, debug), a built kernel tree, or an image.
# Prints paths, each ended by a zero: QEMU, the kernel's image, and the modules
# to load in order, the driver last.
set -euo pipefail
here=$(dirname "$0")
# shellcheck source=tools/setup/common.sh
. "$here/common.sh"

kernel=${1:?usage: guest.sh KERNEL [DRIVER.ko]}
driver=${2:-}

# Sets image, headers, and modules: a folder named ROOT/lib/modules/RELEASE, if there is one.
find_kernel() {
	case $kernel in
	stock | backports)
		bash "$here/kernel.sh" "$kernel"
		image=$cache/kernels/$kernel/image
		headers=$cache/kernels/$kernel/build
		modules=$(realpath "$cache/kernels/$kernel/modules")
		;;
	debug)
		bash "$here/debug-kernel.sh"
		kernel=$cache/kernels/debug
		find_in_tree
		;;
	*)
		[ -e "$kernel" ] || die "there is no kernel $kernel"
		if [ -d "$kernel" ]; then find_in_tree; else find_beside_image; fi
		;;
	esac
}

# A tree's modules are not installed, so they get an index of their own in the cache.
find_in_tree() {
	local release
	headers=$(realpath "$kernel")
	image=$headers/$(kernel_image)
	[ -f "$image" ] || die "$kernel has no $(kernel_image); build the kernel first"
	release=$(<"$headers/include/config/kernel.release")
	modules=$cache/modules/$(fingerprint "$headers/modules.order" "$image")/lib/modules/$release
	lock tree-index
	if [ ! -e "$modules/modules.dep" ]; then
		mkdir -p "$modules"
		ln -sfn "$headers" "$modules/kernel"
		ln -sf "$headers"/modules.{order,builtin,builtin.modinfo} "$modules"
		/sbin/depmod -b "${modules%/lib/modules/*}" "$release"
	fi
	unlock
}

# ROOT/boot/vmlinuz-RELEASE has its modules in ROOT/lib/modules/RELEASE. Any other image has none.
find_beside_image() {
	image=$(realpath "$kernel")
	modules=$(realpath -m "${image%/*}/../lib/modules/${image##*/vmlinuz-}")
	headers=$modules/build
}

# Prints a name for files as they are now.
fingerprint() {
	stat --dereference --format '%n %s %y' "$@" 2>&1 | sha256sum | cut -c-16 || true
}

# An emulated guest is slow to unpack a module and to check its BTF, so both go here, once.
print_unpacked() {
	local tool copy
	case $1 in
	*.xz) tool=xz ;;
	*.zst) tool=zstd ;;
	*.gz) tool=gzip ;;
	*) printf '%s\0' "$1" && return ;;
	esac
	copy=$cache/modules/$(fingerprint "$1")/$(basename "${1%.*}")
	if [ ! -e "$copy" ]; then
		mkdir -p "${copy%/*}"
		"$tool" -dc "$1" >"$copy.$$"
		objcopy --remove-section .BTF "$copy.$$"
		mv "$copy.$$" "$copy"
	fi
	printf '%s\0' "$copy"
}

# What init needs and what the driver needs, less what is built in.
print_modules() {
	local needs list path
	[ -e "$modules/modules.dep" ] || return 0
	needs=$(/sbin/modinfo --field depends "$driver") || die "$driver is not a kernel module"
	[ "$(uname -m)" = x86_64 ] || needs=virtio_iommu,$needs
	# shellcheck disable=SC2086 # module names
	list=$(/sbin/modprobe --config /dev/null --dirname "${modules%/lib/modules/*}" \
		--set-version "${modules##*/}" --show-depends --all \
		virtio_pci virtio_console 9pnet_virtio 9p ${needs//,/ }) ||
		die "the kernel $kernel lacks a module that the guest needs"
	sed -n 's/^insmod \(.*\.ko[.a-z]*\).*/\1/p' <<<"$list" | awk '!seen[$0]++' |
		while IFS= read -r path; do
			print_unpacked "$path"
		done
}

bash "$here/qemu.sh"
find_kernel
if [ -z "$driver" ]; then
	[ -d "$headers" ] || die "$kernel has no headers to build the driver with; give --module too"
	driver=$(bash "$here/module.sh" "$headers")
fi
printf '%s\0' "$cache/qemu/run" "$image"
print_modules
printf '%s\0' "$driver"
