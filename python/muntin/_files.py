# SPDX-License-Identifier: MIT
"""Files that are written whole or not at all."""

import contextlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]


@contextlib.contextmanager
def _pouring(path: StrPath) -> Iterator[BinaryIO]:
    """Writers seek, which a pipe cannot."""
    with open(path, "wb") as sink, tempfile.TemporaryFile() as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, sink)


@contextlib.contextmanager
def _renaming(path: StrPath) -> Iterator[BinaryIO]:
    target = Path(path).resolve()
    draft = target.with_name(f".muntin-{secrets.token_hex(8)}")
    try:
        file = draft.open("xb+")
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with file:
            with contextlib.suppress(OSError):  # a new file, or a file system without modes
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def replacing(path: StrPath) -> contextlib.AbstractContextManager[BinaryIO]:
    """A new file that takes the place of `path` only if the block ends well.

    A device or a pipe at the path stays, and is written to.
    """
    return _pouring(path) if os.path.exists(path) and not os.path.isfile(path) else _renaming(path)
