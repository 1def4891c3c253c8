# SPDX-License-Identifier: MIT
"""Records small .mun files, with their inputs and what eager PyTorch gives for them.

A recorded folder is never written again: it stands for the files that users already have.
When the format or the commands grow, record new ones under a new label.

    record.py MUNTIN LABEL
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import nn


class Windows(nn.Module):
    """Convolution, norm, shifted windowed attention, a fused matmul and a reduction."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Conv2d(3, 16, 3, padding=1)
        self.norm = nn.LayerNorm(16)
        self.qkv = nn.ModuleList(nn.Linear(16, 16) for _ in range(3))
        self.bias = nn.Parameter(torch.randn(2, 16, 16))
        self.head = nn.Linear(16, 5)

    def forward(self, image):
        x = self.norm(self.embed(image).permute(0, 2, 3, 1)).roll((-2, -2), (1, 2))
        x = x.view(2, 4, 2, 4, 16).transpose(1, 2).reshape(4, 16, 16)
        q, k, v = (linear(x).view(4, 16, 2, 8).transpose(1, 2) for linear in self.qkv)
        x = ((q @ k.transpose(2, 3) + self.bias.tanh()).softmax(-1) @ v).transpose(1, 2)
        x = x.reshape(2, 2, 4, 4, 16).transpose(1, 2).reshape(1, 8, 8, 16).roll((2, 2), (1, 2))
        x = nn.functional.gelu(self.head(x))
        return x, x.mean((1, 2))


class Indices(nn.Module):
    """State, a written input, scatter, gather, scan, sort and a counted output."""

    def __init__(self):
        super().__init__()
        self.register_buffer("cache", torch.randn(5, 7))

    def forward(self, x, index):
        self.cache.index_add_(0, index, x)
        x[1, ::2] = 3
        return self.cache[index].cumsum(1), x.sort(1).values, (x > 0).nonzero()


def record(muntin, folder, model, inputs, *options):
    folder.mkdir()
    with tempfile.NamedTemporaryFile(suffix=".pt2") as graph:
        torch.export.save(torch.export.export(model.eval(), inputs), graph.name)
        command = [muntin, "compile", graph.name, "-o", folder / "model.mun", *options]
        subprocess.run(command, check=True)
    for i, tensor in enumerate(inputs):
        np.save(folder / f"input{i}.npy", tensor.numpy())
    with torch.no_grad():
        for i, tensor in enumerate(model(*inputs)):
            np.save(folder / f"output{i}.npy", tensor.numpy())


def main(muntin, label):
    torch.manual_seed(0)
    here = Path(__file__).parent
    windows, image = Windows(), (torch.randn(1, 3, 8, 8),)
    record(muntin, here / f"{label}-windows", windows, image)
    record(muntin, here / f"{label}-windows-bf16", windows, image, "--precision", "bf16")
    rows = (torch.randn(3, 7), torch.tensor([4, 0, 4]))
    record(muntin, here / f"{label}-indices", Indices(), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
