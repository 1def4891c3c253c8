# SPDX-License-Identifier: MIT
"""Long attention leaves out the keys that its mask is known to hide, and only those."""

import random

import pytest
import torch
from support import assert_close, final_ir, run_file
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.nn.functional import scaled_dot_product_attention as attend

HEADS, QUERIES, KEYS, DEPTH = 4, 700, 900, 8
TRIANGLE = torch.ones(1024, 1024, dtype=torch.bool).tril()


def lead(q, k):
    """How far each key is ahead of each query."""
    return torch.arange(k.shape[-2]) - torch.arange(q.shape[-2])[:, None]


def by_hand(q, k, v, _):
    scores = (q @ k.mT).masked_fill(~TRIANGLE[:QUERIES, :KEYS], -torch.inf)
    return scores.softmax(-1) @ v


def added(q, k, v, keep):
    padding = torch.where(keep, 0.0, -torch.inf)
    return attend(q, k, v, torch.where(lead(q, k) > 0, -torch.inf, 0.0) + padding)


BLOCKS = create_block_mask(lambda b, h, q, k: q >= k, None, None, QUERIES, KEYS, "cpu")

# Each has the most that may be left of the work.
SPARSE = {
    "causal": (lambda q, k, v, _: attend(q, k, v, is_causal=True), 0.6),
    "window": (lambda q, k, v, _: attend(q, k, v, (lead(q, k) > -50) & (lead(q, k) < 9)), 0.35),
    "padded": (lambda q, k, v, keep: attend(q, k, v, (lead(q, k) <= 0) & keep), 0.6),
    "blind_rows": (lambda q, k, v, _: attend(q, k, v, lead(q, k) <= -300), 0.3),
    "stored": (by_hand, 0.6),
    "added": (added, 0.6),
    "flex": (lambda q, k, v, _: flex_attention(q, k, v, block_mask=BLOCKS), 0.6),
}

DENSE = {
    "input": lambda q, k, v, keep: attend(q, k, v, keep[None]),
    "either": lambda q, k, v, keep: attend(q, k, v, (lead(q, k) <= 0) | keep),
    "finite": lambda q, k, v, _: attend(q, k, v, torch.where(lead(q, k) > 0, -2.0, 0.0)),
    "last_key": lambda q, k, v, _: attend(
        q, k, v, (lead(q, k) <= 0) | (torch.arange(KEYS) >= KEYS - 1)
    ),
}


def share_of_work(function, folder):
    """Compares a run with eager, and returns its multiply-adds over those of all the scores."""
    q, k, v = (torch.randn(1, HEADS, count, DEPTH) for count in (QUERIES, KEYS, KEYS))
    keep = torch.rand(KEYS) < 0.8
    keep[0] = True
    final_ir(function, (q, k, v, keep), folder)
    report, got = run_file(folder, (q, k, v, keep))
    assert_close(got, function(q, k, v, keep))
    return report["events"]["multiply_add_fp32"] / (2 * HEADS * QUERIES * KEYS * DEPTH)


@pytest.mark.parametrize("name", SPARSE)
def test_hidden_keys_cost_nothing(name, tmp_path):
    function, most = SPARSE[name]
    assert share_of_work(function, tmp_path) <= most


@pytest.mark.parametrize("name", DENSE)
def test_keys_that_may_be_seen_stay(name, tmp_path):
    assert share_of_work(DENSE[name], tmp_path) >= 1


@pytest.mark.parametrize("seed", range(6))
def test_random_bands_give_eagers_result(seed, tmp_path):
    draw = random.Random(seed).randint
    slope, low, width = draw(-2, 2), draw(-300, 600), draw(1, 300)

    def banded(q, k, v, keep):
        place = torch.arange(KEYS) - slope * torch.arange(QUERIES)[:, None]
        return attend(q, k, v, (place >= low) & (place < low + width) & keep)

    assert share_of_work(banded, tmp_path) < 1
