# SPDX-License-Identifier: MIT
"""The benchmarked models, as files that the command compiles and runs. Each is made once."""

import functools
import json
import tempfile
from pathlib import Path

import numpy as np
import torch
from suites import models
from support import command

CASES = {
    "Swin-T": models.swin_tiny,
    "Swin-T, batch 10": lambda: models.swin_tiny(shape=(10, 3, 224, 224)),
    "ViT-B/16": models.vit_base,
    "ResNet-50": models.resnet50,
}


class Workloads:
    def __init__(self, build):
        self.build = build
        self._temporary = tempfile.TemporaryDirectory(prefix="bench-", dir=build)
        self.folder = Path(self._temporary.name)
        for method in ("case", "exported", "compiled", "report"):
            setattr(self, method, functools.cache(getattr(self, method)))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._temporary.cleanup()

    def case(self, name):
        torch.manual_seed(0)
        return CASES[name]()

    def exported(self, name):
        """A plain .pt2 file, with the model's input beside it."""
        model, inputs = self.case(name)
        path = self.folder / f"{list(CASES).index(name)}.pt2"
        torch.export.save(torch.export.export(model, inputs), path)
        np.save(path.with_suffix(".npy"), inputs[0].numpy())
        return path

    def compiled(self, name, precision):
        path = self.exported(name).with_suffix(f".{precision}.mun")
        command("compile", self.exported(name), "-o", path, "--precision", precision)
        return path

    def run_arguments(self, name, precision, *flags):
        files = self.compiled(name, precision), self.exported(name).with_suffix(".npy")
        return ["run", *map(str, files), "-o", str(self.folder / "out"), "--json", *flags]

    def report(self, name, precision):
        """Of a run on the sim with the race check on, with its layers and its logits."""
        flags = "--device", "sim", "--check-races", "--profile"
        report = json.loads(command(*self.run_arguments(name, precision, *flags)).stdout)
        return report | {"logits": torch.from_numpy(np.load(self.folder / "out" / "0.npy"))}


def verdict(target, met):
    return target if met else f"{target}: **missed**"
