# SPDX-License-Identifier: MIT
"""The compiler's own lowering, from plain .pt2 files that no decomposition has touched."""

import pytest
import support
from suites import lowering

# PyTorch 2.14 itself cannot take these down every route.
ONLY_PLAIN = {"views_at_a_run_time_position", "a_weight_sees_writes_to_its_base"}


@pytest.mark.parametrize("name", lowering.CASES)
def test_lowering(name):
    support.check(lowering.CASES[name], support.through_plain_file)


@pytest.mark.full
@pytest.mark.parametrize("route", ["backend", "functional_file"])
@pytest.mark.parametrize("name", [name for name in lowering.CASES if name not in ONLY_PLAIN])
def test_lowering_by_other_routes(name, route):
    support.check(lowering.CASES[name], getattr(support, f"through_{route}"))
