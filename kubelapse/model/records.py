"""Resources, and the record of one object's state."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Generic, NamedTuple

from msgspec import Struct
from typing_extensions import TypeVar

from kubelapse.base.patterns import is_named, is_pattern

ALL_NAMESPACES = ""
_BETWEEN_PATTERNS = ", "

# A record's values and facts. Written without them, `Record` and `Resource` may hold anything.
V = TypeVar("V", covariant=True, default=object)
F = TypeVar("F", covariant=True, default=object)


class Record(Struct, Generic[V, F], frozen=True, gc=False):
    """One object's state. In a stored dataset, a change of `values` is a row; `facts` are never stored.

    A record that was loaded from the store has no facts until its resource is listed again.
    A placement's or rollout's uid is its workload's uid, a slash, and its node's uid or its generation.
    A pod's record has its workload's name. Its facts are its own name, which its rows have in their uid.
    It is a struct because that is a third smaller than a named tuple, and quicker to make.
    """

    uid: str
    namespace: str
    name: str
    values: V
    facts: F = None  # type: ignore[assignment]
    # The node of a placement.
    node: str = ""


class Resource(NamedTuple, Generic[V, F]):
    """A kind of object, in any API version, and the dataset that its records belong to.

    It is the key under which records are kept, so a deriver's output has one too.
    Only the datasets listed in `model/datasets/catalog.py` are stored. Any other is held in memory.
    """

    dataset: str
    group: str
    kind: str
    plural: str

    @property
    def group_and_plural(self) -> tuple[str, str]:
        return self.group, self.plural

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural


def matching(patterns: Iterable[str]) -> str:
    """A scope's namespace that stands for all those that the shell patterns match, now or later."""
    return _BETWEEN_PATTERNS.join(sorted(patterns))


def patterns_of(scoped: str) -> list[str]:
    return scoped.split(_BETWEEN_PATTERNS)


def covers(scoped: str, namespace: str) -> bool:
    """Whether a scope's namespace stands for this one."""
    return scoped in (ALL_NAMESPACES, namespace) or _matches(scoped, namespace)


@lru_cache(maxsize=10_000)
def _matches(scoped: str, namespace: str) -> bool:
    return is_named(namespace, patterns_of(scoped))


def covering(namespace: str, matchings: Iterable[str]) -> tuple[str, ...]:
    """The namespaces of all scopes that would cover this one, the widest first."""
    return ALL_NAMESPACES, *(scoped for scoped in matchings if _matches(scoped, namespace)), namespace


class Scope(NamedTuple):
    """What one list or watch covers: a resource in one namespace, in those `matching` patterns, or in all."""

    resource: Resource
    namespace: str = ALL_NAMESPACES

    def covers(self, namespace: str) -> bool:
        return covers(self.namespace, namespace)

    def may_overlap(self, other: "Scope") -> bool:
        return self.resource == other.resource and (
            self.covers(other.namespace)
            or other.covers(self.namespace)
            or (is_pattern(self.namespace) and is_pattern(other.namespace))
        )

    def __str__(self) -> str:
        return f"{self.resource} in {self.namespace}" if self.namespace else str(self.resource)
