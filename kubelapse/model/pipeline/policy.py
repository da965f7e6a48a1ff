"""The `incidents:` settings as they apply to one cluster."""

from collections.abc import Mapping
from typing import NamedTuple

from kubelapse.base.labels import Selector
from kubelapse.model.datasets.incident import Pattern
from kubelapse.model.records import Record


class RequiredDaemonSet(NamedTuple):
    """A DaemonSet that must exist, and run on every node that the selector matches."""

    namespace: str
    name: str
    node_selector: Selector

    def is_about(self, daemonset: Record) -> bool:
        return (self.namespace, self.name) == (daemonset.namespace, daemonset.name)

    def selects(self, node_labels: Mapping[str, str]) -> bool:
        return all(term.matches(node_labels) for term in self.node_selector)


class RequiredWorkload(NamedTuple):
    """A workload that must exist, and want a pod."""

    namespace: str
    name: str
    # Empty for any.
    kind: str

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}"


class IncidentPolicy(NamedTuple):
    """Durations are in ms. docs/incidents.md explains each setting."""

    # By type of incident.
    hold: Mapping[str, int]
    down_after: int
    clear_after: int
    stale_after: int
    accept_after: int
    reversals: int
    ignore: tuple[Pattern, ...]
    require: tuple[RequiredDaemonSet, ...]
    required_workloads: tuple[RequiredWorkload, ...]
