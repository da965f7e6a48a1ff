"""Where `kubelapse export` writes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from kubelapse.exports.draft import Draft
from kubelapse.model.errors import KubelapseError, UsageError


@contextmanager
def destination(to: Path | None, store: Path) -> Iterator[TextIO]:
    try:
        if to is None or str(to) == "-":
            with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as stdout:
                yield stdout
        elif to.is_dir():
            raise UsageError(f"{to} is a folder. Give --to a file's name.")
        elif to.exists() and not to.is_file():
            # A pipe or a device must be written to, not replaced.
            with to.open("w", encoding="utf-8", newline="") as stream:
                yield stream
        elif str(to.resolve()) in (f"{store.resolve()}{suffix}" for suffix in ("", "-wal", "-shm")):
            raise UsageError(f"{to} is the store itself. Give --to another name.")
        else:
            with Draft(to.resolve()) as draft:
                yield draft.file
                draft.publish()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise KubelapseError(f"Cannot write {to or 'the output'}: {error.strerror}. Check --to.") from None
