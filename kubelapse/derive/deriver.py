"""What every deriver has in common."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Protocol

from kubelapse.base.intervals import Interval
from kubelapse.base.patterns import is_pattern
from kubelapse.model.pipeline.changes import ChangeSet, End, Extend, Write
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import ALL_NAMESPACES, Resource, Scope


class Deriver(Protocol):
    """Turns changes of some datasets into writes to others. It may read the state, and never changes it."""

    @property
    def reads(self) -> frozenset[str]:
        """The datasets whose changes it is given. With CLOCK among them, it also runs before each commit."""

    def derive(self, changes: ChangeSet) -> list[Write]: ...


class DerivedIntervals:
    """Keeps derived resources observed where, and for as long as, everything that they come from is."""

    def __init__(self, state: ClusterView, *resources: Resource) -> None:
        self._state = state
        self._resources = resources
        self.namespaces: set[str] = set()

    def interval(self, namespace: str) -> Interval | None:
        """The interval that covers now, or None if nothing can be derived in that namespace."""
        for name in self._state.covering(namespace):
            if name in self.namespaces:
                return self._state.interval(Scope(self._resources[0], name))
        return None

    def includes(self, namespace: str) -> bool:
        """Whether it is observed there, or about to be."""
        return not self.namespaces.isdisjoint(self._state.covering(namespace))

    def follow(self, inputs: Mapping[str, int]) -> tuple[list[Write], dict[str, int]]:
        """`inputs` says, by namespace, until when the inputs are observed.

        Returns the writes that end or extend intervals, and the part of `inputs` in which an interval has
        to begin. The caller begins it with a Replace.
        """
        ended = self.namespaces - inputs.keys()
        writes: list[Write] = [End([Scope(resource, name) for name in ended for resource in self._resources])]
        beginning = {}
        for name, until in inputs.items():
            if name in self.namespaces and self._state.interval(Scope(self._resources[0], name)):
                writes += (Extend(Scope(resource, name), until) for resource in self._resources)
            else:
                beginning[name] = until
        self.namespaces = set(inputs)
        return writes, beginning


def observed_together(
    state: ClusterView, namespaces: Iterable[str], needed: Sequence[Resource], awaited: Sequence[Resource]
) -> dict[str, int]:
    """Those of the namespaces in which all of `needed` are observed, and until when.

    Each of `awaited` must have answered, if only with a refusal. Deriving before that would write reasons
    that are taken back a moment later.
    """
    found: dict[str, int] = {}
    for namespace in sorted(
        namespaces, key=lambda name: (name != ALL_NAMESPACES, not is_pattern(name), name)
    ):
        if not found.keys().isdisjoint(state.covering(namespace)):
            continue
        observed = [state.observed(resource, namespace) for resource in needed]
        if all(observed) and all(state.has_answered(resource, namespace) for resource in awaited):
            found[namespace] = min(interval.end for interval in observed if interval)
    return found


def scope_among(
    state: ClusterView, scopes: Container[Scope], resource: Resource, namespace: str
) -> Scope | None:
    """The one that covers the resource in the namespace."""
    candidates = (Scope(resource, name) for name in state.covering(namespace)) if scopes else ()
    return next((scope for scope in candidates if scope in scopes), None)
