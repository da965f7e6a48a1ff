"""What derivers and rules may ask about a cluster. It has no way to change anything."""

from collections.abc import Mapping, Sequence, Set
from typing import Protocol

from kubelapse.base.intervals import Interval
from kubelapse.model.datasets.fields import Dataset, StoredV
from kubelapse.model.records import ALL_NAMESPACES, F, Record, Resource, Scope, V
from kubelapse.model.workload import Workload


class ClusterView(Protocol):
    @property
    def cluster(self) -> str:
        """The cluster's name in the store."""

    @property
    def context(self) -> str:
        """What to give kubectl as its context. Empty if that is not known."""

    @property
    def now(self) -> int:
        """The time of the latest observation. It never runs backwards, whatever the clock does."""

    def records(self, resource: Resource[V, F]) -> Mapping[str, Record[V, F]]:
        """The resource's objects as they were last seen, by uid."""

    def named(self, resource: Resource[V, F], namespace: str, name: str) -> Record[V, F] | None:
        """The object that has the name, without a look through all."""

    def resources(self, dataset: Dataset[StoredV] | str) -> Sequence[Resource[StoredV]]:
        """The dataset's resources that have any objects."""

    def workload(self, resource: Resource, record: Record) -> Workload:
        """The reference to the record's object."""

    def unchanged_since(self, resource: Resource, uid: str) -> int:
        """The time of the object's latest row if an earlier run wrote it and no gap followed, else now."""

    def interval(self, scope: Scope) -> Interval | None:
        """The observed interval of exactly this scope that covers now. An earlier run may have begun it."""

    def observed(self, resource: Resource, namespace: str = ALL_NAMESPACES) -> Interval | None:
        """The interval that covers now, or None if this run is not observing the resource there."""

    def listed_namespaces(self, resource: Resource) -> Set[str]:
        """Those of the scopes in which this run has listed the resource, so not only names."""

    def covering(self, namespace: str) -> Sequence[str]:
        """The namespaces of the scopes that could cover this one in this run, the widest first."""

    def has_synced(self, resource: Resource, namespace: str = ALL_NAMESPACES) -> bool:
        """Whether it was listed and has not failed since. A watch that is being reopened has not failed."""

    def has_answered(self, resource: Resource, namespace: str = ALL_NAMESPACES) -> bool:
        """Whether the first attempt to list it is over, successful or not."""

    def is_forbidden(self, resource: Resource, namespace: str = ALL_NAMESPACES) -> bool:
        """Whether the server refuses to list it there."""
