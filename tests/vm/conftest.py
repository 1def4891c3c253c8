# SPDX-License-Identifier: MIT
"""Fixtures for the tests of `muntin vm` and `muntin serve`, which run the command on PATH."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def cache():
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("MUNTIN_CACHE") or base / "muntin")


@pytest.fixture(scope="session")
def muntin():
    def run(*arguments, **options):
        if "input" not in options:
            options["stdin"] = subprocess.DEVNULL
        return subprocess.run(["muntin", *arguments], capture_output=True, timeout=600, **options)

    return run


@pytest.fixture
def build_module(tmp_path):
    """Builds one of the drivers in modules/ against a kernel's headers."""

    def build(name, headers):
        folder = shutil.copytree(Path(__file__).parent / "modules", tmp_path / "modules")
        subprocess.run(["make", "-C", headers, f"M={folder}", f"{name}.ko"], check=True)
        return folder / f"{name}.ko"

    return build


@pytest.fixture
def start():
    """Starts the command in the background, and kills it after the test."""
    processes = []

    def popen(*arguments, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes.append(subprocess.Popen(["muntin", *arguments], **pipes | options))
        return processes[-1]

    yield popen
    for process in processes:
        process.kill()
        process.communicate()
