"""What this run of the recorder can see. The store may vouch for more, from the run before."""

from collections import defaultdict

from kubelapse.model.batch import Interval
from kubelapse.model.datasets import DAEMONSET_RESOURCE, NODE_RESOURCE
from kubelapse.model.facts import PODS, REFUSALS, REVISIONS
from kubelapse.model.observations import (
    ALL_NAMESPACES,
    NOT_PERMITTED,
    POLLING_ONLY,
    Listed,
    Observation,
    Reported,
    Resource,
    Scope,
)
from kubelapse.recorder.ledger import Ledger


class Sight:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._listed: dict[Resource, set[str]] = defaultdict(set)
        self._failing: dict[Scope, str] = {}

    def apply(self, observation: Observation) -> None:
        match observation:
            case Listed(_, scope):
                self._listed[scope.resource].add(scope.namespace)
                self._failing.pop(scope, None)
            case Reported(_, Scope() as scope, trouble) if trouble and trouble.state != POLLING_ONLY:
                self._failing[scope] = trouble.state

    def interval(self, resource: Resource, namespace: str = ALL_NAMESPACES) -> Interval | None:
        for scope in _covering(resource, namespace):
            if scope.namespace in self._listed[resource] and (interval := self._ledger.interval(scope)):
                return interval
        return None

    def is_sound(self, resource: Resource, namespace: str = ALL_NAMESPACES) -> bool:
        """Listed, and not failing since. A watch that is just being opened again still counts."""
        return any(
            scope.namespace in self._listed[resource] and scope not in self._failing
            for scope in _covering(resource, namespace)
        )

    def has_answered(self, resource: Resource, namespace: str = ALL_NAMESPACES) -> bool:
        return self.is_sound(resource, namespace) or any(
            scope in self._failing for scope in _covering(resource, namespace)
        )

    def may_not_place(self, namespace: str) -> bool:
        return any(
            not self.is_sound(resource, namespace)
            and any(self._failing.get(scope) == NOT_PERMITTED for scope in _covering(resource, namespace))
            for resource in (NODE_RESOURCE, PODS)
        )

    def placeable(self) -> dict[str, int | None]:
        """The namespaces in which DaemonSets, pods and nodes are all observed, and until when."""
        found = {}
        for namespace in sorted(self._listed[DAEMONSET_RESOURCE] | self._listed[PODS]):
            inputs = [self.interval(one, namespace) for one in (DAEMONSET_RESOURCE, PODS, NODE_RESOURCE)]
            # Placing before these have answered would write reasons that are taken back a moment later.
            if all(inputs) and all(self.has_answered(one, namespace) for one in (REVISIONS, REFUSALS)):
                found[namespace] = min((one.until for one in inputs if one and one.until), default=None)
                if namespace == ALL_NAMESPACES:
                    break
        return found


def _covering(resource: Resource, namespace: str) -> tuple[Scope, Scope]:
    return Scope(resource), Scope(resource, namespace)
