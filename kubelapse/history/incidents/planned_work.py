"""Tells the pods that work on some nodes has taken away from those that fail for another cause."""

import heapq
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, groupby, pairwise
from operator import itemgetter

from kubelapse.base.intervals import Interval
from kubelapse.base.labels import Selector, selects
from kubelapse.base.patterns import is_named
from kubelapse.base.times import FOREVER, HOUR, MINUTE
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.causes.causes import STARTING_REASONS, TEMPLATE_REASONS, WAITING_REASONS
from kubelapse.model.datasets.fields import Dataset, StoredV
from kubelapse.model.datasets.incident import Mute
from kubelapse.model.datasets.node import NODES
from kubelapse.model.datasets.placement import COUNTS_AS_LOST, PLACEMENTS, SHOULD_RUN, LostTo, PlacementValues
from kubelapse.model.datasets.pod import PODS, PodState, PodValues, pod_name
from kubelapse.model.rows import Event, Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

# A mute is often made just after the work has begun.
_LOOK_BACK = HOUR
# A controller replaces a pod at once. Polls see both changes in lists that are seconds apart.
_REPLACED_WITHIN = MINUTE
# For this long, a replacement that runs and is not ready is taken to be starting up.
_START_UP = 5 * MINUTE


def _history(
    reader: Reader, dataset: Dataset[StoredV], filter: Filter, span: Interval
) -> Iterator[Row[StoredV]]:
    """The last known rows at the span's start, even in a gap, and then the changes."""
    history = RowHistory(reader, dataset, filter)
    return chain(history.last_known(span.start), history.changes(span))


class PlannedWork:
    """What some mutes of nodes explain in one cluster, taken together."""

    def __init__(self, reader: Reader, mutes: Sequence[Mute], cluster: str) -> None:
        self._reader = reader
        self._mutes = mutes
        self._cluster = cluster
        self._span = Interval(
            min(mute.since for mute in mutes) - _LOOK_BACK, max(mute.until for mute in mutes)
        )
        self._naming: dict[str, list[Mute]] = {}

    def is_worked_on(self, node: str, moment: int, look_back: int = 0) -> bool:
        """Or will be within `look_back`. A node that has been deleted keeps its last labels."""
        if node not in self._naming:
            self._naming[node] = [mute for mute in self._mutes if node and is_named(node, mute.pattern.nodes)]
        return any(
            not mute.node_selector or self._has_labels(node, mute.node_selector, moment)
            for mute in self._naming[node]
            if mute.since - look_back <= moment < mute.until
        )

    def _has_labels(self, node: str, selector: Selector, moment: int) -> bool:
        points = self._labels.get(node, [])
        at = max(bisect_right(points, moment, key=itemgetter(0)) - 1, 0)
        return bool(points) and selects(selector, points[at][1])

    @cached_property
    def _labels(self) -> dict[str, list[tuple[int, str]]]:
        found = defaultdict(list)
        for row in _history(self._reader, NODES, Filter((self._cluster,)), self._span):
            found[row.workload.name].append((row.time, row.labels))
        return found

    def _edges(self) -> Iterator[int]:
        """When work begins or ends on some node."""
        for mute in self._mutes:
            yield from (mute.since, mute.until)
        for selector in {mute.node_selector for mute in self._mutes} - {()}:
            for points in self._labels.values():
                for (_, before), (time, after) in pairwise(points):
                    if selects(selector, before) != selects(selector, after):
                        yield time

    def explains_waiting(self, workload: Workload, moment: int) -> bool:
        """Whether each of its replicas that waits has replaced one that left these nodes."""
        replicas = _Replicas(self)
        for row in _history(
            self._reader, PODS, Filter(workload=workload), Interval(self._span.start, moment + 1)
        ):
            replicas.note(row)
        return replicas.explains_waiting(moment)

    def shortages(self, filter: Filter, span: Interval) -> dict[Workload, list[Interval]]:
        """For each workload, the times at which some pods did not work, and all of them because of this."""
        edges = {span.start, *(edge for edge in self._edges() if span.start < edge < span.end)}
        found: dict[Workload, list[Interval]] = defaultdict(list)
        for dataset, follower in ((PODS, _Replicas), (PLACEMENTS, _Placements)):
            followers: dict[Workload, _Replicas | _Placements] = defaultdict(partial(follower, self))
            rows: Iterator[Row] = _history(
                self._reader, dataset, filter, Interval(self._span.start, span.end)
            )
            # At an edge there is no row, and every workload is judged again.
            steps = heapq.merge(
                ((max(row.time, span.start), row) for row in rows),
                ((edge, None) for edge in sorted(edges)),
                key=itemgetter(0),
            )
            for time, same in groupby(steps, itemgetter(0)):
                changed: set[Workload] = set()
                for _, row in same:
                    if row:
                        followers[row.workload].note(row)  # type: ignore[arg-type]
                    changed.update([row.workload] if row else followers)
                for workload in changed:
                    if (own := found.get(workload)) and own[-1].end > time:
                        own[-1] = own[-1]._replace(end=time)
                    if (until := followers[workload].explained_until(time)) > time:
                        found[workload].append(Interval(time, min(until, span.end)))
        return found


