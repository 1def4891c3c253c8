# SPDX-License-Identifier: MIT
"""The compiler's own lowering, from plain .pt2 files that no decomposition has touched."""

import pytest
import support
from suites import lowering

ONLY_EXPORTS = "views_at_a_run_time_position"  # PyTorch 2.14 cannot trace it in any other way


@pytest.mark.parametrize("name", lowering.CASES)
def test_lowering(name):
    support.check(lowering.CASES[name], support.through_plain_file)


@pytest.mark.full
@pytest.mark.parametrize("route", ["backend", "functional_file"])
@pytest.mark.parametrize("name", [name for name in lowering.CASES if name != ONLY_EXPORTS])
def test_lowering_by_other_routes(name, route):
    support.check(lowering.CASES[name], getattr(support, f"through_{route}"))
