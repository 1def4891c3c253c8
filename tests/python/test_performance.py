# SPDX-License-Identifier: MIT
"""Device cycles, which are exact, must not get worse; and bf16 must stay accurate.

The models are small slices of the benchmarked ones. cycles.json holds their bounds, and
`pytest tests/python/test_performance.py -k cycles --record-cycles` sets them to today's.
"""

import json
import re
import subprocess
from pathlib import Path

import muntin
import pytest
import torch
import transformers as hf
from suites.models import UNet, backbone, prepare, resnet50, swin_tiny, vit_base
from support import BUILD, command, compile_plain, run_file
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

BOUNDS = Path(__file__).with_name("cycles.json")
# The firmware's instructions count, so the bounds are exact only for the compiler that they name.
OTHER_COMPILER = 1.02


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


def bert():
    config = hf.BertConfig(vocab_size=1000, num_hidden_layers=1)
    return prepare(hf.BertModel(config), input_ids=torch.randint(1000, (1, 128)))


def llama():
    shape = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 9, "num_key_value_heads": 3}
    model = hf.LlamaModel(hf.LlamaConfig(vocab_size=1000, use_cache=False, **shape, **heads))
    return prepare(model, input_ids=torch.randint(1000, (1, 256)))


def swin_v2():
    config = hf.Swinv2Config(depths=[2], num_heads=[3], image_size=128, window_size=8)
    return backbone(config, side=128)


def regnet():
    return backbone(hf.RegNetConfig(depths=[1, 1], hidden_sizes=[128, 192]), side=112)


def convnext():
    config = hf.ConvNextConfig(num_stages=2, depths=[1, 1], hidden_sizes=[96, 192])
    return backbone(config, side=112)


def mobilenet():
    return backbone(hf.MobileNetV2Config(depth_multiplier=0.5), side=96)


def unet():
    return prepare(UNet(depth=2), pixel_values=torch.randn(1, 3, 64, 64))


def pixel_shuffle():
    layers = nn.Conv2d(32, 128, 3, padding=1), nn.PixelShuffle(2), nn.Conv2d(32, 32, 3, padding=1)
    return nn.Sequential(*layers).requires_grad_(False), (torch.randn(1, 32, 32, 32),)


def wide_heads():
    """Four heads of 256, which share one of keys and a mask."""

    def attend(q, k, v, mask):
        return ((q @ k.mT).tanh() + mask).softmax(-1) @ v

    return attend, (torch.randn(4, 256, 256), *(torch.randn(256, 256) for _ in range(3)))


def in_int8(build):
    model, inputs = build()
    prepared = prepare_pt2e(torch.export.export(model, inputs).module(), muntin.Quantizer())
    prepared(*inputs)
    return convert_pt2e(prepared), inputs


def long_attention():
    """Its keys and values do not fit a scratchpad."""
    inputs = tuple(torch.randn(1, 1, count, 128) for count in (1024, 2048, 2048))
    return torch.nn.functional.scaled_dot_product_attention, inputs


def resnet_int8():
    return in_int8(resnet)


def bert_int8():
    return in_int8(bert)


SLICES = [swin, vit, resnet, bert, llama, swin_v2, regnet, convnext, mobilenet, unet]
SLICES += [pixel_shuffle, wide_heads, long_attention, resnet_int8, bert_int8]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.full)


def run(model, inputs, precision, folder):
    compile_plain(model, inputs, folder, "--precision", precision)
    return run_file(folder, inputs)


@pytest.mark.parametrize(("build", "precision"), [(swin, "fp32"), *((b, "bf16") for b in SLICES)])
def test_cycles_do_not_get_worse(build, precision, tmp_path, pytestconfig):
    report, _ = run(*build(), precision, tmp_path)
    name, bounds = f"{build.__name__} {precision}", json.loads(BOUNDS.read_text())
    gcc = subprocess.check_output(["riscv64-unknown-elf-gcc", "-dumpversion"], text=True).strip()
    if pytestconfig.getoption("--record-cycles"):
        bounds |= {"gcc": gcc, name: report["cycles"]}
        BOUNDS.write_text(json.dumps(bounds, indent=2) + "\n")
        pytest.skip("recorded")
    assert report["cycles"] <= bounds[name] * (1 if gcc == bounds["gcc"] else OTHER_COMPILER)


@pytest.mark.parametrize(
    ("name", "build"), [("Swin-T", swin_tiny), ("ViT-B/16", vit_base), ("ResNet-50", resnet50)]
)
def test_the_readme_has_todays_figures(name, build, tmp_path):
    readme = (BUILD.parent / "README.md").read_text("utf-8")
    rows = re.findall(rf"^\| {name}, (fp32|bf16) \| ([\d.]+) M \|", readme, re.MULTILINE)
    assert rows
    model, inputs = build()
    torch.export.save(torch.export.export(model, inputs), tmp_path / "model.pt2")
    for precision, millions in rows:
        command("compile", "model.pt2", "-o", "model.mun", "--precision", precision, cwd=tmp_path)
        report, _ = run_file(tmp_path, inputs)
        assert report["cycles"] / 1e6 == pytest.approx(float(millions), abs=0.01)
        assert report["estimate"] == pytest.approx(report["cycles"], rel=0.1)


@pytest.mark.parametrize("build", [swin, vit, resnet, *map(slow, [swin_tiny, vit_base, resnet50])])
def test_bf16_errs_at_most_twice_as_much_as_autocast(build, tmp_path):
    model, inputs = build()
    exact = model(*inputs)
    with torch.autocast("cpu", torch.bfloat16):
        theirs = model(*inputs)
    _, ours = run(model, inputs, "bf16", tmp_path)
    assert ours.dtype == torch.float32
    assert (ours - exact).abs().max() <= 2 * (theirs - exact).abs().max()
