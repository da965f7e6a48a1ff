"""How each workload fared: shares of observed time, and the extremes, however brief."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import NamedTuple

from kubelapse.history.incidents import IncidentRow, IncidentTimeline
from kubelapse.history.series import Series
from kubelapse.history.timeline import Timeline, selects
from kubelapse.model.datasets import WORKLOAD_DATASETS
from kubelapse.model.intervals import Interval
from kubelapse.model.labels import Selector
from kubelapse.model.placement import COVERAGE
from kubelapse.model.replicas import Counts, WorkloadValues, counts
from kubelapse.model.rows import Event, Filter, Row
from kubelapse.model.summary import Summary
from kubelapse.model.times import FOREVER, MINUTE
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


class _Loss(NamedTuple):
    """From `time` on, whether a DaemonSet is off nodes that it had."""

    time: int
    workload: Workload
    has_lost_nodes: bool


_Entry = Row[WorkloadValues] | _Loss


def _merged(*entries: Iterable[_Entry]) -> Iterator[_Entry]:
    return iter(heapq.merge(*entries, key=attrgetter("time")))


@dataclass
class _Account:
    """The running totals for one workload in one window."""

    since: int
    object_id: int | None = None
    state: Counts | None = None
    # Whether a DaemonSet is off nodes that it had. Its counters can read 0 of 0 then.
    has_lost_nodes: bool = False
    observed: int = 0
    available: int = 0
    seen: set[Counts] = field(default_factory=set)
    # In this window, and with labels that the selector matches.
    has_existed: bool = False

    def __post_init__(self) -> None:
        self.has_existed = self.object_id is not None

    def run_to(self, moment: int) -> None:
        if self.state and moment > self.since:
            self.observed += moment - self.since
            if self.state.working >= self.state.wanted and not self.has_lost_nodes:
                self.available += moment - self.since
            self.seen.add(self.state)
        self.since = moment

    def close(self, workload: Workload, window: Interval, incidents: int) -> Summary:
        self.run_to(window.end)
        degraded = self.observed - self.available
        return Summary(
            *window,
            workload.cluster,
            workload.namespace,
            workload.kind,
            workload.name,
            observedShare=_share(self.observed, window.end - window.start),
            availableShare=_share(self.available, self.observed) if self.observed else None,
            minutesDegraded=round(degraded / MINUTE, 5) if self.observed else None,
            lowestReady=min((seen.ready for seen in self.seen if seen.ready is not None), default=None),
            peakMisscheduled=max(
                (seen.misscheduled for seen in self.seen if seen.misscheduled is not None), default=None
            ),
            minReplicas=min((seen.wanted for seen in self.seen), default=None),
            maxReplicas=max((seen.wanted for seen in self.seen), default=None),
            incidents=incidents,
            apiGroup=workload.apiGroup,
        )


def _share(part: int, whole: int) -> float:
    """A share from 0 to 1. It is rounded down, so that 1 means all of it."""
    return part * 10**6 // whole / 10**6


def summaries(
    reader: Reader, only: Filter, since: int | None, until: int | None, step: int | None = None
) -> Iterator[Summary]:
    # The selector is applied here: a workload whose labels stop matching must stop counting.
    unselected = replace(only, selector=())
    timelines = [Timeline(reader, dataset, unselected) for dataset in WORKLOAD_DATASETS]
    if step:
        for timeline in timelines:
            timeline.check_step(since, until, step)
    coverage = Timeline(reader, COVERAGE, unselected).rows(since, until)
    losses = (_Loss(row.time, row.workload, bool(row.values and row.values.lost)) for row in coverage)
    rows = _merged(*(timeline.rows(since, until) for timeline in timelines), losses)
    return _windows(reader, only, rows, since, min(FOREVER if until is None else until, reader.now), step)


def summarize(
    workload: Workload, rows: Iterable[Row[WorkloadValues]], losses: Series[bool], start: int, end: int
) -> Summary | None:
    """The summary of one workload's rows. Incidents are not counted."""
    accounts: dict[Workload, _Account] = {}
    for row in _merged(rows, (_Loss(time, workload, bool(has_lost)) for time, has_lost in losses)):
        if row.time < end:
            _enter(accounts, row, ())
    return (
        accounts[workload].close(workload, Interval(start, end), 0)
        if workload in accounts and accounts[workload].has_existed
        else None
    )


def _windows(
    reader: Reader,
    only: Filter,
    rows: Iterator[_Entry],
    start: int | None,
    end: int,
    step: int | None,
) -> Iterator[Summary]:
    row = next(rows, None)
    if row is None:
        return
    if start is None:
        start = row.time
    elif step:
        start = max(start, row.time - row.time % step)
    incidents = IncidentTimeline(reader, Filter(only.clusters))
    listings = _Listings(incidents.rows(start, end) if start < end else iter(()))
    accounts: dict[Workload, _Account] = {}
    while start < end:
        window = Interval(start, min(start - start % step + step, end) if step else end)
        while row and row.time < window.end:
            _enter(accounts, row, only.selector)
            row = next(rows, None)
        counted = listings.until(window.end)
        for workload in sorted(accounts):
            if accounts[workload].has_existed:
                yield accounts[workload].close(workload, window, counted[workload])
        start = window.end
        accounts = {
            name: _Account(start, account.object_id, account.state, account.has_lost_nodes)
            for name, account in accounts.items()
            if account.object_id or account.has_lost_nodes
        }


def _enter(accounts: dict[Workload, _Account], row: _Entry, selector: Selector) -> None:
    account = accounts.get(row.workload)
    if isinstance(row, _Loss):
        if row.has_lost_nodes != bool(account and account.has_lost_nodes):
            account = account or accounts.setdefault(row.workload, _Account(row.time))
            account.run_to(row.time)
            account.has_lost_nodes = row.has_lost_nodes
    elif row.event is not Event.DELETED and (not selector or selects(selector, row.labels)):
        account = account or accounts.setdefault(row.workload, _Account(row.time))
        account.run_to(row.time)
        account.has_existed = True
        account.object_id, account.state = row.object_id, counts(row.values)
    elif account and account.object_id == row.object_id:
        account.run_to(row.time)
        account.object_id, account.state = None, None


class _Listings:
    """Counts, window by window, the incidents that listed each workload."""

    def __init__(self, rows: Iterator[IncidentRow]) -> None:
        self._rows = rows
        self._upcoming = next(rows, None)
        self._open: dict[int, IncidentRow] = {}

    def until(self, end: int) -> Counter[Workload]:
        seen = list(self._open.values())
        while (row := self._upcoming) and row.time < end:
            seen.append(row)
            self._open[row.object_id] = row
            if row.values and row.values.closed:
                del self._open[row.object_id]
            self._upcoming = next(self._rows, None)
        return Counter(workload for _, workload in set(_listings(seen)))


def _listings(rows: Iterable[IncidentRow]) -> Iterator[tuple[int, Workload]]:
    for row in rows:
        for workload in row.values.affected if row.values else ():
            yield row.object_id, workload
