# SPDX-License-Identifier: MIT
"""Plain .pt2 files with dynamic dimensions, through `muntin shapes` and `compile --shape`."""

import itertools
import re
import zipfile

import muntin
import pytest
import torch
import torch.nn.functional as F
import transformers
from support import assert_close, command
from torch import nn
from torch.export import Dim
from torch.utils._pytree import tree_leaves

AUTO = Dim.AUTO


def module_of(forward):
    return type("Model", (nn.Module,), {"forward": forward})()


class File:
    def __init__(self, folder, model, args, dynamic_shapes, kwargs=None, **options):
        self.folder, self.model = folder, model.eval()
        self.program = torch.export.export(
            self.model, args, kwargs, dynamic_shapes=dynamic_shapes, **options
        )
        torch.export.save(self.program, folder / "m.pt2")

    def compile(self, *shapes, status=0):
        """Returns what the command says."""
        flags = [word for shape in shapes for word in ("--shape", shape)]
        done = command("compile", "m.pt2", "-o", "m.mun", *flags, cwd=self.folder, status=status)
        return done.stderr

    def check(self, shapes, *args, **kwargs):
        self.compile(*shapes.split())
        with torch.no_grad():
            want = self.model(*args, **kwargs)
        got = muntin.load(self.folder / "m.mun")(*args, **kwargs)
        for g, w in zip(tree_leaves(got), tree_leaves(want), strict=True):
            assert_close(g, w)


def test_derived_sizes(tmp_path):
    n = Dim("n", min=3, max=100)
    model = module_of(lambda self, x, y: x[1::2] + y)
    file = File(tmp_path, model, (torch.randn(9, 3), torch.randn(4, 3)), ({0: 2 * n + 1}, {0: n}))
    text = command("shapes", "m.pt2", cwd=tmp_path).stdout
    assert re.search(r"x: \[2\*(s\d+) \+ 1, 3\]\n  y: \[\1, 3\].*\1 <= 100", text, re.DOTALL)

    assert "fit: x=19x3, or x=21x3" in file.compile("x=20x3", status=1)
    assert not (tmp_path / "m.mun").exists()
    file.check("x=21x3", torch.randn(21, 3), torch.randn(10, 3))
    assert "compiling for x=9x3 y=4x3" in file.compile()


def branches(self, x):
    rows, columns = x.shape
    if rows % 3 != 1 and rows / columns < 2.5 and int(columns**0.5) > 1 and max(rows, 5) < 9:
        return x.view(-1, 2).cumsum(0)
    return -x


@pytest.mark.parametrize("strict", [False, True])
def test_accepts_the_sizes_that_pytorch_accepts(tmp_path, strict):
    model = module_of(branches)
    file = File(tmp_path, model, (torch.randn(6, 8),), ({0: AUTO, 1: AUTO},), strict=strict)
    guarded, accepted = file.program.module(), 0
    for rows, columns in itertools.product([2, 4, 5, 6, 9], [3, 4, 7, 8, 10]):
        x = torch.randn(rows, columns)
        try:
            guarded(x)
        except (AssertionError, RuntimeError):
            refusal = file.compile(f"x={rows}x{columns}", status=1)
            nearest = re.findall(r"x=(\d+)x(\d+)", refusal.partition("that fit:")[2])
            assert nearest
            for size in nearest:
                guarded(torch.zeros(*map(int, size)))
        else:
            file.check(f"x={rows}x{columns}", x)
            accepted += 1
    assert 0 < accepted < 25


@pytest.mark.parametrize("size", [AUTO, Dim("n"), Dim("n", min=1, max=9)])
def test_a_note_says_that_a_branch_at_one_is_missing(tmp_path, size):
    model = module_of(lambda self, x: x * 2 if x.size(0) == 1 else x + 1)
    file = File(tmp_path, model, (torch.randn(3),), ({0: size},))
    assert "traced for x.size(0) >= 2" in file.compile("x=1")
    assert file.compile("x=2") == ""


