"""What a caller may see. No `Reader` can be made without it, and nothing that reads can widen it."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple


class Access(NamedTuple):
    """Each part lists shell patterns. Unlike in a filter, an empty part allows nothing."""

    clusters: tuple[str, ...]
    namespaces: tuple[str, ...]

    @property
    def has_all_namespaces(self) -> bool:
        return "*" in self.namespaces

    def allows_cluster(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.clusters)

    def allows_namespace(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.namespaces)


FULL_ACCESS = Access(("*",), ("*",))


def access_to(namespaces: Sequence[str]) -> Access:
    """That of a server with this `namespaces` setting."""
    return Access(("*",), tuple(namespaces)) if namespaces else FULL_ACCESS
