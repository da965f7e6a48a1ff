"""The backup command."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context

from kubelapse.base.errors import KubelapseError, UsageError
from kubelapse.base.intervals import Interval
from kubelapse.base.locations import Url
from kubelapse.base.patterns import is_named
from kubelapse.base.times import FOREVER, parse_time
from kubelapse.base.words import listed
from kubelapse.cli import options
from kubelapse.cli.flags import settings_of
from kubelapse.cli.reading import open_history
from kubelapse.cli.terminal import note
from kubelapse.model.rows import Filter

if TYPE_CHECKING:
    from kubelapse.store.reader import Reader

_PROGRESS_SECONDS = 1


def backup(
    command: Context,
    target: Annotated[
        str,
        Argument(
            metavar="TARGET",
            help="A new file, or an empty PostgreSQL database's URL. Use it later with --store.",
        ),
    ],
    since: options.Since = None,
    until: options.Until = None,
    config: options.Config = None,
    store: options.StorePath = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
) -> None:
    """Copy the store as it is at one moment, or only a part of it. Collecting can go on meanwhile."""
    from kubelapse.config.load import parse_store
    from kubelapse.exports.atomic_file import AtomicFile
    from kubelapse.store.copying import copy_rows
    from kubelapse.store.database import Store
    from kubelapse.store.excerpt import Excerpt
    from kubelapse.store.sqlite import make_backup

    settings, place, progress = settings_of(command), parse_store(target), _progress()
    with open_history(settings) as reader:
        # The setting `namespaces` is about recording, and must not thin out a backup.
        filter = Filter(tuple(clusters or ()), settings.namespaces if namespaces else ())
        if namespaces and not filter.namespaces:
            raise UsageError("A namespace is empty. Give a name, or leave -n out to copy all.")
        span, source = _checked_span(reader, filter, since, until), reader.store
        is_whole = not (clusters or namespaces or since or until)
        choose = None if is_whole else partial(Excerpt, filter=filter, span=span)
        source.check_pages()
        if isinstance(place, Url):
            with Store(place, create=True) as copy:
                copy_rows(source, copy, progress, choose)
        elif place.exists():
            raise KubelapseError(f"{target} already exists. Choose a new name, or remove it first.")
        else:
            try:
                with AtomicFile(place) as atomic:
                    atomic.finish()
                    if is_whole and isinstance(source.location, Path):
                        source.copy_to(atomic.path, progress)
                    else:
                        atomic.path.unlink()
                        with Store(atomic.path, create=True) as copy:
                            copy_rows(source, copy, progress, choose)
                        make_backup(atomic.path)
                    atomic.publish()
            except OSError as error:
                raise KubelapseError(
                    f"Cannot write {target}: {error.strerror}. Choose another place."
                ) from None
    what = "the store" if is_whole else "that part of the store"
    note(f"Copied {what} to {place if isinstance(place, Url) else target}.")


def _checked_span(reader: "Reader", filter: Filter, since: str | None, until: str | None) -> Interval:
    from kubelapse.history.resolver import check_filter

    check_filter(reader, filter)
    if filter.namespaces and not any(is_named(name, filter.namespaces) for name in reader.namespaces()):
        raise UsageError(f"The store has no workload in {listed(filter.namespaces)}. Check -n.")
    start = 0 if since is None else parse_time(since, reader.now)
    end = FOREVER if until is None else parse_time(until, reader.now)
    if start >= min(end, reader.now):
        raise UsageError("Since must be before until, and in the past.")
    return Interval(start, end)


def _progress() -> Callable[[float], None]:
    due = 0.0

    def tell(share: float) -> None:
        nonlocal due
        if time.monotonic() >= due:
            note(f"Copying: {int(share * 100)}%")
            due = time.monotonic() + _PROGRESS_SECONDS

    return tell
