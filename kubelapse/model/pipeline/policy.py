"""The `incidents:` settings as they apply to one cluster."""

from collections.abc import Mapping
from typing import NamedTuple

from kubelapse.base.labels import Selector
from kubelapse.model.datasets.incident import Pattern
from kubelapse.model.records import Record
from kubelapse.model.workload import UNKNOWN_KIND, Workload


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

    def requires(self, workload: Workload) -> bool:
        """Whether a `require` rule names it."""
        named = workload.namespace, workload.name
        return any(
            rule[:2] == named and (workload.is_of_kind(rule.kind) or workload.kind == UNKNOWN_KIND)
            for rule in self.required_workloads
        ) or any(rule[:2] == named and workload.is_of_kind("DaemonSet.apps") for rule in self.require)
