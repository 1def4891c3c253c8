# SPDX-License-Identifier: MIT
"""The settings that torch.compile's `options` and the package's functions share."""

import dataclasses
import os
from typing import Any, Self


@dataclasses.dataclass(frozen=True)
class Options:
    """docs/pytorch.md describes each."""

    precision: str = "fp32"
    skip_passes: str = ""
    device: str = "auto"
    check_races: bool = False
    dump: str | os.PathLike[str] | None = None

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        """What the caller gives overrides the environment."""
        known = [field.name for field in dataclasses.fields(cls)]
        if unknown := sorted(given.keys() - known):
            raise TypeError(f"unknown option {unknown[0]!r}: muntin has {', '.join(known)}")
        environment: dict[str, Any] = {
            "device": os.environ.get("MUNTIN_DEVICE") or cls.device,
            "check_races": os.environ.get("MUNTIN_CHECK_RACES") == "1",
            "dump": os.environ.get("MUNTIN_DUMP") or None,
        }
        return cls(**(environment | given))
