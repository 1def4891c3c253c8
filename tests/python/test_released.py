# SPDX-License-Identifier: MIT
"""Released .mun files keep loading in Python, which also reads their signatures."""

from pathlib import Path

import muntin
import numpy as np
import pytest
import torch

RELEASED = Path(__file__).parents[1] / "cli" / "released"


def tensors(folder, stem):
    count = len(list(folder.glob(f"{stem}*.npy")))
    return tuple(torch.from_numpy(np.load(folder / f"{stem}{i}.npy")) for i in range(count))


@pytest.mark.parametrize("name", sorted(path.name for path in RELEASED.glob("v[0-9]*")))
def test_a_released_file_gives_its_outputs(name):
    folder = RELEASED / name
    results = muntin.load(folder / "model.mun")(*tensors(folder, "input"))
    tolerance = 3e-2 if "bf16" in name else 1e-5  # as in tests/cli/test_released.c
    torch.testing.assert_close(results, tensors(folder, "output"), atol=tolerance, rtol=0)
