# SPDX-License-Identifier: MIT
"""Cases drawn from PyTorch's own operator test database. Needs the `expecttest` package.

opinfo.txt lists, on each line, an operator and a dtype whose samples need nothing but
Core ATen once PyTorch's decompositions are applied.
"""

import functools
import random
from pathlib import Path

import numpy as np
import torch
from torch.utils import _pytree as pytree

LISTED = [line.split() for line in Path(__file__).with_name("opinfo.txt").read_text().splitlines()]
POSITIONS = {"float32": (0.2, 0.6, 1.0), "int64": (0.6,)}


@functools.cache
def database():
    """Takes seconds to import, so only a test that runs a sample pays for it."""
    from torch.testing._internal.common_methods_invocations import op_db

    return {op.full_name: op for op in op_db}


def build(name, dtype, position):
    """Take the sample `position` (0 to 1) of the way through the operator's non-empty samples."""
    op = database()[name]
    # Some samples draw from these too, and a case is built once for eager and once for the device.
    random.seed(0)
    np.random.seed(0)
    samples = [
        sample
        for sample in op.sample_inputs_func(op, "cpu", getattr(torch, dtype), False)
        if all(t.numel() for t in pytree.tree_leaves(sample.input) if isinstance(t, torch.Tensor))
    ]
    sample = samples[round(position * (len(samples) - 1))]
    leaves, spec = pytree.tree_flatten(((sample.input, *sample.args), sample.kwargs))
    slots = [i for i, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]
    function = op.op

    def fn(*tensors):
        filled = list(leaves)
        for slot, tensor in zip(slots, tensors, strict=True):
            filled[slot] = tensor
        args, kwargs = pytree.tree_unflatten(filled, spec)
        return [t.clone() for t in pytree.tree_leaves(function(*args, **kwargs))]

    return fn, tuple(leaves[i] for i in slots)


def draw(positions):
    return {
        f"{name}/{dtype}/{position}": functools.partial(build, name, dtype, position)
        for name, dtype in LISTED
        for position in positions[dtype]
    }


CASES = draw(POSITIONS)
