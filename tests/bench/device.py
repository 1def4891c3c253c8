# SPDX-License-Identifier: MIT
"""Figures in device cycles, and bf16's error. All run with the race check on.

Each function yields a table's heading and then its rows.
"""

import muntin
import torch
from support import Function, assert_close
from workloads import verdict

TARGETS = [
    ("Swin-T", "fp32", 5.48e6),
    ("Swin-T", "bf16", 1.99e6),
    ("ViT-B/16", "bf16", 5.36e6),
    ("ResNet-50", "bf16", 1.66e6),
]


def run(workloads, model, inputs):
    """The result, the loaded model and the report of one inference."""
    path = workloads.folder / "small.mun"
    muntin.compile(model, inputs, path)
    loaded = muntin.load(path, device="sim", check_races=True)
    with muntin.profile(trace=False) as profile:
        result = loaded(*inputs)
    return result, loaded, profile.runs[0]


def peak(workloads):
    def row(work, report, most):
        cycles, share = report["cycles"], report["peak_share"]
        target = verdict(f"{most / 1e6:.2f} M", cycles <= most)
        return work, f"{cycles:,}", f"{cycles * share / 1e6:.3f} M", f"{share:.1%}", target

    yield "Work", "Cycles", "At peak", "Share of peak", "Target"
    for name, precision, most in TARGETS:
        yield row(f"{name}, {precision}", workloads.report(name, precision), most)

    torch.manual_seed(0)
    a, b = (torch.randn(2048, 2048).bfloat16() for _ in range(2))
    product, _, report = run(workloads, Function(torch.matmul), (a, b))
    torch.testing.assert_close(product, (a.float() @ b.float()).bfloat16(), rtol=0.016, atol=1e-3)
    yield row("Matmul 2048³, bf16", report, 2.33e6)

    tenfold = 10 * workloads.report("Swin-T", "fp32")["cycles"]
    yield row("Swin-T, fp32, batch 10", workloads.report("Swin-T, batch 10", "fp32"), tenfold)


class Table(torch.nn.Module):
    """A buffer that stays on the device, and is assigned to in place along one axis."""

    def __init__(self, shape, axis):
        super().__init__()
        self.register_buffer("table", torch.zeros(shape))
        self.axis = axis

    def forward(self, index, rows):
        self.table.index_copy_(self.axis, index, rows)


def scatter(workloads, shape, axis, index, rows):
    _, loaded, report = run(workloads, Table(shape, axis), (index, rows))
    assert_close(loaded.state()["table"], torch.zeros(shape).index_copy(axis, index, rows))
    return report


def bandwidth(workloads):
    def row(work, report, size):
        rate, most = 2 * size / report["cycles"], report["hardware"]["bandwidth"]
        target = verdict("80%", rate >= 0.8 * most)
        return work, f"{report['cycles']:,}", f"{rate:.1f} of {most}", f"{rate / most:.1%}", target

    yield "4 MiB by run-time indices", "Cycles", "Bytes a cycle", "Share of the bus", "Target"
    torch.manual_seed(0)
    for width in (256, 4096):
        count = (4 << 20) // width
        table, index = torch.randn(2 * count, width // 4), torch.randperm(2 * count)[:count].clone()
        rows, _, report = run(workloads, Function(lambda t, i: t[i]), (table, index))
        assert_close(rows, table[index])
        yield row(f"Gather, rows of {width} bytes", report, rows.nbytes)
        report = scatter(workloads, table.shape, 0, index, rows)
        yield row(f"Scatter in place, rows of {width} bytes", report, rows.nbytes)


def cache_update(workloads):
    yield "Positions in a cache of 12 heads of 64", "Cycles to update one"
    for length in (128, 1280, 12800):
        token = torch.randn(1, 12, 1, 64)
        report = scatter(workloads, (1, 12, length, 64), 2, torch.tensor([77]), token)
        yield f"{length:,}", f"{report['cycles']:,}"


def bf16_error(workloads):
    yield "Largest error of a logit", "`--precision bf16`", "PyTorch's autocast", "Ratio", "Target"
    for name in (name for name, precision, _ in TARGETS if precision == "bf16"):
        model, inputs = workloads.case(name)
        exact = model(*inputs)
        with torch.autocast("cpu", torch.bfloat16):
            peer = (model(*inputs) - exact).abs().max().item()
        ours = (workloads.report(name, "bf16")["logits"] - exact).abs().max().item()
        yield (
            name,
            f"{ours:.3g}",
            f"{peer:.3g}",
            f"{ours / peer:.2f}",
            verdict("2", ours <= 2 * peer),
        )
