# SPDX-License-Identifier: MIT
"""Device cycles, which are exact, must not get worse; and bf16 must stay accurate.

The models are small slices of the benchmarked ones. cycles.json holds their bounds, and
`pytest tests/python/test_performance.py -k cycles --record-cycles` sets them to today's.
"""

import json
from pathlib import Path

import pytest
import torch
import transformers as hf
from suites.models import prepare, resnet50, swin_tiny, vit_base
from support import compile_plain, run_file

BOUNDS = Path(__file__).with_name("cycles.json")


def swin():
    config = hf.SwinConfig(depths=[2, 2], num_heads=[3, 6], image_size=112, num_labels=100)
    return prepare(hf.SwinForImageClassification(config), pixel_values=torch.randn(1, 3, 112, 112))


def vit():
    model = hf.ViTForImageClassification(hf.ViTConfig(num_hidden_layers=1, num_labels=100))
    return prepare(model, pixel_values=torch.randn(1, 3, 224, 224))


def resnet():
    config = hf.ResNetConfig(depths=[2, 1], hidden_sizes=[256, 512], num_labels=100)
    model = hf.ResNetForImageClassification(config)
    return prepare(model, pixel_values=torch.randn(1, 3, 112, 112))


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.full)


def run(model, inputs, precision, folder):
    compile_plain(model, inputs, folder, "--precision", precision)
    return run_file(folder, inputs)


@pytest.mark.parametrize(
    ("build", "precision"), [(swin, "fp32"), (swin, "bf16"), (vit, "bf16"), (resnet, "bf16")]
)
def test_cycles_do_not_get_worse(build, precision, tmp_path, pytestconfig):
    report, _ = run(*build(), precision, tmp_path)
    name, bounds = f"{build.__name__} {precision}", json.loads(BOUNDS.read_text())
    if pytestconfig.getoption("--record-cycles"):
        BOUNDS.write_text(json.dumps(bounds | {name: report["cycles"]}, indent=2) + "\n")
        pytest.skip("recorded")
    assert report["cycles"] <= bounds[name]


@pytest.mark.parametrize("build", [swin, vit, resnet, *map(slow, [swin_tiny, vit_base, resnet50])])
def test_bf16_errs_at_most_twice_as_much_as_autocast(build, tmp_path):
    model, inputs = build()
    exact = model(*inputs)
    with torch.autocast("cpu", torch.bfloat16):
        theirs = model(*inputs)
    _, ours = run(model, inputs, "bf16", tmp_path)
    assert ours.dtype == torch.float32
    assert (ours - exact).abs().max() <= 2 * (theirs - exact).abs().max()
