"""Standard output and standard error, made safe for a full disk and a closed stream."""

import os
import sys
from typing import TextIO

from kubelapse.base.errors import KubelapseError


class _Guarded:
    """Stands in for a stream, and drops whatever cannot be written to it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except OSError as error:
            self._failed(error)
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            self._failed(error)

    def _failed(self, error: OSError) -> None:
        """Does nothing: there is nowhere left to report it, and the exit status still tells the outcome."""


class _Output(_Guarded):
    """Ends the command at the first failure. Python's own flush at the exit then fails quietly."""

    _has_failed = False

    def _failed(self, error: OSError) -> None:
        if self._has_failed:
            return
        self._has_failed = True
        if isinstance(error, BrokenPipeError):
            raise error
        raise KubelapseError(f"Cannot write the output: {error.strerror}. Send it somewhere else.") from None


def guard_streams() -> None:
    sys.stdout = _Output(sys.stdout or _unwritable(1))
    sys.stderr = _Guarded(sys.stderr or _unwritable(2))


def _unwritable(descriptor: int) -> TextIO:
    """Takes a closed stream's descriptor, which the next file to be opened would otherwise get."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), descriptor)
    return open(descriptor, "w", encoding="utf-8", closefd=False)
