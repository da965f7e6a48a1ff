"""Finds the workloads whose wanted replicas are changed back and forth by different writers."""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import NamedTuple

from kubelapse.model.datasets.scale import SCALES, UNKNOWN_WRITER, ScaleValues
from kubelapse.model.pipeline.changes import CLOCK, ChangeSet, Put, Remove, Write, datasets_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record, Resource
from kubelapse.model.rows import Event, Row
from kubelapse.model.workload import Workload

_MOST_REVERSALS = 100


class ReplicaConflict(NamedTuple):
    workload: Workload
    labels: str
    writers: frozenset[str]
    # The time of the first reversal in the window.
    since: int


# Under the workload's own uid, for as long as the conflict lasts.
REPLICA_CONFLICTS: Resource[ReplicaConflict] = Resource("replica conflicts", "", "", "")


class _Reversals:
    """One workload's reversals: changes of the wanted replicas that undo another writer's change."""

    def __init__(self) -> None:
        self._last: tuple[bool, str] | None = None
        # Each one's time and its two writers.
        self.recent: deque[tuple[int, str, str]] = deque(maxlen=_MOST_REVERSALS)

    def note(self, time: int, is_up: bool, writer: str) -> None:
        if self._last:
            was_up, other = self._last
            if was_up != is_up and writer != other and UNKNOWN_WRITER not in (writer, other):
                self.recent.append((time, writer, other))
        self._last = (is_up, writer)

    def forget_before(self, moment: int) -> None:
        while self.recent and self.recent[0][0] < moment:
            self.recent.popleft()


class ConflictFinder:
    reads = datasets_of(SCALES) | {CLOCK}

    def __init__(
        self, state: ClusterView, threshold: int, window: int, recent: Iterable[Row[ScaleValues]]
    ) -> None:
        """A conflict is `threshold` reversals in `window` ms. `recent` has the latest stored rows."""
        self._state = state
        self._threshold = threshold
        self._window = window
        self._reversals: dict[str, _Reversals] = defaultdict(_Reversals)
        # By uid, the workloads to look at before the next commit.
        self._due: dict[str, tuple[Workload, str]] = {}
        last: dict[str, ScaleValues] = {}
        for row in recent:
            if row.values:
                if row.event is Event.CHANGED and row.uid in last:
                    self._note_scaling(row.uid, row.time, last[row.uid], row.values)
                last[row.uid] = row.values
        for resource in state.resources(SCALES):
            for uid in self._reversals.keys() & state.records(resource).keys():
                record = state.records(resource)[uid]
                self._due[uid] = (state.workload(resource, record), record.values.labels)

    def derive(self, changes: ChangeSet) -> list[Write]:
        writes: list[Write] = []
        for change in changes.of(SCALES):
            before, after = change.before, change.after
            if before and after and not change.after_gap:
                self._note_scaling(after.uid, self._state.now, before.values, after.values)
            if after and after.uid in self._reversals:
                self._due[after.uid] = (self._state.workload(change.resource, after), after.values.labels)
            elif before and not after and self._reversals.pop(before.uid, None):
                self._due.pop(before.uid, None)
                writes.append(Remove(REPLICA_CONFLICTS, before.uid))
        if CLOCK in changes.by_dataset:
            writes += map(self._check, list(self._due))
        return writes

    def _note_scaling(self, uid: str, time: int, before: ScaleValues, after: ScaleValues) -> None:
        old, new = before.specReplicas, after.specReplicas
        if old is not None and new is not None and old != new:
            self._reversals[uid].note(time, new > old, after.scaledBy or UNKNOWN_WRITER)

    def _check(self, uid: str) -> Write:
        """A workload stays due while its conflict lasts, since time alone will end it."""
        reversals = self._reversals[uid]
        reversals.forget_before(self._state.now - self._window)
        if len(reversals.recent) < self._threshold:
            del self._due[uid]
            return Remove(REPLICA_CONFLICTS, uid)
        workload, labels = self._due[uid]
        writers = frozenset(name for _, *pair in reversals.recent for name in pair)
        conflict = ReplicaConflict(workload, labels, writers, reversals.recent[0][0])
        return Put(REPLICA_CONFLICTS, Record(uid, workload.namespace, workload.name, conflict))
