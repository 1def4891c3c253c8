# SPDX-License-Identifier: MIT
"""Runs the benchmarks and prints each figure beside its peer, as the tables of docs/performance.md.

Cycles are exact. Host times are medians, and a figure and its peer take turns, so that
both see the same machine. A missed target is printed, and is not a failure.
"""

import argparse
import os
import platform
import re
import sys
import warnings
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests" / "python"))

import device  # noqa: E402
import host  # noqa: E402
import plots  # noqa: E402
import torch  # noqa: E402
from workloads import Workloads  # noqa: E402

SECTIONS = {
    "device": device.peak,
    "scatter": device.bandwidth,
    "cache": device.cache_update,
    "error": device.bf16_error,
    "host": host.against_peers,
    "scaling": host.lowering,
}


def machine():
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = named[1] if named else platform.machine()
    return f"{processor}, {len(os.sched_getaffinity(0))} cores, PyTorch {torch.__version__}"


def print_table(rows):
    """The first row is the heading. Each is printed as soon as it is measured."""
    for index, row in enumerate(rows):
        print("|", " | ".join(row), "|", flush=True)
        if not index:
            print("| --- " * len(row) + "|")
    print()


def main():
    names = [*SECTIONS, "plots"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(names)}; by default all")
    parser.add_argument("--plots", type=Path, default=ROOT / "build" / "bench", metavar="FOLDER")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(names):
        parser.error(f"there is no section {unknown.pop()}")
    warnings.simplefilter("ignore")

    print(machine(), end="\n\n")
    with Workloads(ROOT / "build") as workloads, torch.no_grad():
        for name in arguments.sections or names:
            if name == "plots":
                print("Drew", *plots.draw(workloads, arguments.plots))
            else:
                print_table(SECTIONS[name](workloads))


if __name__ == "__main__":
    main()
