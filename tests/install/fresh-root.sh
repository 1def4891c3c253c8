#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Runs make targets as a new user would: on a clone of HEAD, in a minimal Debian that
# has only git, make and sudo, as an ordinary user. It finds hidden dependencies.
# PYTHON, if set, is a self-contained installation that is lent to the root read-only.
#
#     fresh-root.sh bookworm|trixie TARGET...
set -euo pipefail
# In a mount namespace of its own, so that no mount outlives it or is seen by rm.
if [ "${1:-}" = --inside ]; then
	root=$2
	shift 2
	mount --bind "$root" "$root"
	mount -t proc proc "$root/proc"
	mount --rbind /dev "$root/dev"
	if [ -n "${PYTHON:-}" ]; then
		mount --mkdir --bind -o ro "$("$PYTHON" -c 'import sys; print(sys.prefix)')" "$root/opt/python"
		export PYTHON=/opt/python/bin/python
	fi
	exec chroot "$root" runuser -u user -- env HOME=/home/user PATH=/usr/bin:/bin LANG=C.UTF-8 \
		make -C /home/user/muntin "$@"
fi

checkout=$(realpath "$(dirname "$0")/../..")
# shellcheck source=tools/setup/common.sh
. "$checkout/tools/setup/common.sh"
suite=${1:?usage: fresh-root.sh SUITE TARGET...}
shift
[ "$(id -u)" = 0 ] || die "making a root needs root"

root=$(mktemp -d /var/tmp/muntin-root.XXXXXX)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
read -r _ _ mirror _ < <(source_line "$suite")
say "making a minimal Debian $suite in $root"
debootstrap --variant=minbase --include=ca-certificates,git,make,sudo "$suite" "$root" "$mirror" \
	>/dev/null
source_line "$suite-security" >>"$root/etc/apt/sources.list"

# The new machine is on the same network as this one.
cp /etc/hosts /etc/resolv.conf "$root/etc"
cp -r /usr/local/share/ca-certificates "$root/usr/local/share"
chroot "$root" update-ca-certificates >/dev/null
[ ! -e /etc/pip.conf ] || cp /etc/pip.conf "$root/etc"

chroot "$root" useradd --create-home user
echo 'user ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
git clone --quiet --no-hardlinks "$checkout" "$root/home/user/muntin"
chroot "$root" chown -R user: /home/user

unset MAKEFLAGS MUNTIN_CACHE XDG_CACHE_HOME
unshare --mount "$0" --inside "$root" "$@"
