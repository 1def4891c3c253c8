# SPDX-License-Identifier: MIT
"""Seeded random programs give eager's results. sweep.py runs any range of seeds."""

import functools

import pytest
import support
import torch
from muntin._compiler import optional_passes
from suites import programs


def seeds(quick, full):
    return [*range(quick), *(pytest.param(s, marks=pytest.mark.full) for s in range(quick, full))]


@pytest.mark.parametrize("seed", seeds(60, 500))
def test_writes_through_chains_of_views(seed):
    programs.check("views", seed)


@pytest.mark.parametrize("seed", seeds(50, 500))
def test_random_graph_with_each_pass_on_and_off(seed):
    programs.check("graphs", seed)


@pytest.mark.parametrize("seed", seeds(6, 200))
def test_random_graph_with_branches_loops_and_sizes_from_data(seed):
    programs.check("control", seed)


def test_a_load_ahead_spares_the_workspace_of_a_matmul_with_no_program():
    """Weights left in their order are copied to the workspace, and the bias is loaded early."""

    def build():
        inputs = torch.randn(1, 128, 29, 11), torch.randn(257, 128, 4, 3) / 40, torch.randn(257)
        return lambda x, w, b: torch.conv2d(x, w, b, 2, [2, 1]), inputs

    skip = ",".join(name for name in optional_passes() if name != "chip")
    support.check(build, functools.partial(support.without_dynamo, skip_passes=skip))
