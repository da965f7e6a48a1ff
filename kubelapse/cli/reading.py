"""What the commands that read the store have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from kubelapse.cli.terminal import local_time
from kubelapse.model.errors import UsageError
from kubelapse.model.labels import parse_selector
from kubelapse.model.rows import Filter
from kubelapse.model.times import parse_time

if TYPE_CHECKING:
    from kubelapse.store.reader import Reader


@contextmanager
def open_history(
    config: Path | None,
    store: str | None,
    clusters: list[str] | None,
    namespaces: list[str] | None,
    selector: str = "",
) -> Iterator[tuple["Reader", Filter]]:
    from kubelapse.config.load import load_settings
    from kubelapse.history.timeline import check_clusters
    from kubelapse.store.database import Store
    from kubelapse.store.reader import Reader

    settings = load_settings(config, store=store, namespaces=namespaces)
    only = Filter(tuple(clusters or ()), settings.namespaces, parse_selector(selector))
    with Store(settings.store) as opened:
        reader = Reader(opened)
        check_clusters(reader, only.clusters)
        yield reader, only


def past_moment(reader: "Reader", text: str | None) -> int:
    moment = reader.now if text is None else parse_time(text, reader.now)
    if moment > reader.now:
        raise UsageError(f"{local_time(moment)} is in the future. Give a past time.")
    return moment
