# SPDX-License-Identifier: MIT
"""The model in this folder's files. Run this with PyTorch 2.10 to write them again."""

import re
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

FOLDER = Path(__file__).parent


def values(*shape):
    """The same in every version of PyTorch, and exact in bfloat16."""
    return (torch.arange(torch.Size(shape).numel()) * 7 % 17 - 8).view(shape) / 16


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        block = values(6, 4)
        self.filters = nn.Parameter(values(4, 2, 3, 3).to(memory_format=torch.channels_last))
        self.table = nn.Parameter(block)
        self.corner = nn.Parameter(block[2:].t())
        self.gain = nn.Parameter(values(6).bfloat16())
        self.register_buffer("calls", torch.zeros(()), persistent=False)

    def forward(self, x):
        y = F.conv2d(x, self.filters).relu_().flatten(2).mT
        y = F.scaled_dot_product_attention(y @ self.corner, y, y)
        if x.size(2) % 2 == 0:
            y[:, 0] += self.calls.add_(1)
        return F.linear(y, self.table) * self.gain


def record(name, program):
    for node in program.graph.nodes:
        if trace := node.meta.get("stack_trace"):
            node.meta["stack_trace"] = re.sub(r'File ".*/', 'File "', trace)
    torch.export.save(program, FOLDER / name)


if __name__ == "__main__":
    assert torch.__version__.startswith("2.10.")
    example = (values(2, 2, 6, 5),)
    sizes = ({0: torch.export.Dim("batch", max=8), 2: torch.export.Dim.AUTO},)
    record("dynamic.pt2", torch.export.export(Model(), example, dynamic_shapes=sizes))
