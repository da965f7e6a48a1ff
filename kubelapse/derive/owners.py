"""Finds the scalable workload that a pod belongs to."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from kubelapse.base.errors import UsageError
from kubelapse.base.json_text import labels_from_json
from kubelapse.base.labels import parse_selector
from kubelapse.collectors.builtin_scales import BUILT_IN_KINDS, ScaleFacts
from kubelapse.collectors.pods import POD_OBJECTS, Pod
from kubelapse.collectors.replicasets import LINKS, Link
from kubelapse.model.datasets.scale import SCALES, ScaleValues
from kubelapse.model.pipeline.changes import ChangeSet
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record, Resource


class Scalable(Struct, frozen=True, gc=False):
    resource: Resource[ScaleValues]
    record: Record[ScaleValues]

    @property
    def facts(self) -> ScaleFacts:
        return self.record.facts if isinstance(self.record.facts, ScaleFacts) else ScaleFacts()


class Ownership(Struct, frozen=True, gc=False):
    workload: Scalable
    # The pod's ReplicaSet, if it has one.
    link: Link | None
    # The uids of a recorded ReplicaSet below the workload, and of a custom resource above it.
    others: tuple[str, ...]


class Owners:
    """Call `note` with every change set before asking."""

    def __init__(self, state: ClusterView) -> None:
        self._state = state
        self._resources: dict[str, Resource[ScaleValues]] = {}
        # By namespace, the uids of custom resources.
        self._custom: dict[str, set[str]] = defaultdict(set)
        for resource in state.resources(SCALES):
            for record in state.records(resource).values():
                self._add(resource, record)

    def note(self, changes: ChangeSet) -> None:
        for change in changes.of(SCALES):
            if change.after:
                self._add(change.resource, change.after)
            else:
                self._resources.pop(change.record.uid, None)
                self._custom[change.record.namespace].discard(change.record.uid)

    def get(self, uid: str) -> Scalable | None:
        resource = self._resources.get(uid)
        return Scalable(resource, self._state.records(resource)[uid]) if resource else None

    def of(self, pod: Record[Pod]) -> Ownership | None:
        if pod.values.origin.is_of_job:
            return None
        found = self._state.records(LINKS).get(pod.values.origin.owner)
        link, direct = found.values if found else None, self.get(pod.values.origin.owner)
        workload = (link and self.get(link.owner)) or direct
        if workload is None:
            is_controlled = pod.values.origin.owner != pod.uid
            workload = (is_controlled and next(self._selecting(pod), None)) or self.get(pod.uid)
            return Ownership(workload, link, ()) if workload else None
        others = [pod.values.origin.owner] if direct and direct is not workload else []
        if workload.resource in BUILT_IN_KINDS and (self._custom.get(pod.namespace) or self._custom.get("")):
            above = [
                scalable
                for scalable in self._customs(pod.namespace)
                if _name(scalable) == workload.record.values.owner
            ]
            # An operator can own more than its replicas, such as an exporter.
            others += (
                scalable.record.uid
                for scalable in above or self._selecting(pod)
                if _allows(scalable, pod) is not False
            )
        return Ownership(workload, link, tuple(others))

    def _add(self, resource: Resource[ScaleValues], record: Record[ScaleValues]) -> None:
        self._resources[record.uid] = resource
        if resource not in BUILT_IN_KINDS and resource.kind != POD_OBJECTS.kind:
            self._custom[record.namespace].add(record.uid)

    def _customs(self, namespace: str) -> Iterator[Scalable]:
        """Those of the namespace, then the cluster-scoped ones."""
        uids = (uid for name in (namespace, "") for uid in sorted(self._custom.get(name, ())))
        return filter(None, map(self.get, uids))

    def _selecting(self, pod: Record[Pod]) -> Iterator[Scalable]:
        for custom in self._customs(pod.namespace):
            if _allows(custom, pod):
                yield custom


def _name(workload: Scalable) -> str:
    return f"{workload.resource.kind}/{workload.record.name}"


def _allows(custom: Scalable, pod: Record[Pod]) -> bool | None:
    return _selects(custom.record.values.selector or "", pod.values.origin.labels)


@lru_cache(maxsize=4096)
def _selects(selector: str, labels: str) -> bool | None:
    """A custom resource's selector is whatever its controller wrote. An empty or bad one says nothing."""
    try:
        terms = parse_selector(selector)
    except UsageError:
        return None
    decoded = labels_from_json(labels)
    return all(term.matches(decoded) for term in terms) if terms else None