def rewrite_graph(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            is_graph = name.endswith("models/model.json")
            archive.writestr(name, change(data.decode()) if is_graph else data)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Mul(Integer(2), ", "Add(Integer(4), ", r"\[18\].*\[13\]|\[13\].*\[18\]"),
        ('"guards_code": [', "\"guards_code\": [\"open('made', 'w')\"", "cannot read the guard"),
    ],
)
def test_refuses_a_wrong_formula_or_an_unreadable_guard(tmp_path, old, new, cause):
    model = module_of(lambda self, x: x.repeat(2))
    file = File(tmp_path, model, (torch.randn(4),), ({0: Dim("n")},))
    file.check("x=9", torch.randn(9))
    rewrite_graph(tmp_path / "m.pt2", lambda text: text.replace(old, new))
    assert re.search(cause, file.compile("x=9", status=1))
    assert not (tmp_path / "made").exists()


def test_guards_find_their_inputs(tmp_path):
    def forward(self, p, n, *rest, k, **more):
        parts = p["a"][0].view(-1, 2), rest[0].view(-1, 3), k.view(-1, 5), more["z"].view(-1, 7)
        return [part.sum(1) * n if n > 2 else part for part in parts]

    def arguments(times, n):
        a, b, k, z = (torch.randn(times * size) for size in (2, 3, 5, 7))
        return ({"a": [a]}, n, b), {"k": k, "z": z}

    sizes = {
        "p": {"a": [{0: AUTO}]},
        "n": AUTO,
        "rest": ({0: AUTO},),
        "k": {0: AUTO},
        "z": {0: AUTO},
    }
    args, kwargs = arguments(3, 4)
    file = File(tmp_path, module_of(forward), args, sizes, kwargs)
    for name, divisor in ("p_a_0", 2), ("rest_0", 3), ("k", 5), ("z", 7):
        assert f"% {divisor} == 0" in file.compile(f"{name}=101", status=1)
    assert "fit: n=3" in file.compile("n=2", status=1)
    args, kwargs = arguments(5, 9)
    file.check("p_a_0=10 n=9 rest_0=15 k=25 z=35", *args, **kwargs)


def test_assertions_in_the_graph(tmp_path):
    model = module_of(lambda self, x: x.view(-1, 4).sum(0))
    defer = {"prefer_deferred_runtime_asserts_over_guards": True}
    file = File(tmp_path, model, (torch.randn(16),), ({0: Dim("n")},), **defer)
    assert "fit: x=16, or x=20" in file.compile("x=17", status=1)
    file.check("x=24", torch.randn(24))


def test_images(tmp_path):
    def forward(self, x):
        pooled = F.max_pool2d(x, 3, 2, ceil_mode=True)
        resized = F.interpolate(pooled, scale_factor=1.5)
        return resized.flatten(1) / x.size(2) ** 0.5, torch.arange(x.size(3)) * x.size(0)

    sizes = ({0: AUTO, 2: AUTO, 3: AUTO},)
    file = File(tmp_path, module_of(forward), (torch.randn(2, 3, 17, 19),), sizes)
    file.check("x=3x3x12x31", torch.randn(3, 3, 12, 31))
    file.check("x=1x3x9x8", torch.randn(1, 3, 9, 8))


@pytest.mark.parametrize("example", [torch.randn(6, 4).t(), torch.randn(5, 16)[1:, 2:8]])
def test_an_example_that_is_a_view(tmp_path, example):
    model = module_of(lambda self, x: (x * 2).sum(0) + x[1])
    file = File(tmp_path, model, (example,), ({0: AUTO, 1: AUTO},))
    file.check("x=7x40", torch.randn(7, 40))


def test_a_size_that_depends_on_data(tmp_path):
    file = File(tmp_path, module_of(lambda self, x: x.nonzero()), (torch.ones(4),), ({0: AUTO},))
    file.check("x=30", torch.randn(30).relu())


def small_bert():
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 64}
    return transformers.BertModel(transformers.BertConfig(num_hidden_layers=1, **sizes))


def base_bert():
    return transformers.BertModel(transformers.BertConfig())


def tokens(batch, length):
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[0, length // 2 + 1 :] = 0
    return {"input_ids": torch.randint(1000, (batch, length)), "attention_mask": mask}


@pytest.mark.parametrize("build", [small_bert, pytest.param(base_bert, marks=pytest.mark.full)])
def test_bert(tmp_path, build):
    sizes = {0: Dim("batch"), 1: Dim("length", max=512)}
    file = File(tmp_path, build(), (), dict.fromkeys(tokens(2, 9), sizes), tokens(2, 9))
    for batch, length in (3, 21), (1, 40), (2, 1):
        file.check(f"input_ids={batch}x{length}", **tokens(batch, length))
    assert "fit: input_ids=1x512" in file.compile("input_ids=1x513", status=1)


SMALL_SWIN = {"image_size": 32, "embed_dim": 8, "depths": [2], "num_heads": [2], "window_size": 4}


@pytest.mark.parametrize("settings", [SMALL_SWIN, pytest.param({}, marks=pytest.mark.full)])
def test_swin_with_a_dynamic_batch(tmp_path, settings):
    config = transformers.SwinConfig(attn_implementation="eager", **settings)
    side = config.image_size
    example = torch.randn(2, 3, side, side)
    file = File(tmp_path, transformers.SwinModel(config), (example,), ({0: AUTO},))
    for batch in 1, 3:
        file.check(f"pixel_values={batch}x3x{side}x{side}", torch.randn(batch, 3, side, side))


@pytest.mark.full
def test_swin_with_a_dynamic_image(tmp_path):
    model = transformers.SwinModel(transformers.SwinConfig(**SMALL_SWIN))
    file = File(tmp_path, model, (torch.randn(2, 3, 32, 32),), ({0: AUTO, 2: AUTO, 3: AUTO},))
    refusal = file.compile("pixel_values=3x3x50x70", status=1)
    nearest = re.findall(r"pixel_values=(\S+\d)", refusal.partition("that fit:")[2])
    assert len(nearest) == 2
    for size in nearest:
        file.check(f"pixel_values={size}", torch.randn(*map(int, size.split("x"))))


@pytest.mark.full
def test_a_decoder_with_a_dynamic_length(tmp_path):
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4}
    config = transformers.LlamaConfig(
        num_hidden_layers=1, num_key_value_heads=2, use_cache=False, **sizes
    )
    file = File(
        tmp_path,
        transformers.LlamaModel(config),
        (torch.randint(99, (2, 9)),),
        ({0: AUTO, 1: AUTO},),
    )
    file.check("input_ids=1x17", torch.randint(99, (1, 17)))
