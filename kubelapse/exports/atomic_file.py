"""A file that appears whole or not at all."""

import filecmp
import glob
import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Self

_SUFFIX = ".part"
_unfinished: set[Path] = set()


def remove_unfinished() -> None:
    """Removes the files that this process is still writing. Call it last: its threads end without a word."""
    for path in _unfinished.copy():
        with suppress(OSError):
            path.unlink()


class AtomicFile:
    """Written under a hidden name beside its target, and removed unless it is published."""

    def __init__(self, target: Path) -> None:
        self.target = target
        self.path = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}{_SUFFIX}")
        _unfinished.add(self.path)
        try:
            self.file = self.path.open("xb")
        except OSError:
            _unfinished.discard(self.path)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.file.close()
        finally:
            self.path.unlink(missing_ok=True)
            _unfinished.discard(self.path)

    def finish(self) -> None:
        if not self.file.closed:
            self.file.flush()
            os.fsync(self.file.fileno())
            self.file.close()

    def would_overwrite(self) -> bool:
        """Whether a different file has the name. An equal one is our own, from a run that was killed."""
        return self.target.exists() and not filecmp.cmp(self.path, self.target, shallow=False)

    def publish(self) -> None:
        self.finish()
        self.path.replace(self.target)
        if os.name == "posix":
            # The new name must reach the disk before the store says that the file exists.
            folder = os.open(self.target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def remove_abandoned(self) -> None:
        """Removes unfinished files of the same target, left by a process that was killed."""
        for path in self.target.parent.glob(f".{glob.escape(self.target.name)}.*{_SUFFIX}"):
            path.unlink(missing_ok=True)
