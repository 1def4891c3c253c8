# SPDX-License-Identifier: MIT
"""Importing the package, interrupting it, and using a model as late as Python allows."""

import contextlib
import errno
import gc
import importlib.util
import re
import signal
import subprocess
import sys
import threading
import time

import muntin
import pytest
import torch
from muntin import _accel, _compiler, _private

AT_EXIT = """
import atexit, threading, time

def hook():
    profile.export_chrome_trace("trace.json")
    calls = len(results)
    while len(results) < calls + 3:  # the daemon thread goes on
        time.sleep(0.01)
    stop.set()
    thread.join()
    print("hook", list(model.state()), flush=True)

atexit.register(hook)  # before any finalizer exists, so it runs after those

import muntin, torch
model, results = muntin.load("m.mun"), []
with muntin.profile() as profile:
    model(torch.ones(4))

def work():
    while not stop.is_set():
        results.append(model(torch.ones(4)))

class Late:
    def __del__(self, model=model, print=print):
        print("del", list(model.state()), flush=True)

stop, late = threading.Event(), Late()
thread = threading.Thread(target=work, daemon=True)
thread.start()
"""


class Counter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.total = torch.nn.Buffer(torch.zeros(4))

    def forward(self, x):
        return self.total.add_(x) * 2


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("counter")
    muntin.compile(Counter(), (torch.ones(4),), folder / "m.mun")
    return folder


def test_a_model_outlives_exit_hooks(folder):
    done = subprocess.run(
        [sys.executable, "-c", AT_EXIT], cwd=folder, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stdout) == (0, "hook ['total']\ndel ['total']\n"), done.stderr
    assert "traceEvents" in (folder / "trace.json").read_text()


def test_a_garbage_cycle_frees_its_model_after_each_del(folder, monkeypatch):
    events, destroy = [], _accel._destroy
    monkeypatch.setattr(_accel, "_destroy", lambda *a: (events.append("freed"), destroy(*a)))

    class Owner:
        def __del__(self):
            events.append("freed" in events or self.model(torch.ones(4)).tolist())

    owner = Owner()
    owner.model, owner.cycle = muntin.load(folder / "m.mun"), owner
    del owner
    gc.collect()
    assert events == [[2.0] * 4, "freed"]


def test_a_renamed_private_name_gives_the_tested_version(monkeypatch):
    monkeypatch.delattr("torch.fx.proxy._register_stack_trace_anchor")
    spec = importlib.util.spec_from_file_location("again", _private.__file__)
    with pytest.raises(ImportError, match=rf"anchor.*install torch=={_private.TESTED_VERSION}"):
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


class Guard:
    """As PyTorch's modes are: it must not be left half entered."""

    depth = 0

    def __enter__(self):
        Guard.depth += 1
        signal.raise_signal(signal.SIGINT)

    def __exit__(self, *exception):
        Guard.depth -= 1


def swallow():
    with contextlib.suppress(BaseException):
        signal.raise_signal(signal.SIGINT)
    for _ in range(6000):
        time.sleep(0.01)
    raise SystemExit("the interrupt did not come again")


def disguise():
    try:
        signal.raise_signal(signal.SIGINT)
    finally:
        raise AssertionError


def enter():
    with Guard():
        pass


@pytest.fixture
def interruptible():
    """A shell's background job, or a command under `su`, starts with Ctrl-C ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("trouble", [swallow, disguise, enter])
def test_ctrl_c_while_tracing_is_a_keyboard_interrupt(trouble, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        muntin.compile(lambda x: (trouble(), x + 1)[1], (torch.ones(2),), tmp_path / "m.mun")
    assert Guard.depth == 0 and not list(tmp_path.iterdir())
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_cancels_the_c_compiler(tmp_path, monkeypatch):
    library, canceled, statuses = _compiler._library, threading.Event(), []
    compile_, cancel = library.muntin_compiler_compile, library.muntin_compiler_cancel

    def interrupted(*arguments):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        canceled.wait(60)
        statuses.append(compile_(*arguments))

    monkeypatch.setattr(library, "muntin_compiler_compile", interrupted)
    monkeypatch.setattr(library, "muntin_compiler_cancel", lambda c: (cancel(c), canceled.set()))
    with pytest.raises(KeyboardInterrupt):
        muntin.compile(torch.nn.ReLU(), (torch.ones(2),), tmp_path / "m.mun")
    assert statuses == [-errno.EINVAL] and not list(tmp_path.iterdir())


def test_a_log_that_is_open_keeps_its_text(folder, tmp_path):
    with muntin.profile() as profile:
        muntin.load(folder / "m.mun")(torch.ones(4))
    with (tmp_path / "log").open("w") as log:
        print("before", file=log, flush=True)
        profile.export_chrome_trace(f"/dev/fd/{log.fileno()}")
        print("after", file=log)
    assert re.fullmatch("before.*traceEvents.*after\n", (tmp_path / "log").read_text(), re.S)
