"""The public Python API."""

import os
from collections.abc import Sequence
from datetime import UTC, date, timedelta
from pathlib import Path

import pandas as pd

from kubelapse.answers.export import cells_of
from kubelapse.answers.questions import ExportQuestion, parse_question
from kubelapse.answers.request import Request
from kubelapse.base.locations import Url
from kubelapse.config.load import load_settings
from kubelapse.history.figures.targets import Targets
from kubelapse.history.tables.frames import to_frame
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.catalog import DATASETS, OVER_TIME
from kubelapse.store.database import Store
from kubelapse.store.reader import Reader

Moment = str | date | timedelta | None


class Frames:
    """Call it for one dataset's rows."""

    def __init__(self, store: Path | Url, dataset: str) -> None:
        self._store = store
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
    ) -> pd.DataFrame:
        """`since` and `until` take what the command line takes, a datetime, or a timedelta ago."""
        given = {
            "dataset": self._dataset,
            **{name: _text(value) for name, value in (("since", since), ("until", until), ("step", step))},
            **{"cluster": clusters, "namespace": namespaces, "timezone": timezone},
            **{"selector": selector, "namespace_selector": namespace_selector},
        }
        question = parse_question(ExportQuestion, given.items())
        with Store(self._store) as store:
            request = Request(Reader(store, FULL_ACCESS), question, None, Targets())
            return to_frame(DATASETS[self._dataset], cells_of(request, question), request.chosen_zone or UTC)


class History:
    """The recorded history as pandas frames, with the rows and columns of `kubelapse export`.

    `store` defaults to the one that the commands use.
    """

    daemonsets: Frames
    scales: Frames
    autoscalers: Frames
    placements: Frames
    pods: Frames
    coverage: Frames
    findings: Frames
    nodes: Frames
    namespaces: Frames
    rollouts: Frames
    incidents: Frames
    summary: Frames
    timeline: Frames
    differences: Frames
    observed: Frames

    def __init__(self, store: str | os.PathLike[str] | None = None) -> None:
        location = load_settings(store=store and os.fspath(store)).store
        Store(location).close()
        for name in OVER_TIME:
            setattr(self, name, Frames(location, name))


def _text(value: Moment) -> str | None:
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    return None if value is None else str(value)
