"""The public Python API."""

import os
from collections.abc import Sequence
from datetime import UTC, date, timedelta

import pandas as pd

from kubelapse.answers.export import cells_of, table_of
from kubelapse.answers.questions import ExportQuestion, parse_question
from kubelapse.answers.remote import Remote
from kubelapse.answers.request import Request
from kubelapse.base.times import parse_zone
from kubelapse.config.load import load_settings
from kubelapse.config.settings import Settings
from kubelapse.history.figures.targets import Targets
from kubelapse.history.tables.frames import to_frame
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.catalog import OVER_TIME
from kubelapse.store.database import Store
from kubelapse.store.reader import Reader

Moment = str | date | timedelta | None


class Frames:
    """Call it for one dataset's rows."""

    def __init__(self, settings: Settings, dataset: str) -> None:
        self._settings = settings
        self._dataset = dataset

    def __call__(
        self,
        since: Moment = None,
        until: Moment = None,
        *,
        step: str | timedelta | None = None,
        clusters: str | Sequence[str] = (),
        namespaces: str | Sequence[str] = (),
        selector: str = "",
        namespace_selector: str = "",
        timezone: str | None = None,
        labels: str | Sequence[str] = (),
    ) -> pd.DataFrame:
        """`since` and `until` take what the command line takes, a datetime, or a timedelta ago."""
        given = {
            "dataset": self._dataset,
            **{name: _text(value) for name, value in (("since", since), ("until", until), ("step", step))},
            **{"cluster": clusters, "namespace": namespaces, "timezone": timezone},
            **{"selector": selector, "namespace_selector": namespace_selector, "label": labels},
        }
        question = parse_question(ExportQuestion, given.items())
        table, zone = table_of(question), parse_zone(question.timezone) if question.timezone else UTC
        if server := self._settings.server:
            columns = [column.name for column in table.columns]
            return to_frame(table, Remote(server, self._settings).cells(question, columns), zone)
        with Store(self._settings.store) as store:
            request = Request(Reader(store, FULL_ACCESS), question, None, Targets())
            return to_frame(table, cells_of(request, question), zone)


class History:
    """The recorded history as pandas frames, with the rows and columns of `kubelapse export`.

    `store` is a store, or the address of a running kubelapse, which can also be given as `server`.
    The default, and a server's password, are those that the commands use.
    """

    daemonsets: Frames
    scales: Frames
    autoscalers: Frames
    batch: Frames
    jobs: Frames
    placements: Frames
    pods: Frames
    coverage: Frames
    findings: Frames
    nodes: Frames
    namespaces: Frames
    rollouts: Frames
    configmaps: Frames
    annotations: Frames
    incidents: Frames
    summary: Frames
    timeline: Frames
    differences: Frames
    observed: Frames

    def __init__(self, store: str | os.PathLike[str] | None = None, *, server: str | None = None) -> None:
        location = os.fspath(store) if store else None
        if location and not server and location.startswith(("http://", "https://")):
            location, server = None, location
        settings = load_settings(store=location, server=server)
        if not settings.server:
            Store(settings.store).close()
        for name in OVER_TIME:
            setattr(self, name, Frames(settings, name))


def _text(value: Moment) -> str | None:
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    return None if value is None else str(value)
