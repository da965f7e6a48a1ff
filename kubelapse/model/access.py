"""What a caller may see. No `Reader` can be made without it, and nothing that reads can widen it."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from kubelapse.base.patterns import is_named


class Share(NamedTuple):
    """What a team has of a cluster that it does not have whole."""

    cluster: str
    namespaces: tuple[str, ...]
    # Those that bear on its workloads. None if all do.
    nodes: tuple[str, ...] | None = None
    # For each namespace that was another team's before it was made again: when its own history begins.
    remade: tuple[tuple[str, int], ...] = ()
    # And by when the other team's workloads were seen to be gone. After a gap, that is later.
    emptied: tuple[tuple[str, int], ...] = ()


class Access(NamedTuple):
    """The first two parts list shell patterns. Unlike in a filter, an empty part allows nothing."""

    clusters: tuple[str, ...]
    namespaces: tuple[str, ...]
    # Each narrows its cluster further.
    shares: tuple[Share, ...] = ()
    # A team is told nothing of kubelapse's own schedules, routes and settings, which name other teams.
    is_team: bool = False

    @property
    def has_all_namespaces(self) -> bool:
        return "*" in self.namespaces and not self.shares

    def share_of(self, cluster: str) -> Share:
        """Without one of its own, the namespaces can be patterns."""
        return next(
            (share for share in self.shares if share.cluster == cluster), Share(cluster, self.namespaces)
        )

    def allows_cluster(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.clusters)

    def allows_namespace(self, name: str, cluster: str = "", at: int | None = None) -> bool:
        """Without a cluster, in any. With a time, also that its history of then is the caller's."""
        share = self.share_of(cluster)
        is_own_time = at is None or all(at >= since for remade, since in share.remade if remade == name)
        return is_own_time and bool(share.namespaces) and is_named(name, share.namespaces)


FULL_ACCESS = Access(("*",), ("*",))


def access_to(namespaces: Sequence[str]) -> Access:
    """That of a server with this `namespaces` setting."""
    return Access(("*",), tuple(namespaces)) if namespaces else FULL_ACCESS
