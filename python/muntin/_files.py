# SPDX-License-Identifier: MIT
"""Files that are written whole or not at all."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]


@contextlib.contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only if the block ends well."""
    target = Path(path).resolve()
    draft = target.with_name(f".muntin-{secrets.token_hex(8)}")
    try:
        file = draft.open("xb+")
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
