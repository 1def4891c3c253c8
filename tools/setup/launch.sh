# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# `muntin vm` carries this text, and runs it in a process group of its own with
# an archive of the set-up scripts and the driver's source as input. So the
# command needs no file beside it. SIGTERM arrives when `muntin vm` dies.
set -eu
kit=$(mktemp -d)
trap 'rm -rf "$kit"' EXIT
trap 'trap "" TERM && kill 0 && wait; exit 1' TERM
tar -x -C "$kit"
bash "$kit/tools/setup/guest.sh" "$@" &
wait $!
