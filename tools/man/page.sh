#!/bin/sh
# SPDX-License-Identifier: MIT
#
# Prints the man page. Each command's section is its --help.
#
#     page.sh MUNTIN
set -eu
muntin=$1

verbatim() {
	echo .nf
	sed -e 's/\\/\\e/g; s/-/\\-/g' -e "s/'/\\\\(aq/g" -e 's/^\./\\\&./'
	echo .fi
}

cat <<END
.TH MUNTIN 1 "" "$("$muntin" --version)" "User Commands"
.SH NAME
muntin \- compile PyTorch models for the Muntin accelerator, and run them
.SH SYNOPSIS
.B muntin
.IR COMMAND " [" ARGUMENT ]...
.SH DESCRIPTION
Muntin is an open ML accelerator stack that needs no hardware.
Its device is a model that runs in the process, or as a PCIe function of a QEMU guest.
.SH COMMANDS
END

for command in $("$muntin" --help | sed -n '/^Example/q; s/^  \([a-z]*\) .*/\1/p'); do
	echo ".SS muntin $command"
	"$muntin" "$command" --help | verbatim
done

cat <<'END'
.SH EXIT STATUS
0 for success, 1 for a refused input or a failed job, and 2 for wrong usage.
.B muntin vm
gives the status of the command that it ran.
.SH ENVIRONMENT
.TP
.B MUNTIN_THREADS
Caps the host threads that the device model uses.
.TP
.B MUNTIN_KERNEL
The default for
.BR "muntin vm \-\-kernel" .
.TP
.B MUNTIN_CACHE
Where QEMU, kernels and built drivers are kept; by default
.IR ~/.cache/muntin .
.TP
.BR MUNTIN_MIRROR ", " MUNTIN_SECURITY_MIRROR
The Debian mirrors to fetch them from; by default those in apt's sources.
.SH SEE ALSO
The manual, in
.IR share/doc/muntin .
END
