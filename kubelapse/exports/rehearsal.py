"""Tries what a schedule does at its place, and leaves no file or folder there."""

import os
import posixpath
import uuid
from contextlib import suppress
from pathlib import Path

from kubelapse.base.errors import KubelapseError
from kubelapse.base.locations import Url
from kubelapse.exports.atomic_file import AtomicFile
from kubelapse.exports.targets import S3, WHOLE_OR_NOT_AT_ALL, FileSystem, remote

_CONTENT = b"Written by 'kubelapse doctor'. It can be deleted.\n"
# The MD5 of no content at all, in base64.
_WRONG_DIGEST = "1B2M2Y8AsgTpgAmY7PhCfg=="


def _probe_name() -> str:
    return f".kubelapse-doctor-{uuid.uuid4().hex[:8]}"


def cannot_write(place: Path | Url, error: OSError) -> str:
    return f"Cannot write to {place}: {error.strerror}. Mend that, or change 'to'."


def rehearse(place: Path | Url, must_remove: bool) -> None:
    """Raises a `KubelapseError` unless a file could be written there now."""
    try:
        if isinstance(place, Url):
            _rehearse_at_url(place, must_remove)
        else:
            rehearse_in_folder(place)
    except OSError as error:
        raise KubelapseError(cannot_write(place, error)) from None


def rehearse_in_folder(folder: Path) -> None:
    """Raises an `OSError` unless a file can be written there. For a new folder, it tries the one above."""
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    with AtomicFile(existing / _probe_name()) as atomic:
        try:
            atomic.file.write(_CONTENT)
            atomic.publish()
        finally:
            atomic.target.unlink(missing_ok=True)


def _rehearse_at_url(url: Url, must_remove: bool) -> None:
    """Raises a `KubelapseError` unless files can be looked for, written and, if need be, removed there."""
    with remote(url) as (system, folder):
        is_object_store = url.scheme in WHOLE_OR_NOT_AT_ALL
        while not (is_object_store or system.exists(folder) or folder == posixpath.dirname(folder)):
            folder = posixpath.dirname(folder)
        probe = posixpath.join(folder, _probe_name())
        system.exists(probe)
        if url.scheme in S3 and not must_remove:
            _offer_to_s3(system, probe)
            return
        # Removing comes first, so that nothing is written which could not be removed again.
        with suppress(FileNotFoundError):
            system.rm_file(probe)
        system.pipe_file(probe, _CONTENT)
        try:
            system.cat_file(probe)
        finally:
            system.rm_file(probe)


def _offer_to_s3(system: FileSystem, path: str) -> None:
    """Sends a file with a wrong digest. S3 checks the permission, then the digest, and stores nothing."""
    try:
        system.pipe_file(path, _CONTENT, ContentMD5=_WRONG_DIGEST)
    except OSError as error:
        if getattr(error.__cause__, "response", {}).get("Error", {}).get("Code") != "BadDigest":
            raise
    else:
        system.rm_file(path)
