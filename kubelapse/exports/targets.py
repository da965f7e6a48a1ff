"""Files that appear whole or not at all, in a folder or at an fsspec URL."""

import filecmp
import gzip
import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

from kubelapse.exports.draft import Draft
from kubelapse.model.errors import KubelapseError
from kubelapse.model.locations import Url, import_extra


@contextmanager
def as_text(file: IO[bytes], compressed: bool) -> Iterator[TextIO]:
    """Leaves `file` open. With no name or time in the gzip header, the same rows give the same bytes."""
    stream: Any = gzip.GzipFile("", "wb", 6, file, mtime=0) if compressed else file
    text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
    try:
        yield text
    finally:
        text.detach()
        if compressed:
            stream.close()


class RemoteDraft(Draft):
    """Written to a temporary folder, and uploaded under a hidden name that it keeps until it is complete."""

    def __init__(self, url: Url) -> None:
        self._url = url
        self._folder = tempfile.TemporaryDirectory(prefix="kubelapse-")
        super().__init__(Path(self._folder.name) / "export")

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._folder.cleanup()

    def is_in_the_way(self) -> bool:
        with _remote(self._url) as (system, path):
            if not system.exists(path):
                return False
            system.get_file(path, str(self.target))
        return not filecmp.cmp(self.path, self.target, shallow=False)

    def publish(self) -> None:
        self.finish()
        with _remote(self._url) as (system, path):
            folder, _, name = path.rpartition("/")
            if self._url.scheme in _WHOLE_OR_NOT_AT_ALL:
                system.put_file(str(self.path), path)
                return
            hidden = f"{folder}/.{name}{self.path.name}"
            system.makedirs(folder, exist_ok=True)
            system.put_file(str(self.path), hidden)
            system.mv(hidden, path)


# An object store shows an upload only once it is complete.
_WHOLE_OR_NOT_AT_ALL = ("s3", "s3a", "gs", "gcs")


def draft_of(target: Path | Url) -> Draft:
    return RemoteDraft(target) if isinstance(target, Url) else Draft(target)


def remove(target: Path | Url) -> None:
    if isinstance(target, Path):
        target.unlink(missing_ok=True)
        return
    with _remote(target) as (system, path):
        if system.exists(path):
            system.rm_file(path)


def check_support(url: Url) -> Callable[..., Any]:
    fsspec = import_extra("fsspec", "s3", f"Exporting to {url.scheme}://")
    if url.scheme.startswith("s3"):
        import_extra("s3fs", "s3", "Exporting to S3")
    try:
        fsspec.get_filesystem_class(url.scheme)
    except (ImportError, ValueError) as error:
        raise KubelapseError(f"Cannot export to {url.scheme}://. {url.scrubbed(str(error))}.") from None
    open_url: Callable[..., Any] = fsspec.url_to_fs
    return open_url


@contextmanager
def _remote(url: Url) -> Iterator[tuple[Any, str]]:
    open_url = check_support(url)
    try:
        system, path = open_url(url.reveal())
        # Another replica may have written since the last look.
        system.invalidate_cache()
        yield system, path
    except Exception as error:
        # Each file system has errors of its own.
        said = url.scrubbed(str(error)) or type(error).__name__
        raise KubelapseError(f"Cannot write to {url}: {said}. Check the place and the credentials.") from None
