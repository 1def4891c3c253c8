# SPDX-License-Identifier: MIT
"""Every test runs on the sim with the race check on."""

import os

import pytest
import torch

os.environ["MUNTIN_CHECK_RACES"] = "1"
os.environ["MUNTIN_DEVICE"] = "sim"

pytest.register_assert_rewrite("support")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked full")
    parser.addoption("--record-cycles", action="store_true", help="rewrite cycles.json")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.fixture(autouse=True)
def _fresh_start():
    torch.manual_seed(0)
    torch.compiler.reset()
