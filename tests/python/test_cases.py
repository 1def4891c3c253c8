# SPDX-License-Identifier: MIT
"""The acceptance cases, the whole models and PyTorch's operator samples, against eager."""

import pytest
import support
from suites import cases, models, opinfo


@pytest.mark.parametrize("route", ["backend", "plain_file", "functional_file"])
@pytest.mark.parametrize("name", cases.CASES)
def test_case(name, route):
    support.check(cases.CASES[name], getattr(support, f"through_{route}"))


@pytest.mark.full
@pytest.mark.parametrize("route", ["backend", "plain_file"])
@pytest.mark.parametrize("name", models.CASES)
def test_model(name, route):
    support.check(models.CASES[name], getattr(support, f"through_{route}"))


# A third of them, and without Dynamo, which adds nothing to a single operator but time.
@pytest.mark.parametrize("name", list(opinfo.CASES)[::3])
def test_operator(name):
    support.check(opinfo.CASES[name], support.without_dynamo)


@pytest.mark.full
@pytest.mark.parametrize("name", opinfo.CASES)
def test_operator_through_dynamo(name):
    support.check(opinfo.CASES[name], support.through_backend)
