"""The one way to refer to a workload."""

from collections.abc import Iterable
from typing import NamedTuple

from kubelapse.model.records import Resource

_APPS_KINDS = ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")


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
    def is_daemonset(self) -> bool:
        return (self.apiGroup, self.kind) == ("apps", "DaemonSet")

    def __str__(self) -> str:
        return f"{self.kind} {self.path}"


def default_group(kind: str, known: Iterable[Resource]) -> str:
    """The API group that is meant by a kind alone: the built-in one, else that of a known resource."""
    if kind in _APPS_KINDS:
        return "apps"
    return min((resource.group for resource in known if resource.kind == kind), default="")
