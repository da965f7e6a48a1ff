"""What the commands that read the store have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from typer import Context

from kubelapse.cli.flags import settings_of
from kubelapse.cli.terminal import local_time
from kubelapse.model.errors import UsageError
from kubelapse.model.labels import parse_selector
from kubelapse.model.rows import Filter
from kubelapse.model.times import parse_time

if TYPE_CHECKING:
    from kubelapse.store.reader import Reader


@contextmanager
def open_history(command: Context) -> Iterator[tuple["Reader", Filter]]:
    """The filter is what the command's `clusters`, `namespaces` and `selector` say."""
    from kubelapse.history.timeline import check_clusters
    from kubelapse.store.database import Store
    from kubelapse.store.reader import Reader

    settings, given = settings_of(command), command.params
    only = Filter(
        tuple(given.get("clusters") or ()), settings.namespaces, parse_selector(given.get("selector", ""))
    )
    with Store(settings.store) as opened:
        reader = Reader(opened)
        check_clusters(reader, only.clusters)
        yield reader, only


def past_moment(reader: "Reader", text: str | None) -> int:
    moment = reader.now if text is None else parse_time(text, reader.now)
    if moment > reader.now:
        raise UsageError(f"{local_time(moment)} is in the future. Give a past time.")
    return moment
