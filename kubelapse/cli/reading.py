"""What the commands that read the store have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import tzinfo
from typing import TYPE_CHECKING

from typer import Context

from kubelapse.cli.flags import settings_of
from kubelapse.cli.terminal import local_time
from kubelapse.model.errors import UsageError
from kubelapse.model.intervals import Interval
from kubelapse.model.labels import parse_selector
from kubelapse.model.rows import Filter
from kubelapse.model.times import parse_time

if TYPE_CHECKING:
    from kubelapse.history.querier import Querier


@contextmanager
def open_history(command: Context) -> Iterator[tuple["Querier", Filter]]:
    """A querier on the command's store, and the filter that its `--cluster`, `-n` and `-l` make."""
    from kubelapse.history.querier import Querier
    from kubelapse.history.targets import Targets
    from kubelapse.store.database import Store

    settings, given = settings_of(command), command.params
    only = Filter(
        tuple(given.get("clusters") or ()),
        settings.namespaces,
        parse_selector(given.get("selector", "")),
        namespace_selector=parse_selector(given.get("namespace_selector", "")),
    )
    with Store(settings.store) as opened:
        querier = Querier(opened, targets=Targets(settings.targets))
        querier.check(only)
        yield querier, only


def past_moment(querier: "Querier", text: str | None) -> int:
    moment = querier.now if text is None else parse_time(text, querier.now)
    if moment > querier.now:
        raise UsageError(f"{local_time(moment)} is in the future. Give a past time.")
    return moment


def past_range(querier: "Querier", since: str, until: str | None, zone: tzinfo | None = None) -> Interval:
    start = parse_time(since, querier.now, zone)
    end = querier.now if until is None else min(parse_time(until, querier.now, zone), querier.now)
    if start >= end:
        raise UsageError(
            f"The range starts at {local_time(start)}, which is not before its end. Give an earlier --since."
        )
    return Interval(start, end)
