"""Tells the pods that work on some nodes has taken away from those that fail for another cause."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, groupby
from operator import itemgetter

from kubelapse.history.timeline import Timeline
from kubelapse.model.causes import TEMPLATE_REASONS, WAITING_REASONS
from kubelapse.model.fields import Dataset, StoredV
from kubelapse.model.incident import Mute, is_named
from kubelapse.model.intervals import Interval
from kubelapse.model.labels import selects
from kubelapse.model.node import NODES
from kubelapse.model.placement import COUNTS_AS_LOST, PLACEMENTS, SHOULD_RUN, LostTo, PlacementValues
from kubelapse.model.pod import PODS, PodState, PodValues, pod_name
from kubelapse.model.rows import Event, Filter, Row
from kubelapse.model.times import HOUR, MINUTE
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

# A mute is often made just after the work has begun.
_LOOK_BACK = HOUR
# A controller replaces a pod at once. Polls see both changes in lists that are seconds apart.
_REPLACED_WITHIN = MINUTE

IsWorkedOn = Callable[[str, int], bool]


def _history(
    reader: Reader, dataset: Dataset[StoredV], only: Filter, span: Interval
) -> Iterator[Row[StoredV]]:
    """The last known rows at the span's start, even in a gap, and then the changes."""
    timeline = Timeline(reader, dataset, only)
    return chain(timeline.last_known(span.start), timeline.changes(span))


class PlannedWork:
    """What one mute of some nodes explains in one cluster."""

    def __init__(self, reader: Reader, mute: Mute, cluster: str) -> None:
        self._reader = reader
        self._mute = mute
        self._cluster = cluster

    def is_worked_on(self, node: str, moment: int) -> bool:
        """A node that has been deleted keeps its last labels."""
        if not (node and is_named(node, self._mute.pattern.nodes)):
            return False
        if not self._mute.node_selector:
            return True
        points = self._selected.get(node, [])
        return bool(points) and points[max(bisect_right(points, moment, key=itemgetter(0)) - 1, 0)][1]

    @cached_property
    def _selected(self) -> dict[str, list[tuple[int, bool]]]:
        mute, found = self._mute, defaultdict(list)
        span = Interval(mute.since - _LOOK_BACK, mute.until)
        for row in _history(self._reader, NODES, Filter((self._cluster,)), span):
            found[row.workload.name].append((row.time, selects(mute.node_selector, row.labels)))
        return found

    def explains_waiting(self, workload: Workload, since: int, moment: int) -> bool:
        """Whether each of its replicas that waits has replaced one that left these nodes."""
        replicas = _Replicas(self.is_worked_on)
        span = Interval(min(since, self._mute.since) - _LOOK_BACK, moment + 1)
        for row in _history(self._reader, PODS, Filter(workload=workload), span):
            replicas.note(row)
        return replicas.explains_waiting()

    def shortages(self, only: Filter, span: Interval) -> dict[Workload, list[Interval]]:
        """For each workload, the times at which some pods did not work, and all of them because of this."""
        read, found = Interval(self._mute.since - _LOOK_BACK, span.end), defaultdict(list)
        for dataset, follower in ((PODS, _Replicas), (PLACEMENTS, _Placements)):
            followers: dict[Workload, _Replicas | _Placements] = {}
            began: dict[Workload, int] = {}
            rows: Iterator[Row] = _history(self._reader, dataset, only, read)
            for time, same in groupby(rows, lambda row: max(row.time, span.start)):
                changed = set()
                for row in same:
                    if row.workload not in followers:
                        followers[row.workload] = follower(self.is_worked_on)
                    followers[row.workload].note(row)  # type: ignore[arg-type]
                    changed.add(row.workload)
                for workload in changed:
                    if followers[workload].explains_all(time):
                        began.setdefault(workload, time)
                    elif workload in began:
                        found[workload].append(Interval(began.pop(workload), time))
            for workload, start in began.items():
                found[workload].append(Interval(start, span.end))
        return found


