# SPDX-License-Identifier: MIT
"""Figures in host time and memory, each beside a peer measured in turn with it.

The public functions yield a table's heading and then its rows.
"""

import json
import logging
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import onnxruntime
import torch
import transformers as hf
from support import command
from workloads import verdict

ROUNDS = 5
REPEAT = 5  # inferences a round

# A child's peak memory starts from its parent's, so a small process stands between.
MEASURE = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawnp("muntin", sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_maxrss * 1024)
sys.exit(bool(status))
"""

FIRST_CALL = """
import sys, time, torch
from suites import models
model, inputs = models.swin_tiny()
with torch.no_grad():
    start = time.perf_counter()
    torch.compile(model, backend=sys.argv[1], fullgraph=True)(*inputs)
print(time.perf_counter() - start)
"""


def _python(script, *arguments, **keywords):
    output = subprocess.check_output(
        [sys.executable, "-c", script, *map(str, arguments)], **keywords
    )
    return [float(word) for word in output.split()]


def _seconds_and_bytes(*arguments):
    return _python(MEASURE, "muntin", *arguments)


def _compilation(path):
    """Seconds and bytes. The result goes at once, so that no run pays to replace the last one's."""
    output = path.with_name("timed.mun")
    figures = _seconds_and_bytes("compile", path, "-o", output)
    output.unlink()
    return figures


def _timed(function, repeat=1):
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _in_turn(*measurements, rounds=ROUNDS):
    samples = [[measure() for measure in measurements] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def _time(seconds):
    for scale, unit in ((1, "s"), (1e-3, "ms")):
        if seconds >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e6:.0f} µs"


def _size(count):
    return f"{count / 2**20:.0f} MiB"


def _row(work, ours, peer_name, peer, most, show=_time):
    target = verdict(str(most), ours <= most * peer) if most else ""
    return work, show(ours), peer_name, show(peer), f"{ours / peer:.2f}", target


def _emulated(workloads, name="Swin-T", threads=None, in_guest=False, repeat=REPEAT):
    arguments = workloads.run_arguments(name, "fp32", "--repeat", str(repeat))
    arguments = ["vm", "--", "muntin", *arguments] if in_guest else [*arguments, "--device", "sim"]
    environment = os.environ | ({"MUNTIN_THREADS": str(threads)} if threads else {})
    output = subprocess.check_output(["muntin", *arguments], env=environment, cwd=workloads.folder)
    return json.loads(output)["seconds"]


def _onnx_file(workloads):
    path = workloads.folder / "swin.onnx"
    logging.disable(logging.WARNING)
    torch.onnx.export(*workloads.case("Swin-T"), path, verbose=False)
    return path


def _session(path, threads=0):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def _inference(workloads, onnx, threads):
    (model, inputs), session = workloads.case("Swin-T"), _session(onnx, threads)
    feed = {session.get_inputs()[0].name: inputs[0].numpy()}
    torch.set_num_threads(threads)
    ours, eager, native = _in_turn(
        lambda: _emulated(workloads, threads=threads),
        lambda: _timed(lambda: model(*inputs), REPEAT),
        lambda: _timed(lambda: session.run(None, feed), REPEAT),
    )
    work = f"Swin-T on the sim, {threads} thread{'s' * (threads > 1)}"
    yield _row(work, ours, "Eager PyTorch", eager, 2)
    yield _row(work, ours, "ONNX Runtime", native, None)


def _first_call(backend):
    return _python(FIRST_CALL, backend, cwd=Path(__file__).parents[1] / "python")[0]


def against_peers(workloads):
    yield "Work", "Muntin", "Peer", "Peer's figure", "Ratio", "Target"
    onnx, mun = _onnx_file(workloads), workloads.compiled("Swin-T", "fp32")
    for threads in (1, 2):
        yield from _inference(workloads, onnx, threads)

    guest, sim, batch = _in_turn(
        lambda: _emulated(workloads, in_guest=True),
        lambda: _emulated(workloads),
        lambda: _emulated(workloads, "Swin-T, batch 10", repeat=1),
    )
    yield _row("Swin-T through the driver in QEMU", guest, "The sim", sim, 1.5)
    yield _row("Swin-T on the sim, batch 10", batch, "Batch 1", sim, 10)

    ours, peer = _in_turn(
        lambda: _compilation(workloads.exported("Swin-T"))[0],
        lambda: _timed(lambda: _session(onnx)),
    )
    yield _row("`muntin compile` of Swin-T", ours, "ONNX Runtime's session", peer, 1)

    ours, peer = _in_turn(lambda: _first_call("muntin"), lambda: _first_call("aot_eager"), rounds=3)
    yield _row("Swin-T's first `torch.compile` call", ours, "`aot_eager`", peer, 1.5)

    running = workloads.run_arguments("Swin-T", "fp32", "--device", "sim")
    (peak,) = _in_turn(lambda: _seconds_and_bytes(*running)[1])
    yield _row(
        "Peak memory of `muntin run`", peak, "The `.mun` file", mun.stat().st_size, 1.5, _size
    )

    latency = json.loads(command("vm", "--", workloads.build / "tests/guest/latency").stdout)
    job, bare = latency["job_seconds"], latency["round_trip_seconds"]
    yield _row("An empty job in the guest", job, "Doorbell to interrupt", bare, 6)


def lowering(workloads):
    yield "Swin-T's depth", "Nodes", "File", "Time", "A node", "Peak memory", "Over the file's size"
    for factor in (1, 2, 5, 10):
        config = hf.SwinConfig(
            depths=[factor * n for n in (2, 2, 6, 2)], attn_implementation="eager"
        )
        program = torch.export.export(hf.SwinModel(config).eval(), (torch.zeros(1, 3, 224, 224),))
        nodes = sum(node.op == "call_function" for node in program.graph.nodes)
        path = workloads.folder / "deep.pt2"
        torch.export.save(program, path)
        samples = [_compilation(path) for _ in range(ROUNDS)]
        seconds, peak = map(statistics.median, zip(*samples, strict=True))
        size = path.stat().st_size
        times = _time(seconds), _time(seconds / nodes)
        yield (
            f"{factor} times",
            f"{nodes:,}",
            _size(size),
            *times,
            _size(peak),
            f"{peak / size:.2f}",
        )
