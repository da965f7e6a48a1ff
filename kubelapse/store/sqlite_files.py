"""Notices what SQLite does not: that its files were deleted, replaced or cut short.

SQLite goes on writing to a deleted file, and reads the missing end of a page as zeros. Nothing here opens the
database or its `-shm` file, because closing either would drop all of this process's locks on it.
"""

import os
import struct
import threading
from pathlib import Path

from kubelapse.store.errors import DamagedStoreError, ReplacedStoreError

# SQLite cuts a longer write-ahead log back to this size.
LOG_LIMIT = 8 * 2**20
# From https://www.sqlite.org/fileformat.html. A salt marks the frames that belong to the log's present round.
_LOG_HEADER = struct.Struct(">16x8s8x")
_FRAME_HEADER = ">I4x8s8x"
_FRAMES_AT_ONCE = 250
_NO_SALT = bytes(8)
# The page at this offset is never written.
_LOCK_BYTE = 2**30


def stat_of(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def log_of(path: Path) -> Path:
    return Path(f"{path.resolve()}-wal")


def has_log(path: Path) -> bool:
    """Whether a part of the database may be in its write-ahead log."""
    found = stat_of(log_of(path))
    return bool(found and found.st_size)


class SqliteFiles:
    """A database's files as they were last seen."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._log = log_of(path)
        self._watched = [path]
        self._lock = threading.Lock()
        self._seen: dict[Path, os.stat_result] = {}
        self._log_salt, self._log_size = _NO_SALT, 0
        self._checked: tuple[int, int] | None = None

    def watch_log(self) -> None:
        """Call this once a connection holds the log open. Until then, another process may delete it."""
        self._watched = [self._path, self._log, Path(f"{self._path.resolve()}-shm")]
        self.check_in_place()

    def check_in_place(self) -> None:
        """Raises unless each name still leads to the file that it first led to."""
        with self._lock:
            for path in self._watched:
                before, now = self._seen.get(path), stat_of(path)
                if before and not (now and os.path.samestat(before, now)):
                    raise ReplacedStoreError(
                        self._path, f"{path.name} was {'replaced' if now else 'deleted'}"
                    )
                if now:
                    self._seen[path] = now
                if before and before.st_size and now and not now.st_size and path == self._path:
                    raise DamagedStoreError(self._path, "it has been cut to nothing")
            if self._log in self._seen:
                self._check_log()

    def has_changed(self) -> bool:
        """Whether the database file was written to since its length was last checked."""
        now = self._path.stat()
        return (now.st_size, now.st_mtime_ns) != self._checked

    def check_length(self, pages: int, page_size: int) -> None:
        """Raises unless each page is whole in the file, or in the log. Call it inside a transaction."""
        now = self._path.stat()
        size = now.st_size
        beyond = set(range(size // page_size + 1, pages + 1)) - {_LOCK_BYTE // page_size + 1}
        # A new database has its first page only in memory.
        if size and beyond and beyond - self._logged_pages(page_size):
            raise DamagedStoreError(self._path, f"it has been cut short, at {size:,} bytes")
        self._checked = size, now.st_mtime_ns

    def _check_log(self) -> None:
        with self._log.open("rb", buffering=0) as log:
            header, size = log.read(_LOG_HEADER.size), os.fstat(log.fileno()).st_size
        if not header:
            return
        [salt] = _LOG_HEADER.unpack(header.ljust(_LOG_HEADER.size, b"\0"))
        has_shrunk = salt == self._log_salt and size < min(self._log_size, LOG_LIMIT)
        # Writing on after a cut to nothing leaves zeros where the header was.
        if self._log_size and (has_shrunk or salt == _NO_SALT != self._log_salt):
            raise DamagedStoreError(self._path, f"{self._log.name} has been cut short")
        self._log_salt, self._log_size = salt, size

    def _logged_pages(self, page_size: int) -> set[int]:
        pages: set[int] = set()
        if not has_log(self._path):
            return pages
        with self._log.open("rb", buffering=0) as log:
            [salt] = _LOG_HEADER.unpack(log.read(_LOG_HEADER.size).ljust(_LOG_HEADER.size, b"\0"))
            frame = struct.Struct(f"{_FRAME_HEADER}{page_size}x")
            # Each read lets other threads run, so reading frame by frame among busy ones takes seconds.
            while block := log.read(_FRAMES_AT_ONCE * frame.size):
                for page, frame_salt in frame.iter_unpack(block[: len(block) - len(block) % frame.size]):
                    if frame_salt != salt:
                        return pages
                    pages.add(page)
        return pages
