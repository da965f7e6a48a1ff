"""The states and reasons that a scalable workload's pods had through a range."""

from collections import Counter
from dataclasses import dataclass, field

from kubelapse.base.intervals import Interval
from kubelapse.base.words import counted
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.history.rows.pods import PodHistory
from kubelapse.history.rows.series import Shown
from kubelapse.model.datasets.pod import PODS, PodState, pod_name
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


@dataclass
class ReasonHistory:
    """The pods that had one state and reason at some time in a range."""

    state: str
    reason: str | None
    first: int
    # None if some still had it at the end.
    last: int | None = None
    details: Counter[str] = field(default_factory=Counter)
    pods: set[str] = field(default_factory=set)
    nodes: set[str] = field(default_factory=set)
    # For each stretch of time, how many had it.
    lane: list[tuple[int, Shown | None]] = field(default_factory=list)
    # How long it lasted in all.
    length: int = 0


def pods_through_time(reader: Reader, workload: Workload, span: Interval) -> Answer[ReasonHistory]:
    """Those that lasted longest come first, and working pods last."""
    histories: dict[tuple[str, str | None], ReasonHistory] = {}
    present: dict[int, tuple[str, str | None]] = {}
    counts: Counter[tuple[str, str | None]] = Counter()

    def move(key: tuple[str, str | None], by: int, time: int) -> None:
        history, counts[key] = histories[key], counts[key] + by
        if history.lane and history.lane[-1][1]:
            history.length += time - history.lane[-1][0]
        if history.lane and history.lane[-1][0] == time:
            history.lane.pop()
        count = "" if key[0] == PodState.MISSING else counted(counts[key], "pod")
        history.lane.append((time, Shown(key[0], count) if counts[key] else None))
        history.last = None if counts[key] else time

    for row in PodHistory(reader, Filter(workload=workload)).rows(*span):
        if key := present.pop(row.object_id, None):
            move(key, -1, row.time)
        if values := row.values:
            key = present[row.object_id] = values.state, values.reason
            history = histories.setdefault(key, ReasonHistory(*key, row.time))
            history.details.update(filter(None, [values.detail]))
            history.pods.update(filter(None, [pod_name(row.uid)]))
            history.nodes.update(filter(None, [values.node]))
            move(key, 1, row.time)
    for history in histories.values():
        if history.last is None:
            history.length += min(span.end, reader.now) - history.lane[-1][0]
    found = sorted(histories.values(), key=lambda history: (history.reason is None, -history.length))
    return Answer(found, Observed(reader, [PODS], Filter(workload=workload), span))
