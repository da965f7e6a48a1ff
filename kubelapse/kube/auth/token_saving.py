"""Saves renewed OIDC tokens in the kubeconfig that defines the user. Nothing else ever writes to one."""

import errno
import json
import os
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import yaml

from kubelapse.base.retry import Backoff
from kubelapse.base.yaml_text import Loader, parse_yaml
from kubelapse.kube.api import ConnectionProblem
from kubelapse.kube.auth.kubeconfig import Context, Entry

_LOCK_SECONDS = 10
# Room for a new pair of tokens that is longer than the old.
_SPARE_BYTES = 32 * 1024


class ProviderEditor:
    """One user's `auth-provider.config`. `path` is the kubeconfig as kubectl names it, perhaps a link."""

    def __init__(self, path: Path, user: str, draft: Path) -> None:
        self._path = path
        self._user = user
        self._draft = draft
        with _kubectl_lock(path) as is_locked:
            if not is_locked:
                raise ConnectionProblem(
                    f"Cannot renew the OIDC token while {path}.lock exists. "
                    "If no kubectl is running, delete it."
                )
            self.config = _config_in(parse_yaml(path, path.read_bytes()), user)

    def save(self, tokens: dict[str, str]) -> None:
        if not tokens:
            return
        # The old refresh token is spent by now, so the new one is saved even if the lock never comes free.
        with _kubectl_lock(self._path):
            content = _with_tokens(self._path, self._path.read_bytes(), self._user, tokens)
            with self._draft.open("r+b") as file:
                file.write(content)
                file.truncate()
                file.flush()
                os.fsync(file.fileno())
            self._draft.replace(self._path.resolve())


@contextmanager
def editing_provider(context: Context) -> Iterator[ProviderEditor]:
    """Fails on entry if the file cannot be replaced, so that no refresh token is spent and then lost."""
    assert context.user_file
    path = context.user_file.resolve()
    with _taking_turns(path.parent), ExitStack() as stack:
        try:
            editor = ProviderEditor(
                context.user_file, context.user_name, stack.enter_context(_draft_of(path))
            )
        except OSError as error:
            raise ConnectionProblem(
                f"The OIDC token of context {context.name!r} has expired, and a new one could not be saved "
                f"in {path}: {error.strerror}. Make the file and its folder writable."
            ) from None
        yield editor


@contextmanager
def _taking_turns(folder: Path) -> Iterator[None]:
    """Keeps two recorders from spending the same refresh token, where the system can lock a folder.

    kubectl's lock cannot be held this long: a kubectl that finds it taken drops the token it has just got.
    """
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _kubectl_lock(path: Path) -> Iterator[bool]:
    """Takes the lock that kubectl takes to change the file. Yields False if it stays taken."""
    lock, backoff = Path(f"{path}.lock"), Backoff(first=0.05, longest=0.5)
    deadline = time.monotonic() + _LOCK_SECONDS
    while time.monotonic() < deadline:
        try:
            lock.touch(0o600, exist_ok=False)
        except FileExistsError:
            time.sleep(backoff.next_pause())
            continue
        try:
            yield True
        finally:
            lock.unlink(missing_ok=True)
        return
    yield False


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    """A file beside `path` with its owner and mode. It is filled, to claim the disk space in advance."""
    # Replacing a file needs no permission on it, but one that was made read-only is meant to stay as it is.
    path.open("r+b").close()
    if any(mount.mountpoint == str(path) for mount in psutil.disk_partitions(all=True)):
        raise OSError(errno.EBUSY, "it is mounted by itself, so it cannot be replaced. Mount its folder")
    original = path.stat()
    descriptor, name = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(bytes(original.st_size + _SPARE_BYTES))
        if (draft.stat().st_uid, draft.stat().st_gid) != (original.st_uid, original.st_gid):
            os.chown(draft, original.st_uid, original.st_gid)
        draft.chmod(stat.S_IMODE(original.st_mode))
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def _config_in(data: Entry, user: str) -> Entry:
    entry = next(item for item in data["users"] if str(item["name"]) == user)
    config: Entry = entry["user"]["auth-provider"]["config"]
    return config


def _with_tokens(path: Path, content: bytes, user: str, tokens: dict[str, str]) -> bytes:
    """Changes only the tokens' own text, so that comments and layout stay.

    Where that does not give the right data, the file is written anew, as kubectl always does.
    """
    data = parse_yaml(path, content)
    _config_in(data, user).update(tokens)
    try:
        text = content.decode()
        for key, token in tokens.items():
            text = _with_value(text, user, key, token)
        if yaml.load(text, Loader) == data:
            return text.encode()
    except (UnicodeError, KeyError, yaml.YAMLError):
        pass
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True).encode()


def _with_value(text: str, user: str, key: str, value: str) -> str:
    root = yaml.compose(text, Loader)
    assert root
    users = {_child(item, "name").value: item for item in reversed(_child(root, "users").value)}
    config = _child(users[user], "user", "auth-provider", "config")
    if any(name.value == key for name, _ in config.value):
        old = _child(config, key)
        return text[: old.start_mark.index] + json.dumps(value) + text[old.end_mark.index :]
    first = config.value[0][0].start_mark
    newline = "\r\n" if "\r\n" in text else "\n"
    separator = ", " if getattr(config, "flow_style", False) else newline + " " * first.column
    return f"{text[: first.index]}{json.dumps(key)}: {json.dumps(value)}{separator}{text[first.index :]}"


def _child(node: yaml.Node, *keys: str) -> yaml.Node:
    for key in keys:
        node = {name.value: child for name, child in node.value}[key]
    return node
