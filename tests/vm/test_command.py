# SPDX-License-Identifier: MIT
"""What a command sees in the guest, and what comes back. Boots are slow, so one serves many."""

import os
import pty
import random
import shlex
import socket
import subprocess
from types import SimpleNamespace

import pytest

ARGUMENTS = ["", " a  b ", "$HOME `x` *", "'\"\\", "a,b=c", "é\n日本", "--iommu", "x" * 100_000]
INPUT = random.Random(1).randbytes(1_000_000)

SCRIPT = r"""
printf '%s\0' "$@" >arguments
printf %s "$ODD" >variable
pwd >directory
cat ../outside >seen
{ echo no >../outside; } 2>refusal
echo yes >"$EXTRA/written"
echo kept >"$TMPDIR/file" && cat "$TMPDIR/file" >temporary
ls /dev/accel >nodes
ls /sys/class/accel/accel0/device/iommu_group/devices >group
muntin info >info
rmmod --version >rmmod
sleep 1000 &
cat
printf 'no newline\377' >&2
exit 7
"""


@pytest.fixture(scope="module")
def boot(muntin, tmp_path_factory):
    parent = tmp_path_factory.mktemp("command")
    folder, extra = parent / "a b,c=d,,é", parent / "ex,tra"
    folder.mkdir()
    extra.mkdir()
    (parent / "outside").write_text("host")
    options = ["--devices", "2", "--iommu", "--hardware", "cores=2,scratchpad=512K"]
    options += ["--writable", extra, "--console", "console"]
    path = ":".join(part for part in os.get_exec_path() if not part.endswith("sbin"))
    variables = {"ODD": "a=b\n'é' $x", "EXTRA": str(extra), "LC_ALL": "C", "PATH": path}
    result = muntin(
        *["vm", *options, "--", "sh", "-c", SCRIPT, "sh", *ARGUMENTS, b"\xff"],
        cwd=folder,
        env=os.environ | variables,
        input=INPUT,
        umask=0o027,
    )
    return SimpleNamespace(
        result=result, folder=folder, extra=extra, read=lambda name: (folder / name).read_text()
    )


def test_streams_and_status(boot):
    assert boot.result.stderr == b"no newline\xff"
    assert boot.result.stdout == INPUT
    assert boot.result.returncode == 7


def test_arguments_and_environment(boot):
    sent = [argument.encode() for argument in ARGUMENTS] + [b"\xff", b""]
    assert (boot.folder / "arguments").read_bytes().split(b"\0") == sent
    assert boot.read("variable") == "a=b\n'é' $x"
    assert (boot.folder / "variable").stat().st_mode & 0o777 == 0o640


def test_an_ordinary_user_finds_root_s_programs(boot):
    assert "kmod version" in boot.read("rmmod")


def test_files(boot):
    assert boot.read("directory") == f"{boot.folder}\n"
    assert boot.read("seen") == boot.read("../outside") == "host"
    assert "Read-only file system" in boot.read("refusal")
    assert (boot.extra / "written").read_text() == "yes\n"
    assert boot.read("temporary") == "kept\n"


def test_options_reach_the_machine(boot):
    assert boot.read("nodes").split() == ["accel0", "accel1"]
    assert boot.read("group").split() == ["0000:01:00.0"]
    assert "512" in boot.read("info")
    assert "Linux version" in boot.read("console")


def test_one_terminal_keeps_order_and_a_signal_is_a_status(start):
    ours, theirs = pty.openpty()
    script = "test -t 1 && test -t 2 && echo 1 && echo 2 >&2 && echo 3; kill -9 $$"
    process = start("vm", "--", "sh", "-c", script, stdout=theirs, stderr=theirs)
    assert process.wait(600) == 128 + 9
    shown = os.read(ours, 4096)
    assert b"booting" in shown
    assert shown.endswith(b"\x1b[K1\r\n2\r\n3\r\n")


def test_gdb_attaches_as_the_note_says(start):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = start(
        "vm", "--gdb", str(port), "cat", "/sys/module/muntin/parameters/hang_timeout_ms"
    )
    command = shlex.split(process.stderr.readline().decode().split("wait for: ")[1])
    steps = ["set remotetimeout 600", command.pop(), "info threads", "detach"]
    command[-1:] = ["-batch", *(word for step in steps for word in ("-ex", step))]
    assert subprocess.check_output(command, text=True, timeout=600).count("Thread ") >= 5
    assert process.communicate(timeout=600) == (b"0\n", b"")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "give a command"),
        (["--devices", "9", "true"], 2, "--devices"),
        (["--memory", "4", "true"], 2, "--memory"),
        (["--no-share", "--writable", ".", "true"], 2, "contradict"),
        (["--inject", "gremlin", "true"], 1, "gremlin"),
        (["--firmware", "absent.bin", "true"], 1, "absent.bin: No such file"),
        (["--kernel", "absent", "true"], 1, "there is no kernel absent"),
        (["--kernel", __file__, "true"], 1, "give --module too"),
        (["--module", __file__, "true"], 1, "is not a kernel module"),
        (["--writable", __file__, "true"], 1, "not a folder"),
        (["--no-share", "no-such-program"], 1, "cannot find the program"),
    ],
)
def test_refusals(muntin, arguments, status, cause):
    result = muntin("vm", *arguments, text=True)
    assert (result.returncode, result.stdout) == (status, "")
    assert cause in result.stderr