class _Placements:
    """Follows one DaemonSet's nodes that lack a working pod."""

    def __init__(self, is_worked_on: IsWorkedOn) -> None:
        self._is_worked_on = is_worked_on
        self._lacking: dict[int, tuple[str, PlacementValues]] = {}

    def note(self, row: Row[PlacementValues]) -> None:
        values = row.values
        if values and (
            values.lostTo in COUNTS_AS_LOST or (values.state in SHOULD_RUN and not values.available)
        ):
            self._lacking[row.object_id] = (row.node, values)
        else:
            self._lacking.pop(row.object_id, None)

    def explains_all(self, moment: int) -> bool:
        return bool(self._lacking) and all(
            self._is_worked_on(node, moment)
            and values.reason not in TEMPLATE_REASONS
            and values.lostTo in (None, LostTo.LABEL)
            for node, values in self._lacking.values()
        )


class _Replicas:
    """Follows one scalable workload's pods. Kubernetes does not say which replaces which, so timing does."""

    def __init__(self, is_worked_on: IsWorkedOn) -> None:
        self._is_worked_on = is_worked_on
        # These are by the pod's id in the store.
        self._not_working: dict[int, tuple[str, PodValues]] = {}
        self._updated: dict[int, bool | None] = {}
        # The name and the time of creation of those that have yet to work.
        self._new: dict[int, tuple[str, int]] = {}
        # Those that are leaving these nodes, and the name and times of those that have yet to be replaced.
        self._leaving: set[int] = set()
        self._unreplaced: dict[int, tuple[str, list[int]]] = {}
        self._replacements: set[int] = set()

    def note(self, row: Row[PodValues]) -> None:
        pod, values = row.object_id, row.values
        if values and (not values.available or values.reason == "NodeNotReady"):
            self._not_working[pod] = (row.node, values)
            if row.event is Event.ADDED and pod_name(row.uid):
                self._new[pod] = (pod_name(row.uid), row.time)
        else:
            self._not_working.pop(pod, None)
            self._replacements.discard(pod)
            self._new.pop(pod, None)
        if values and values.state != PodState.TERMINATING and values.exists:
            self._updated[pod] = values.updated
        # One with an old template leaves for the rollout.
        elif self._updated.get(pod) is not False and self._is_worked_on(row.node, row.time):
            if pod not in self._leaving:
                self._leaving.add(pod)
                self._unreplaced[pod] = (pod_name(row.uid), [])
            if pod in self._unreplaced:
                self._unreplaced[pod][1].append(row.time)
        self._pair()

    def _pair(self) -> None:
        for gone, (name, times) in list(self._unreplaced.items()):
            # A StatefulSet uses the name again, and may wait long for an earlier pod.
            for pod, (new_name, created) in self._new.items():
                if pod != gone and (
                    new_name == name or any(abs(created - time) <= _REPLACED_WITHIN for time in times)
                ):
                    self._replacements.add(pod)
                    del self._new[pod], self._unreplaced[gone]
                    break

    def explains_waiting(self) -> bool:
        waiting = [
            pod
            for pod, (_, values) in self._not_working.items()
            if values.exists and values.reason in WAITING_REASONS
        ]
        # The incident's row can be a moment behind the pods' rows, as they recover.
        return all(pod in self._replacements or pod in self._leaving for pod in waiting) and bool(
            self._leaving
        )

    def explains_all(self, moment: int) -> bool:
        verdicts = [
            self._explains(pod, node, values, moment)
            for pod, (node, values) in self._not_working.items()
            if values.exists or pod in self._leaving or values.state == PodState.MISSING
        ]
        return bool(verdicts) and all(verdicts)

    def _explains(self, pod: int, node: str, values: PodValues, moment: int) -> bool:
        if pod in self._leaving or values.reason == "WaitingForOrdinal":
            return True
        if values.reason == "NodeNotReady":
            return self._is_worked_on(node, moment)
        return pod in self._replacements and values.reason in (*WAITING_REASONS, "NotReady", None)
