# SPDX-License-Identifier: MIT
"""infer_input_shapes. Eager PyTorch must accept what it returns, and refuse anything smaller."""

import functools
import itertools
import math
import random
import re
from pathlib import Path

import muntin
import pytest
import torch
import torch.nn.functional as F
from muntin import shapes
from torch import nn

N = None


class Net(nn.Module):
    """Calls function(*layers, *inputs). A tuple among the layers is a parameter's shape."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function = function
        self.parts = nn.ParameterList(
            torch.ones(layer) if isinstance(layer, tuple) else layer for layer in layers
        )

    def forward(self, *x):
        return self.function(*self.parts, *x)


def accepts(module, inputs):
    """Whether eager runs it, with no empty result."""
    try:
        with torch.no_grad():
            results = module.eval()(*[torch.zeros(shape) for shape in inputs])
    except (RuntimeError, ValueError, IndexError, AssertionError):
        return False
    return all(t.numel() for t in torch.utils._pytree.tree_leaves(results) if torch.is_tensor(t))


def filled(inputs, free):
    return [[free if size is None else size for size in shape] for shape in inputs]


def rows(x, width):
    return torch.zeros(x.shape[0], width)


def halves(w, x):
    return torch.cat([x[:, : x.size(1) // 2], rows(x, 12)], 1) @ w


def two_divisors(x):
    longer = torch.cat([x, rows(x, 1344)], dim=1)
    return x.view(x.size(0), -1, 32), longer.view(x.size(0), 47, -1)


def self_attention(qkv, out, x):
    batch, length, width = x.shape
    q, k, v = (t.view(batch, length, 4, width // 4).transpose(1, 2) for t in qkv(x).chunk(3, -1))
    scores = (q @ k.transpose(-2, -1) / math.sqrt(k.size(-1))).softmax(dim=-1)
    return x + out((scores @ v).transpose(1, 2).reshape(batch, length, width))


def unet(down, up, x):
    return torch.cat([x, up(down(F.max_pool2d(F.max_pool2d(x, 2), 2)))], 1)


def three_pieces(x):
    q, k, v = x.split(16, dim=1)
    return q * k * v


def asserts(x):
    torch._assert(x.shape[1] % 7 == 3, "")
    torch._assert(x.shape[1] > 20, "")
    return x


def by_rank(f, x):
    if x.dim() > 2:
        x = x.reshape(*x.shape[:-2], -1)
    return f(x)


def lenet():
    return nn.Sequential(
        *[nn.Conv2d(1, 6, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(6, 16, 5), nn.MaxPool2d(2)],
        *[nn.Flatten(), nn.Linear(400, 10)],
    )


def residual():
    main = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.Conv2d(8, 8, 3, 1, 1))
    head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 2))
    return Net(lambda a, b, h, x: h(a(x).add_(b(x))), main, nn.Conv2d(3, 8, 1, 2), head)


def encoder():
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2)


CASES = {
    "autoencoder": (
        nn.Sequential(nn.Linear(328, 256), nn.Sigmoid(), nn.Linear(256, 328), nn.Tanh()),
        [(N, 328)],
    ),
    "a bare layer": (nn.Linear(5, 2), [(N, N, 5)]),
    "broadcast": (Net(lambda w, x: x + w, (1773,)), [(N, 1773)]),
    "half and twelve": (Net(halves, (120, 3)), [(N, 216)]),
    "view and matmul": (Net(lambda w, x: x.view(x.size(0), 32, -1) @ w, (20, 15)), [(N, 640)]),
    "cat": (Net(lambda w, x: torch.cat([x, rows(x, 1568)], 1) @ w, (5728, 2)), [(N, 4160)]),
    "two divisors": (Net(two_divisors), [(N, 160)]),
    "split": (Net(lambda x: torch.split(x, [4000, 2, 256], dim=1)), [(N, 4258)]),
    "unpacked split": (Net(three_pieces), [(N, 48)]),
    "view across the batch": (Net(lambda x: x.view(-1, 32)), [(N, 32)]),
    "a fixed batch": (Net(lambda w, x: w @ x, (3, 7)), [(7, N)]),
    "a shared batch": (
        Net(lambda f, g, x, y: f(x) + g(y), nn.Linear(3, 4), nn.Linear(5, 4)),
        [(N, 3), (N, 5)],
    ),
    "a shared width": (
        Net(lambda f, x, y: f(torch.cat([x, y], -1)), nn.Linear(10, 1)),
        [(N, 5), (N, 5)],
    ),
    "a gate": (Net(lambda f, x, y: (x * y, f(y)), nn.Linear(1, 2)), [(N, N), (N, 1)]),
    "siamese": (
        Net(lambda f, x, y: f(x) - f(y), nn.Conv2d(3, 2, 3, 2, 1)),
        [(N, 3, N, N), (N, 3, N, N)],
    ),
    "chunks joined again": (Net(lambda x: torch.cat(x.chunk(2, 1), 1) + x), [(N, 2)]),
    "odd and even": (
        Net(
            lambda x: torch.cat([x, x], 1)[:, ::2] + x,
        ),
        [(N, N)],
    ),
    "lenet": (lenet(), [(N, 1, 32, 32)]),
    "residual": (residual(), [(N, 3, N, N)]),
    "unet": (Net(unet, nn.Conv2d(3, 4, 1), nn.ConvTranspose2d(4, 4, 4, 4)), [(N, 3, 4, 4)]),
    "attention": (Net(self_attention, nn.Linear(8, 24), nn.Linear(8, 8)), [(N, N, 8)]),
    "positions": (Net(lambda p, x: x + p[:, : x.size(1)], (1, 512, 6)), [(N, 1, 6)]),
    "class token": (
        Net(lambda c, p, x: torch.cat([c.expand(x.size(0), -1, -1), x], 1) + p, (1, 1, 6), (17, 6)),
        [(N, 16, 6)],
    ),
    "squeeze": (Net(lambda f, x: f(x).squeeze(), nn.Linear(4, 1)), [(N, 4)]),
    "squeeze one": (Net(lambda f, x: f(x.squeeze(1)), nn.Linear(4, 1)), [(N, 1, 4)]),
    "squeeze nothing": (Net(lambda f, x: (f(x), x.squeeze(1)), nn.Linear(4, 1)), [(N, 4)]),
    "unsqueeze in place": (
        Net(lambda f, x: (x.unsqueeze_(1), f(x)), nn.Conv1d(1, 2, 3)),
        [(N, 3)],
    ),
    "a branch on the rank": (Net(by_rank, nn.Linear(49, 1)), [(N, 7, 7)]),
    "the other branch": (Net(by_rank, nn.Linear(49, 1)), [(N, 49)]),
    "assertions": (Net(asserts), [(N, 24)]),
    "einsum": (Net(lambda w, x: torch.einsum("...ij,jik->...k", x, w), (3, 4, 5)), [(N, 4, 3)]),
    "subscripts": (Net(lambda x: x[:, 4, None, ..., [0, -7]]), [(N, 5, N, 7)]),
    "embedding": (
        Net(lambda e, f, x: f(e(x.long()).flatten(1)), nn.Embedding(9, 4), nn.Linear(24, 1)),
        [(N, 6)],
    ),
    "lstm": (
        Net(lambda r, f, x: f(r(x)[1][0][-1]), nn.LSTM(5, 6, 2, batch_first=True), nn.Linear(6, 1)),
        [(N, N, 5)],
    ),
    "gru": (nn.GRU(5, 6, 2, bidirectional=True), [(N, N, 5), (4, N, 6)]),
    "lstm cell": (Net(lambda c, x, h: c(x, (h, h)), nn.LSTMCell(3, 4)), [(N, 3), (N, 4)]),
    "multihead": (nn.MultiheadAttention(8, 2, kdim=3, vdim=5), [(N, N, 8), (N, N, 3), (N, N, 5)]),
    "encoder": (encoder(), [(N, N, 8)]),
    "decoder": (nn.TransformerDecoderLayer(8, 2, 16), [(N, N, 8), (N, N, 8)]),
    "transformer": (nn.Transformer(8, 2, 1, 1, 8, batch_first=True), [(N, N, 8), (N, N, 8)]),
    "bilinear": (nn.Bilinear(3, 4, 5), [(N, 3), (N, 4)]),
    "layer norm": (nn.LayerNorm([3, 4]), [(N, 3, 4)]),
    "group norm": (nn.GroupNorm(2, 6), [(N, 6, N)]),
    "instance norm": (nn.InstanceNorm1d(3, affine=True), [(N, 3, 2)]),
    "prelu": (nn.PReLU(5), [(N, 5, N)]),
    "grouped queries": (
        Net(lambda k, q: F.scaled_dot_product_attention(q, k, k, enable_gqa=True), (1, 3, 5, 4)),
        [(N, 3, N, 4)],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_infers(name):
    module, want = CASES[name]
    assert muntin.infer_input_shapes(module, ranks=[len(shape) for shape in want]) == want
    for free in (2, 3, 7):
        assert accepts(module, filled(want, free))


def draw_step(draw):
    """A function from a [batch, channels, length] tensor to another."""
    a, b, c = (draw.randint(1, 4) for _ in range(3))
    up = draw.random() < 0.5
    mode = draw.choice(["constant", "reflect", "replicate", "circular"])
    start, stop = (draw.choice([None, draw.randint(-6, 6)]) for _ in range(2))
    scale = draw.choice([0.3, 0.5, 1.5, 1.7, 2])
    return draw.choice(
        [
            lambda x: F.conv1d(x.mean(1, True), torch.ones(2, 1, a), None, b, c - 1, 1 + up),
            lambda x: F.conv_transpose1d(x[:, :1], torch.ones(1, 2, a + 2), None, b, c // 3),
            lambda x: F.max_pool1d(x, a, b, min(c - 1, a // 2), c, up),
            lambda x: F.avg_pool1d(x, a, b, min(c - 1, a // 2), up),
            lambda x: F.pad(x, (a, b - 1), mode),
            lambda x: F.max_pool1d(F.pad(x, (-a, b - 2)), 1),
            lambda x: F.interpolate(x, scale_factor=scale),
            lambda x: F.glu(x),
            lambda x: F.pixel_unshuffle(x[:, :, None].repeat(1, 1, a, 1), a).squeeze(2),
            lambda x: F.unfold(x[..., None], (a, 1), stride=b),
            lambda x: F.max_pool1d(x[..., start:stop:a], 1),
            lambda x: x[..., x.size(2) // (a + 1) :],
            lambda x: x.narrow(2, a, b),
            lambda x: x.unfold(-1, a, b).flatten(2),
            lambda x: x.reshape(x.size(0), x.size(1), a, -1).amax(2),
            lambda x: x.unflatten(2, (-1, a + 1)).permute(0, 3, 1, 2).sum(2),
            lambda x: x.chunk(a, 2)[a - 1],
            lambda x: x.split(a, 2)[b],
            lambda x: x.topk(a + b).values,
            lambda x: x.repeat_interleave(a, dim=2).tile(b),
            lambda x: torch.cat([x, x.new_ones((x.size(0), x.size(1), a))], dim=-1),
            lambda x: torch.stack([x[..., ::2], x[..., 1::2]], 2).mean(2),
            lambda x: x @ torch.ones(a * b * c, 5),
        ]
    )


def chain(steps):
    return Net(lambda x: functools.reduce(lambda value, step: step(value), steps, x))


@pytest.mark.parametrize("count", [120, pytest.param(2000, marks=pytest.mark.full)])
def test_random_chains_against_trying_every_length(count):
    draw, outcomes, longest = random.Random(count), set(), 48
    for index in range(count):
        module = chain([draw_step(draw) for _ in range(draw.randint(1, 4))])
        fitting = [n for n in range(1, longest + 1) if accepts(module, [(2, 1, n)])]
        try:
            [(batch, _, length)] = muntin.infer_input_shapes(module, [3])
        except muntin.ShapeError as error:
            assert not fitting, (index, error)
            outcomes.add("conflict")
            continue
        assert batch is None, index
        outcomes.add("free" if length is None else "smallest")
        if length is None:
            assert len(fitting) == longest, index
        else:
            assert accepts(module, [(2, 1, length)]), index
            assert fitting[:1] == ([length] if length <= longest else []), index
            assert len(fitting) < longest or not accepts(module, [(2, 1, 5000)]), index
    assert outcomes == {"conflict", "free", "smallest"}


def refusal(module, ranks):
    with pytest.raises(muntin.ShapeError) as caught:
        muntin.infer_input_shapes(module, ranks)
    return re.sub(r"test_shapes.py:\d+", "LINE", str(caught.value))


def test_names_the_two_demands_that_conflict():
    layers = nn.Linear(12, 1), nn.Linear(20, 1)
    module = Net(lambda f, g, x: (x.view(-1, 4), f(x), x[3], g(x)), *layers)
    assert refusal(module, [2]) == (
        "no sizes meet both of these demands:\n"
        "  parts.0 (nn.Linear, LINE) needs x[0].size(1) == 12\n"
        "  parts.1 (nn.Linear, LINE) needs x[0].size(1) == 20"
    )


def test_names_both_layers_that_do_not_meet():
    assert refusal(nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(5, 6)), [2]) == (
        "no sizes meet this demand:\n"
        "  2 (nn.Linear) needs 4 == 5, and gets [input.size(0), 4] from 0 (nn.Linear)"
    )


def test_lists_every_operation_without_a_rule():
    text = refusal(Net(lambda f, x: f(x).nonzero().unique().nonzero(), nn.LazyLinear(3)), [2])
    assert re.findall(r"\n  (\S+), first in .* at LINE", text) == [
        "nn.LazyLinear",
        "nonzero",
        "unique",
    ]


@pytest.mark.parametrize(
    ("module", "ranks", "cause"),
    [
        (Net(lambda x: x if x.sum() > 0 else -x), [1], "torch.fx cannot trace the module at LINE"),
        (Net(lambda x: x[x > 0]), [1], "depends on data"),
        (nn.Conv2d(1, 1, 1), [2], "needs a rank from 3 to 4, not 2"),
        (nn.Linear(1, 1), [2, 2], "one rank for each input"),
        (nn.Linear(1, 1), [-1], "the rank of input must be from 0"),
    ],
)
def test_refuses(module, ranks, cause):
    assert cause in refusal(module, ranks)


def test_leaves_the_module_as_it_was():
    class Counting(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, x, mask=None):
            self.calls.add_(1)
            return x + torch.ones(4) if mask is None else x.nonzero()

    module = Counting()
    before = set(vars(module))
    assert muntin.infer_input_shapes(module, [1]) == [(4,)]
    assert set(vars(module)) == before
    assert module.calls == 0


def test_the_manual_lists_the_operations():
    manual = (Path(__file__).parents[2] / "docs" / "shapes.md").read_text("utf-8")
    section = manual.partition("### Layers and functions")[2].partition("\n#")[0]
    table = "".join(line for line in section.splitlines() if line.startswith("|"))
    listed = {
        name.replace("Nd", f"{rank}d") for name in re.findall(r"`(.+?)`", table) for rank in "123"
    }
    names = map(shapes._library.muntin_shapes_operation, itertools.count())
    assert listed == {name.decode() for name in itertools.takewhile(bool, names)}
