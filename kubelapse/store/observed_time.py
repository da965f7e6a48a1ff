"""Reads when each scope was being observed, as far as a caller may know of it."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from functools import cached_property

from sqlalchemy import or_, select

from kubelapse.base.intervals import Interval
from kubelapse.base.patterns import is_pattern
from kubelapse.base.times import FOREVER
from kubelapse.model.access import Access
from kubelapse.model.records import covering, covers, patterns_of
from kubelapse.store.bulk import fetch_rows
from kubelapse.store.database import Store
from kubelapse.store.decoding import Source
from kubelapse.store.schema import observed
from kubelapse.store.snapshot import Cluster


class IntervalsByScope(dict[str, list[Interval]]):
    """One resource's observed intervals, oldest first, by their scope's namespace."""

    @cached_property
    def _matchings(self) -> list[str]:
        return list(filter(is_pattern, self))

    def _scopes_of(self, namespace: str) -> Iterator[str]:
        return filter(self.__contains__, covering(namespace, self._matchings))

    def of(self, namespace: str) -> Iterator[Interval]:
        """Those of every scope that covers the namespace."""
        return (interval for scoped in self._scopes_of(namespace) for interval in self[scoped])

    def last_end(self, namespace: str) -> int:
        """Zero if none covers it."""
        return max((self[scoped][-1].end for scoped in self._scopes_of(namespace)), default=0)

    def within(self, namespaces: Sequence[str]) -> "IntervalsByScope":
        """Without the scopes that cover none of them. With none, it keeps all."""
        if not namespaces or self.keys() <= {""}:
            return self
        return IntervalsByScope(
            (scoped, self[scoped]) for name in namespaces for scoped in self._scopes_of(name)
        )


class ObservedTimeReader:
    """The part of `Reader` for observed intervals. `namespaces` gives those on record that it may see."""

    def __init__(
        self,
        store: Store,
        access: Access,
        sources: Mapping[int, Source],
        clusters: Mapping[str, Cluster],
        now: int,
        namespaces: Callable[[], Set[str]],
    ) -> None:
        self._store, self._access, self._sources = store, access, sources
        self._clusters, self._now, self._namespaces = clusters, now, namespaces
        # By the source's id: from when on they have been read, and what was found.
        self._read: dict[int, tuple[int, IntervalsByScope]] = {}

    def touching(self, source: Source, since: int, until: int) -> IntervalsByScope:
        """Those that touch the range. One that has not ended by the reader's `now` ends at FOREVER."""
        if source.id not in self._read or since < self._read[source.id][0]:
            self._read_dataset(source.resource.dataset, since)
        _, found = self._read[source.id]
        return IntervalsByScope(
            (scoped, touching)
            for scoped, intervals in found.items()
            if (touching := [own for own in intervals if own.start < until and own.end >= since])
        )

    def _read_dataset(self, dataset: str, since: int) -> None:
        """One query for all its sources, since a view of many clusters would otherwise make hundreds."""
        sources = (source for source in self._sources.values() if source.resource.dataset == dataset)
        found = {source.id: IntervalsByScope() for source in sources}
        query = select(observed).where(observed.c.resource_id.in_(found)).order_by(observed.c.since)
        query = query.where(or_(observed.c.until.is_(None), observed.c.until >= since))
        with self._store.reading() as connection:
            for source_id, scoped, start, end in fetch_rows(connection, query):
                cluster = self._clusters[self._sources[source_id].cluster]
                for name in self._allowed_of(cluster.name, scoped) if start < cluster.sealed else ():
                    found[source_id].setdefault(name, []).append(Interval(start, self._end(cluster, end)))
        self._read |= {source_id: (since, own) for source_id, own in found.items()}

    def _allowed_of(self, cluster: str, scoped: str) -> list[str]:
        """A scope's namespace, or else those that it stands for and the caller may see."""
        access = self._access
        if not scoped or all(access.allows_namespace(name, cluster) for name in patterns_of(scoped)):
            return [scoped]
        names = {*self._namespaces(), *access.share_of(cluster).namespaces} if is_pattern(scoped) else ()
        return [
            name
            for name in names
            if covers(scoped, name) and not is_pattern(name) and access.allows_namespace(name, cluster)
        ]

    def _end(self, cluster: Cluster, until: int | None) -> int:
        if cluster.is_recording:
            # Past the seal, the recorder may yet extend it.
            return until if until is not None and until < cluster.sealed else FOREVER
        if until is None:
            return cluster.sealed
        return until if until <= self._now else FOREVER
