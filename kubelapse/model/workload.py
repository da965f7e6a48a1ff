"""The one way to refer to a workload."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from kubelapse.base.sharing import intern
from kubelapse.model.records import Resource

_APPS_KINDS = ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")
# Of a required workload that has never been seen.
UNKNOWN_KIND = "Workload"


class Workload(NamedTuple):
    """A workload by name, so it stays the same when the object is deleted and created again.

    Rows of nodes and autoscalers name their object in the same way. Rows sort by these fields, in order.
    """

    cluster: str
    namespace: str
    apiGroup: str
    kind: str
    name: str

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def is_node(self) -> bool:
        return (self.apiGroup, self.kind) == ("", "Node")

    @property
    def is_pod(self) -> bool:
        """Whether it is a pod that no workload owns. Such a pod is on record only once it has failed."""
        return (self.apiGroup, self.kind) == ("", "Pod")

    @property
    def full_kind(self) -> str:
        """The kind, with its API group unless it is built in: `StatefulSet.apps.kruise.io`."""
        return self.kind if self.apiGroup in ("apps", "batch", "") else f"{self.kind}.{self.apiGroup}"

    def is_of_kind(self, kind: str) -> bool:
        """`kind` is KIND or KIND.GROUP, in any case. An empty one allows all."""
        return kind.lower() in ("", self.kind.lower(), f"{self.kind}.{self.apiGroup}".lower())

    def interned(self) -> "Workload":
        """For one that was decoded. Thousands of them then hold each name once."""
        return Workload._make(map(intern, self))

    def __str__(self) -> str:
        return f"{self.kind} {self.path}"


def node_named(cluster: str, name: str) -> Workload:
    return Workload(cluster, "", "", "Node", name)


def distinct_names(workloads: Iterable[Workload], with_cluster: bool) -> dict[Workload, str]:
    """Each one's path, with its kind where another has the same."""
    names = {
        workload: (f"{workload.cluster}: " if with_cluster else "") + workload.path for workload in workloads
    }
    uses = Counter(names.values())
    return {
        workload: name if uses[name] == 1 else f"{name} ({workload.full_kind})"
        for workload, name in names.items()
    }


def default_group(kind: str, known: Iterable[Resource]) -> str:
    """The API group that is meant by a kind alone: the built-in one, else that of a known resource."""
    if kind in _APPS_KINDS:
        return "apps"
    return min((resource.group for resource in known if resource.kind == kind), default="")
