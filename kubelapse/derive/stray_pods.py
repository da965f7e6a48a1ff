"""Makes a workload of each pod that keeps failing and has none: a static pod, a bare one, or an operator's.

All that is done for a scalable workload is then done for it. Healthy ones cost no row.
"""

from collections.abc import Iterator

from kubelapse.base.times import SECOND
from kubelapse.collectors.events import START_FAILURES
from kubelapse.collectors.pods import POD_OBJECTS, Pod
from kubelapse.derive.deriver import DerivedIntervals, observed_together
from kubelapse.derive.notes import Notes
from kubelapse.derive.owners import Owners
from kubelapse.derive.pod_warnings import POD_WARNINGS, explained
from kubelapse.model.causes.causes import ContainerExited, is_failure
from kubelapse.model.causes.restarts import REPEATED
from kubelapse.model.datasets.scale import SCALES, ScaleValues
from kubelapse.model.pipeline.changes import CLOCK, ChangeSet, Put, Remove, Replace, Write, datasets_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record, Resource, Scope

STRAY_PODS: Resource[ScaleValues] = Resource(SCALES.name, *POD_OBJECTS[1:])
# Custom resources are listed later than pods. After the first run, the store already has them.
_AWAIT_OWNERS = 10 * SECOND


class StrayPodFinder:
    reads = datasets_of(POD_OBJECTS, POD_WARNINGS, SCALES) | {CLOCK}

    def __init__(self, state: ClusterView, owners: Owners, notes: Notes) -> None:
        self._state = state
        self._notes = notes
        self._awaiting_owners: set[str] = set()
        self._owners = owners
        self._intervals = DerivedIntervals(state, STRAY_PODS)
        self._pods, self._strays = state.records(POD_OBJECTS), state.records(STRAY_PODS)

    def derive(self, changes: ChangeSet) -> list[Write]:
        self._owners.note(changes)
        warned = filter(None, (self._pods.get(change.record.uid) for change in changes.of(POD_WARNINGS)))
        changed = (*(change.record for change in changes.of(POD_OBJECTS)), *warned)
        due = self._due([pod for pod in changed if pod.values.origin.stray_of is not None])
        if self._strays and (changes.resynced or any(not change.before for change in changes.of(SCALES))):
            # A custom resource that was listed later may have them.
            due.update(self._strays)
        found = {uid: self._workload(uid) for uid in due}
        if not (self._strays or self._intervals.namespaces or any(found.values())):
            return []
        return list(self._writes(found, is_news=bool(changes.resynced or not self._intervals.namespaces)))

    def _due(self, changed: list[Record[Pod]]) -> set[str]:
        """Holds back those that a custom resource may yet turn out to have."""
        notes, now, due = self._notes, self._state.now, {pod.uid for pod in changed}
        notes.strays_sought_since = notes.strays_sought_since or now
        if 0 <= now - notes.strays_sought_since < _AWAIT_OWNERS:
            origins = ((pod.uid, pod.values.origin) for pod in changed)
            self._awaiting_owners |= {uid for uid, found in origins if found.stray_of and not found.is_static}
            return due - self._awaiting_owners
        awaited, self._awaiting_owners = self._awaiting_owners, set()
        return due | awaited

    def _writes(self, found: dict[str, Record[ScaleValues] | None], is_news: bool) -> Iterator[Write]:
        state, beginning = self._state, dict[str, int]()
        if is_news:
            inputs = observed_together(state, state.listed_namespaces(POD_OBJECTS), [POD_OBJECTS], ())
            followed, beginning = self._intervals.follow(inputs)
            yield from followed
        for namespace, until in beginning.items():
            scope = Scope(STRAY_PODS, namespace)
            own = [record for record in found.values() if record and scope.covers(record.namespace)]
            yield Replace(scope, own, until)
        for uid, record in found.items():
            if (known := record or self._strays.get(uid)) and self._intervals.interval(known.namespace):
                yield Put(STRAY_PODS, record) if record else Remove(STRAY_PODS, uid)

    def _workload(self, uid: str) -> Record[ScaleValues] | None:
        """Once it is one, it stays one until it ends."""
        if (
            not (pod := self._pods.get(uid))
            or pod.values.status.ending.is_finished
            or pod.values.status.ending.deadline
        ):
            return None
        if not (
            uid in self._strays or _keeps_failing(explained(pod, self._state, None).values, self._state.now)
        ):
            return None
        if (ownership := self._owners.of(pod)) and ownership.workload.resource != STRAY_PODS:
            return None
        origin = pod.values.origin
        values = ScaleValues(1, 1, owner=origin.stray_of or None, images=origin.images, labels=origin.labels)
        return Record(uid, pod.namespace, pod.name, values)


def _keeps_failing(pod: Pod, now: int) -> bool:
    if pod.restarts and pod.restarts.count >= REPEATED - 1 and pod.restarts.recent_until > now:
        return True
    if isinstance(pod.status.cause, ContainerExited):
        # One step of a pipeline can end while the others go on.
        return pod.status.cause.reason == "CrashLoopBackOff" or pod.origin.is_static
    has_relapsed = pod.origin.is_static and pod.status.has_relapsed
    return bool(
        pod.status.cause
        and (is_failure(pod.status.cause) or pod.status.cause.reason in START_FAILURES or has_relapsed)
    )
