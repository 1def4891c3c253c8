# SPDX-License-Identifier: MIT
"""Opens the C libraries that come with the package."""

import ctypes
from collections.abc import Mapping
from pathlib import Path
from typing import Any

# Where meson-python puts a wheel's shared libraries. The build tree mimics it.
FOLDER = Path(__file__).parent.parent / ".muntin.mesonpy.libs"


def open_library(stem: str, prefix: str, prototypes: Mapping[str, tuple[Any, ...]]) -> ctypes.CDLL:
    """Each prototype is a function's result type, followed by those of its arguments."""
    library = ctypes.CDLL(str(min(FOLDER.glob(f"{stem}.so*"), default=FOLDER / f"{stem}.so")))
    for name, (result, *arguments) in prototypes.items():
        function = getattr(library, prefix + name)
        function.restype, function.argtypes = result, arguments
    return library
