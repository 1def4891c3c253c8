# SPDX-License-Identifier: MIT
"""The package's exceptions. An index out of range is Python's own IndexError."""


class Error(RuntimeError):
    """The base of Muntin's exceptions."""


class CompileError(Error):
    """A graph cannot be lowered. The message lists every cause."""


class DeviceError(Error):
    """A device cannot be opened, a model cannot be loaded, or a job has failed."""
