"""Files that appear whole or not at all, in a folder or at an fsspec URL."""

import filecmp
import gzip
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import IO, Any, TextIO, cast

from kubelapse.base.errors import KubelapseError
from kubelapse.base.locations import Url, import_extra
from kubelapse.exports.atomic_file import AtomicFile

# fsspec has no types.
FileSystem = Any

S3 = ("s3", "s3a")
# An object store shows an upload only once it is complete.
WHOLE_OR_NOT_AT_ALL = (*S3, "gs", "gcs")
_S3_PERMISSIONS = (
    "A schedule needs s3:ListBucket on the bucket, s3:GetObject and s3:PutObject on its files, "
    "and s3:DeleteObject with 'keep'."
)


@contextmanager
def as_text(file: IO[bytes], compressed: bool) -> Iterator[TextIO]:
    """A text stream onto `file`, which stays open.

    The gzip header gets no name or time, so that the same rows always give the same bytes.
    """
    stream = cast("IO[bytes]", gzip.GzipFile("", "wb", 6, file, mtime=0)) if compressed else file
    text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
    try:
        yield text
    finally:
        text.detach()
        if compressed:
            stream.close()


class RemoteAtomicFile(AtomicFile):
    """Written to a temporary folder, and uploaded under a hidden name that it keeps until it is complete."""

    def __init__(self, url: Url) -> None:
        self._url = url
        self._folder = tempfile.TemporaryDirectory(prefix="kubelapse-")
        super().__init__(Path(self._folder.name) / "export")

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._folder.cleanup()

    def would_overwrite(self) -> bool:
        with remote(self._url) as (system, path):
            if not system.exists(path):
                return False
            system.get_file(path, str(self.target))
        return not filecmp.cmp(self.path, self.target, shallow=False)

    def publish(self) -> None:
        self.finish()
        with remote(self._url) as (system, path):
            folder, _, name = path.rpartition("/")
            if self._url.scheme in WHOLE_OR_NOT_AT_ALL:
                system.put_file(str(self.path), path)
                return
            hidden = f"{folder}/.{name}{self.path.name}"
            system.makedirs(folder, exist_ok=True)
            try:
                system.put_file(str(self.path), hidden)
                system.mv(hidden, path)
            except BaseException:
                with suppress(Exception):
                    system.rm_file(hidden)
                raise


def atomic_file_at(target: Path | Url) -> AtomicFile:
    return RemoteAtomicFile(target) if isinstance(target, Url) else AtomicFile(target)


def remove(target: Path | Url) -> None:
    if isinstance(target, Path):
        target.unlink(missing_ok=True)
        return
    with remote(target) as (system, path):
        if system.exists(path):
            system.rm_file(path)


def check_support(url: Url) -> ModuleType:
    """Raises unless the packages for that kind of URL are installed. Returns fsspec."""
    fsspec = import_extra("fsspec", "s3", f"Exporting to {url.scheme}://")
    if url.scheme in S3:
        import_extra("s3fs", "s3", "Exporting to S3")
    try:
        fsspec.get_filesystem_class(url.scheme)
    except (ImportError, ValueError) as error:
        raise KubelapseError(f"Cannot export to {url.scheme}://. {url.scrubbed(str(error))}.") from None
    return fsspec


@contextmanager
def remote(url: Url) -> Iterator[tuple[FileSystem, str]]:
    """The URL's file system and its path there. Any failure becomes a `KubelapseError`."""
    fsspec = check_support(url)
    try:
        system, path = fsspec.url_to_fs(url.reveal())
        # Another replica may have written since the last look.
        system.invalidate_cache()
        yield system, path
    except Exception as error:
        # Each file system has errors of its own.
        said = url.scrubbed(str(error)) or type(error).__name__
        remedy = "Check the place and the credentials."
        if url.scheme in S3 and isinstance(error, PermissionError):
            remedy += f" {_S3_PERMISSIONS}"
        raise KubelapseError(f"Cannot write to {url}: {said.rstrip('.')}. {remedy}") from None
