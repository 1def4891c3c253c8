# SPDX-License-Identifier: MIT
"""Scatter by run-time indices: reductions, repeated indices, and indices out of range."""

import muntin
import pytest
import torch
from support import assert_close, check, compiled, without_dynamo


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize("reduction", ["sum", "prod", "mean", "amax", "amin"])
def test_every_reduction(reduction, include_self, dtype):
    def fn(base, index, source):
        return base.scatter_reduce(0, index, source, reduction, include_self=include_self)

    def build():
        base, source = (torch.randn(7, 5) * 3).to(dtype), (torch.randn(9, 5) * 3).to(dtype)
        return fn, (base, torch.randint(6, (8, 4)), source)

    check(build, without_dynamo)


def test_masked_scatter_with_a_broadcast_mask():
    inputs = torch.randn(4, 6), torch.rand(6) < 0.5, torch.randn(5, 5)
    check(lambda: (torch.masked_scatter, inputs), without_dynamo)


@pytest.mark.parametrize("width", [1, 300])
def test_the_last_write_wins(width):
    index, rows = torch.randint(5, (700,)), torch.randn(700, width)
    want = torch.zeros(5, width)
    for at, row in zip(index, rows, strict=True):
        want[at] = row
    call = compiled(lambda base, index, rows: base.index_put((index,), rows))
    assert torch.equal(call(torch.zeros(5, width), index, rows), want)


@pytest.mark.parametrize("width", [1, 300])
def test_sums_go_in_index_order(width):
    index = torch.randint(5, (700,))
    rows = torch.randn(700, width) * 10.0 ** torch.randint(-4, 5, (700, 1))
    want = torch.zeros(5, width)
    for at, row in zip(index, rows, strict=True):
        want[at] += row
    call = compiled(lambda base, index, rows: base.index_add(0, index, rows))
    assert torch.equal(call(torch.zeros(5, width), index, rows), want)


@pytest.mark.parametrize(
    ("name", "fn", "bad"),
    [
        ("index_put", lambda x, i: x.index_put((i,), x[0]), 41),
        ("index_put", lambda x, i: x.index_put((i,), x[0]), -5),
        ("scatter", lambda x, i: x.scatter(0, i[:, None], 1.0), -1),
        ("index_add", lambda x, i: x.index_add(0, i, x[:2]), 4),
        ("index_copy", lambda x, i: x.index_copy(0, i, x[:2]), 2**32 + 1),
        ("index", lambda x, i: x[i], 4),
        ("embedding", lambda x, i: torch.embedding(x, i), -1),
    ],
)
def test_index_out_of_range_names_both_and_leaves_the_device_usable(name, fn, bad):
    call, x = compiled(fn), torch.randn(4, 3)
    with pytest.raises(IndexError, match=name) as caught:
        call(x, torch.tensor([1, bad]))
    assert str(bad) in str(caught.value)
    assert_close(call(x, torch.tensor([1, 3])), fn(x, torch.tensor([1, 3])))


def cycles(fn, *inputs):
    with muntin.profile() as profile:
        without_dynamo(fn, inputs)(*inputs)
    return profile.runs[0]["cycles"]


@pytest.mark.parametrize(
    "write",
    [
        lambda x, row, at: x[:, 3:9:2].transpose(0, 1)[1].copy_(row[:, 0]),
        lambda x, row, at: x.index_copy_(1, at, row),
        lambda x, row, at: x.copy_(x.index_copy(1, at, row)),
        lambda x, row, at: x.copy_(x.slice_scatter(row, 1, 4, 5)),
    ],
    ids=["views", "index_copy_", "index_copy", "slice_scatter"],
)
def test_cost_follows_the_region_written(write):
    def fn(*inputs):
        write(*inputs)
        return ()

    row, at = torch.randn(4, 1, 64), torch.tensor([5])
    small, large = (cycles(fn, torch.zeros(4, length, 64), row, at) for length in (100, 1000))
    assert large <= 1.05 * small
