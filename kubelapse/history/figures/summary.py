"""How each workload fared: shares of observed time, and the extremes, however brief."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from operator import attrgetter

from kubelapse.base.chunks import chunks
from kubelapse.base.intervals import Interval
from kubelapse.base.labels import Selector
from kubelapse.base.times import FOREVER, HOUR, MINUTE
from kubelapse.config.cadence import Cadence
from kubelapse.history.figures.tallier import Extra, Tallier
from kubelapse.history.figures.totals import Tally, Totals, share
from kubelapse.history.incidents.incident import IncidentRow
from kubelapse.history.incidents.incident_history import IncidentHistory
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.datasets.summary import Summary
from kubelapse.model.families import REPLICATED_DATASETS, family_of
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

# The most rows that are worked out before any is given out.
_ROWS_AT_ONCE = 50_000
_GIB = 2**30


def summaries(
    reader: Reader, filter: Filter, since: int | None, until: int | None, step: Cadence | None = None
) -> Iterator[Summary]:
    histories = [RowHistory(reader, dataset, replace(filter, selector=())) for dataset in REPLICATED_DATASETS]
    rows = [history.rows(since, until) for history in histories]
    start, end = since, min(FOREVER if until is None else until, reader.now)
    if step:
        for history in histories:
            history.check_step(since, until, step)
    if start is None or step:
        first = min((row.time for own in rows for row in islice(own, 1)), default=end)
        start = first if start is None or not step else max(start, step.at_or_before(first))
    workloads = sum(len(history.workloads(start)) for history in histories) if step else 1
    return _in_order(reader, filter, Interval(start, end), step, max(_ROWS_AT_ONCE // max(workloads, 1), 1))


def _in_order(
    reader: Reader, filter: Filter, span: Interval, step: Cadence | None, windows_at_once: int
) -> Iterator[Summary]:
    tallier, windows = Tallier(reader, filter, Extra.SCALING | Extra.DETAILS), windows_of(span, step)
    listings = IncidentCounter(reader, filter, span)
    for batch in chunks(windows, windows_at_once):
        tallies = defaultdict(list)
        for tally in tallier.tallies(batch):
            tallies[tally.window].append(tally)
        for window in batch:
            yield from summed_up(tallies.pop(window, ()), filter.selector, listings.until(window.end))


def windows_of(span: Interval, step: Cadence | None) -> Iterator[Interval]:
    start = span.start
    while start < span.end:
        end = min(step.after(start), span.end) if step else span.end
        yield Interval(start, end)
        start = end


def summed_up(
    tallies: Iterable[Tally], selector: Selector, incidents: Counter[Workload]
) -> Iterator[Summary]:
    """One window's rows, in order."""
    for tally in sorted(tallies, key=attrgetter("workload")):
        if (totals := tally.totals(selector)).has_existed:
            yield _summary(tally.workload, tally.window, totals, incidents[tally.workload])


def _summary(workload: Workload, window: Interval, totals: Totals, incidents: int) -> Summary:
    observed, seen = totals.observed, totals.seen
    has_requests, can_scale = (
        observed and totals.with_requests == observed,
        observed and family_of(workload).can_scale,
    )

    def per(amount: int, unit: int, is_known: object = observed) -> float | None:
        return round(amount / unit, 5) if is_known else None

    return Summary(
        *window,
        workload.cluster,
        workload.namespace,
        workload.kind,
        workload.name,
        observedShare=share(observed, window.end - window.start),
        availableShare=share(totals.available, observed) if observed else None,
        minutesDegraded=per(observed - totals.available, MINUTE),
        lowestReady=min((ready for _, ready, _ in seen if ready is not None), default=None),
        peakMisscheduled=max((count for _, _, count in seen if count is not None), default=None),
        minReplicas=min((wanted for wanted, _, _ in seen), default=None),
        maxReplicas=max((wanted for wanted, _, _ in seen), default=None),
        incidents=incidents,
        apiGroup=workload.apiGroup,
        capacityShare=totals.capacity,
        minutesDown=per(totals.down, MINUTE),
        meanReplicas=per(totals.wanted, observed),
        minutesAtMin=per(totals.at_minimum, MINUTE, totals.with_autoscaler),
        minutesAtMax=per(totals.at_maximum, MINUTE, totals.with_autoscaler),
        minutesMuted=per(totals.muted, MINUTE),
        minutesAutoscaled=per(totals.with_autoscaler, MINUTE, totals.with_autoscaler),
        scaleChanges=totals.scale_changes if can_scale else None,
        reversals=totals.reversals if can_scale else None,
        cpuCoreHours=per(totals.millicores, 1000 * HOUR, has_requests),
        memoryGiBHours=per(totals.bytes, _GIB * HOUR, has_requests),
    )


class IncidentCounter:
    """Counts, window by window, the incidents that listed each workload."""

    def __init__(self, reader: Reader, filter: Filter, span: Interval) -> None:
        history = IncidentHistory(reader, Filter(filter.clusters))
        self._rows = history.rows(*span) if span.start < span.end else iter(())
        self._upcoming = next(self._rows, None)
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
