"""The public Python API."""

import os
from collections.abc import Sequence
from datetime import UTC, date, timedelta
from typing import TypedDict, Unpack

import pandas as pd

from kubelapse.base.labels import parse_selector
from kubelapse.base.times import parse_time, parse_zone
from kubelapse.config.cadence import parse_step
from kubelapse.config.load import load_settings
from kubelapse.history.querier import Querier
from kubelapse.history.tables.frames import to_frame
from kubelapse.history.tables.selection import Selection
from kubelapse.model.datasets.catalog import DATASETS
from kubelapse.model.rows import Filter
from kubelapse.store.database import Store

Time = str | date | timedelta | None


class Options(TypedDict, total=False):
    step: str | timedelta | None
    clusters: str | Sequence[str]
    namespaces: str | Sequence[str]
    selector: str
    namespace_selector: str
    timezone: str | None


class History:
    """The recorded history as pandas frames, with the rows and columns of `kubelapse export`.

    `store` defaults to the one that the commands use. `since` and `until` take what the command line
    takes, a datetime, or a timedelta ago.
    """

    def __init__(self, store: str | os.PathLike[str] | None = None) -> None:
        self._path = load_settings(store=store and os.fspath(store)).store
        Store(self._path).close()

    def daemonsets(self, since: Time = None, until: Time = None, **options: Unpack[Options]) -> pd.DataFrame:
        return self._frame("daemonsets", since, until, **options)

    def scales(self, since: Time = None, until: Time = None, **options: Unpack[Options]) -> pd.DataFrame:
        return self._frame("scales", since, until, **options)

    def autoscalers(self, since: Time = None, until: Time = None, **options: Unpack[Options]) -> pd.DataFrame:
        return self._frame("autoscalers", since, until, **options)

    def placements(self, since: Time = None, until: Time = None, **options: Unpack[Options]) -> pd.DataFrame:
        return self._frame("placements", since, until, **options)

    def pods(self, since: Time = None, until: Time = None, **options: Unpack[Options]) -> pd.DataFrame:
        return self._frame("pods", since, until, **options)

    def coverage(self, since: Time = None, until: Time = None, **options: Unpack[Options]) -> pd.DataFrame:
        return self._frame("coverage", since, until, **options)

    def findings(self, since: Time = None, until: Time = None, **options: Unpack[Options]) -> pd.DataFrame:
        return self._frame("findings", since, until, **options)

    def nodes(self, since: Time = None, until: Time = None, **options: Unpack[Options]) -> pd.DataFrame:
        return self._frame("nodes", since, until, **options)

    def namespaces(self, since: Time = None, until: Time = None, **options: Unpack[Options]) -> pd.DataFrame:
        return self._frame("namespaces", since, until, **options)

    def rollouts(self, since: Time = None, until: Time = None, **options: Unpack[Options]) -> pd.DataFrame:
        return self._frame("rollouts", since, until, **options)

    def incidents(self, since: Time = None, until: Time = None, **options: Unpack[Options]) -> pd.DataFrame:
        return self._frame("incidents", since, until, **options)

    def summary(self, since: Time = None, until: Time = None, **options: Unpack[Options]) -> pd.DataFrame:
        return self._frame("summary", since, until, **options)

    def timeline(self, since: Time = None, until: Time = None, **options: Unpack[Options]) -> pd.DataFrame:
        return self._frame("timeline", since, until, **options)

    def differences(self, since: Time = None, until: Time = None, **options: Unpack[Options]) -> pd.DataFrame:
        return self._frame("differences", since, until, **options)

    def observed(self, since: Time = None, until: Time = None, **options: Unpack[Options]) -> pd.DataFrame:
        return self._frame("observed", since, until, **options)

    def _frame(
        self,
        name: str,
        since: Time,
        until: Time,
        *,
        step: str | timedelta | None = None,
        clusters: str | Sequence[str] = (),
        namespaces: str | Sequence[str] = (),
        selector: str = "",
        namespace_selector: str = "",
        timezone: str | None = None,
    ) -> pd.DataFrame:
        zone = parse_zone(timezone) if timezone else None
        only = Filter(
            _names(clusters),
            _names(namespaces),
            parse_selector(selector),
            namespace_selector=parse_selector(namespace_selector),
        )
        with Store(self._path) as store:
            querier = Querier(store)
            start, end = (
                None if t is None else parse_time(_text(t), querier.now, zone) for t in (since, until)
            )
            every = None if step is None else parse_step(_text(step), zone or UTC)
            dataset = DATASETS[name]
            return to_frame(dataset, querier.cells(Selection(dataset, only, start, end, every)), zone or UTC)


def _names(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _text(value: str | date | timedelta) -> str:
    return f"{value.total_seconds():f}s" if isinstance(value, timedelta) else str(value)
