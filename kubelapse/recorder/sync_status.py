"""Which scopes this run of the recorder has listed, and which are failing."""

from collections import defaultdict
from collections.abc import Set

from kubelapse.base.patterns import is_pattern
from kubelapse.model.conditions import ConditionState
from kubelapse.model.records import ALL_NAMESPACES, Resource, Scope, covering


class SyncStatus:
    def __init__(self) -> None:
        self._listed: dict[Resource, set[str]] = defaultdict(set)
        self._failing: dict[Scope, ConditionState] = {}
        self._matchings: set[str] = set()

    def covering(self, namespace: str) -> tuple[str, ...]:
        return covering(namespace, self._matchings) if self._matchings else (ALL_NAMESPACES, namespace)

    def note_listed(self, scope: Scope) -> bool:
        """Returns whether it is the scope's first list in this run."""
        is_first = scope.namespace not in self._listed[scope.resource]
        self._listed[scope.resource].add(scope.namespace)
        self._failing.pop(scope, None)
        self._matchings.update(filter(is_pattern, [scope.namespace]))
        return is_first

    def note_condition(self, scope: Scope, state: ConditionState) -> None:
        """Only a new list ends a failure."""
        if state in (ConditionState.FAILING, ConditionState.NOT_PERMITTED):
            self._failing[scope] = state
            self._matchings.update(filter(is_pattern, [scope.namespace]))

    def listed_namespaces(self, resource: Resource) -> Set[str]:
        return self._listed[resource]

    def listed_scopes(self, resource: Resource, namespace: str) -> list[Scope]:
        """Those that cover the namespace."""
        listed = self._listed[resource]
        return [Scope(resource, name) for name in self.covering(namespace) if name in listed]

    def has_synced(self, resource: Resource, namespace: str = ALL_NAMESPACES) -> bool:
        if not self._failing:
            return not self._listed[resource].isdisjoint(self.covering(namespace))
        return any(scope not in self._failing for scope in self.listed_scopes(resource, namespace))

    def has_answered(self, resource: Resource, namespace: str = ALL_NAMESPACES) -> bool:
        return self.has_synced(resource, namespace) or any(self._failures(resource, namespace))

    def is_forbidden(self, resource: Resource, namespace: str = ALL_NAMESPACES) -> bool:
        is_refused = ConditionState.NOT_PERMITTED in self._failures(resource, namespace)
        return is_refused and not self.has_synced(resource, namespace)

    def _failures(self, resource: Resource, namespace: str) -> list[ConditionState | None]:
        return [self._failing.get(Scope(resource, name)) for name in self.covering(namespace)]
