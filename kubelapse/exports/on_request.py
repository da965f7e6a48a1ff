"""Where `kubelapse export` writes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from kubelapse.base.errors import KubelapseError, UsageError
from kubelapse.base.locations import Url
from kubelapse.exports.targets import atomic_file_at


@contextmanager
def destination(to: str | None, store: Path | Url) -> Iterator[IO[bytes]]:
    try:
        if to is None or to == "-":
            with open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
                yield stdout
        elif Path(to).exists() and not (Path(to).is_file() or Path(to).is_dir()):
            # A pipe or a device must be written to, not replaced.
            with Path(to).open("wb") as stream:
                yield stream
        else:
            with atomic_file_at(Url(to) if "://" in to else _checked(Path(to), store)) as atomic:
                yield atomic.file
                atomic.publish()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise KubelapseError(f"Cannot write {shown(to)}: {error.strerror}. Check --to.") from None


def shown(to: str | None) -> str:
    return "the output" if to is None else str(Url(to)) if "://" in to else to


def _checked(path: Path, store: Path | Url) -> Path:
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Give --to a file's name.")
    if isinstance(store, Path) and str(path.resolve()) in (
        f"{store.resolve()}{end}" for end in ("", "-wal", "-shm")
    ):
        raise UsageError(f"{path} is the store itself. Give --to another name.")
    return path.resolve()