class _Placements:
    """Follows one DaemonSet's nodes that lack a working pod."""

    def __init__(self, work: PlannedWork) -> None:
        self._work = work
        self._lacking: dict[int, tuple[str, PlacementValues]] = {}

    def note(self, row: Row[PlacementValues]) -> None:
        values = row.values
        if values and (
            values.lostTo in COUNTS_AS_LOST or (values.state in SHOULD_RUN and not values.available)
        ):
            self._lacking[row.object_id] = (row.node, values)
        else:
            self._lacking.pop(row.object_id, None)

    def explained_until(self, moment: int) -> int:
        is_explained = bool(self._lacking) and all(
            self._work.is_worked_on(node, moment)
            and values.reason not in TEMPLATE_REASONS
            and values.lostTo in (None, LostTo.LABEL)
            for node, values in self._lacking.values()
        )
        return FOREVER if is_explained else moment


class _Replicas:
    """Follows one scalable workload's pods. Kubernetes does not say which replaces which, so timing does."""

    def __init__(self, work: PlannedWork) -> None:
        self._work = work
        # These are by the pod's id in the store.
        self._not_working: dict[int, tuple[str, PodValues]] = {}
        self._updated: dict[int, bool | None] = {}
        # The name and the time of creation of those that have yet to work.
        self._new: dict[int, tuple[str, int]] = {}
        # The node of each that is leaving, and the name and times of those that have yet to be replaced.
        self._leaving: dict[int, str] = {}
        self._unreplaced: dict[int, tuple[str, list[int]]] = {}
        # The node that each one's predecessor left, and since when those that run have been starting.
        self._replacements: dict[int, str] = {}
        self._starting: dict[int, int] = {}

    def note(self, row: Row[PodValues]) -> None:
        pod, values = row.object_id, row.values
        if values and (not values.available or values.reason == "NodeNotReady"):
            self._not_working[pod] = (row.node, values)
            if row.event is Event.ADDED and pod_name(row.uid):
                self._new[pod] = (pod_name(row.uid), row.time)
            if values.reason in STARTING_REASONS:
                self._starting.setdefault(pod, row.time)
        else:
            for known in (self._not_working, self._replacements, self._new, self._starting):
                known.pop(pod, None)
        if values and values.state != PodState.TERMINATING and values.exists:
            self._updated[pod] = values.updated
        # One with an old template leaves for the rollout.
        elif self._updated.get(pod) is not False and self._work.is_worked_on(row.node, row.time, _LOOK_BACK):
            if pod not in self._leaving:
                self._leaving[pod], self._unreplaced[pod] = row.node, (pod_name(row.uid), [])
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
                    self._replacements[pod] = self._leaving[gone]
                    del self._new[pod], self._unreplaced[gone]
                    break

    def explains_waiting(self, moment: int) -> bool:
        # None may be left, since the incident's row is a moment behind the pods' rows.
        return bool(self._leaving) and all(
            self._explained_until(pod, moment) > moment
            for pod, (_, values) in self._not_working.items()
            if values.exists and values.reason in (*WAITING_REASONS, *STARTING_REASONS)
        )

    def explained_until(self, moment: int) -> int:
        """If nothing changes. It is the moment itself if there is no shortage, or it has another cause."""
        return min(
            (
                self._explained_until(pod, moment)
                for pod, (_, values) in self._not_working.items()
                if values.exists or pod in self._leaving or values.state == PodState.MISSING
                if values.reason != "WaitingForOrdinal"
            ),
            default=moment,
        )

    def _explained_until(self, pod: int, moment: int) -> int:
        node, values = self._not_working[pod]
        is_on_it = pod in self._leaving or values.reason == "NodeNotReady"
        if not self._work.is_worked_on(node if is_on_it else self._replacements.get(pod, ""), moment):
            return moment
        if is_on_it or values.reason in (*WAITING_REASONS, None):
            return FOREVER
        return self._starting[pod] + _START_UP if values.reason in STARTING_REASONS else moment
