"""Reads changes and observed time, in short pages, as they stood when the reader was made."""

import heapq
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple, cast

from sqlalchemy import ColumnElement, Connection, case, func, or_, select, tuple_

from kubelapse.base.caching import cached_by_size
from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import from_json
from kubelapse.base.labels import Selector, selects
from kubelapse.base.patterns import is_named, is_pattern
from kubelapse.base.times import FOREVER, Clock, format_time, wall_clock
from kubelapse.base.words import has_words, joined
from kubelapse.model.access import FULL_ACCESS, Access
from kubelapse.model.conditions import CollectorCondition
from kubelapse.model.datasets.fields import Dataset, StoredV
from kubelapse.model.datasets.namespace import NAMESPACES
from kubelapse.model.datasets.placement import PLACEMENTS
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.rows import Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store import properties, queries, reason_index
from kubelapse.store.actions import ActionReader
from kubelapse.store.arrays import ArrayReader
from kubelapse.store.bulk import Statement, fetch_rows
from kubelapse.store.conditions import read_conditions
from kubelapse.store.database import Store
from kubelapse.store.decoding import Decoder, Lookups, Source
from kubelapse.store.errors import StoreError
from kubelapse.store.guarding import (
    Place,
    allowed_conditions,
    allowed_namespaces,
    allowed_part,
    read_sources,
    recorded_namespaces,
)
from kubelapse.store.lease import live_holder
from kubelapse.store.observed_time import ObservedTimeReader
from kubelapse.store.pod_reader import PodReader
from kubelapse.store.queries import ALL, ObjectFilter
from kubelapse.store.schema import changes, clusters, objects
from kubelapse.store.snapshot import Cluster, Snapshot

_PAGE = 5000


class HeldReason(NamedTuple):
    """A reason that one DaemonSet's placements had at some time in a range."""

    daemonset: Workload
    reason: str
    detail: str | None
    nodes: int
    last_began: int


# For each combination of some fields' values: the ids of the objects that have it, with their rows' times.
Groups = dict[tuple[object, ...], dict[int, int]]


class Reader:
    """The store as it was when the reader was made, as far as `access` allows. Make a new one to see more.

    Times are ms since the epoch. Later commits only add to the time after a cluster's seal, which is ignored.
    """

    def __init__(
        self, store: Store, access: Access, clock: Clock = wall_clock, snapshot: Snapshot | None = None
    ) -> None:
        self.store = store
        self.access = access
        with store.reading() as connection:
            self._horizons = properties.horizons(connection)
            lookups = self._lookups(connection)
            stored = connection.execute(select(clusters)).all()
            self.sources = read_sources(connection, access)
        # A page reads an open incident several times, and narrowing a wide one is slow.
        narrow = cached_by_size(lambda _, incident: incident.size)(partial(allowed_part, access))
        self._decoder = Decoder(self.sources, lookups, None if access.has_all_namespaces else narrow)
        self._pods = PodReader(
            store, lookups, lambda connection, start: self._check_horizon(connection, PODS, start)
        )
        now = clock()
        # The store's time never runs backwards, though the clock may.
        self.now = max([now, *(row.sealed for row in stored)])
        self.clusters = {
            row.name: Cluster(row.name, row.sealed, bool(live_holder(row, now)))
            for row in stored
            if access.allows_cluster(row.name)
        }
        if snapshot:
            self.now = min(self.now, snapshot.now)
            self.clusters = {
                cluster.name: cluster._replace(sealed=min(cluster.sealed, self.clusters[cluster.name].sealed))
                for cluster in snapshot.clusters
                if cluster.name in self.clusters
            }
            self.sources = {
                key: source for key, source in self.sources.items() if source.cluster in self.clusters
            }
        self.actions = ActionReader(self)
        self.arrays = ArrayReader(store, self.clusters, self._decoder, self._check_horizon)
        self.observed = ObservedTimeReader(
            store, access, self.sources, self.clusters, self.now, lambda: self._namespaces
        ).touching

    @property
    def snapshot(self) -> Snapshot:
        """Gives another reader the same answers, as the later pages of a list need."""
        return Snapshot(self.now, tuple(self.clusters.values()))

    @cached_property
    def conditions(self) -> list[CollectorCondition]:
        return list(allowed_conditions(self.access, read_conditions(self.store, self.now)))

    @cached_property
    def places(self) -> set[Place]:
        with self.store.reading() as connection:
            return recorded_namespaces(connection)

    @cached_property
    def _namespaces(self) -> set[str]:
        return allowed_namespaces(self.places, self.access)

    @cached_property
    def sees_everything(self) -> bool:
        """Whether the store has no workload that the access hides."""
        if self.access == FULL_ACCESS or self.access.is_team:
            return not self.access.is_team
        whole = Reader(self.store, FULL_ACCESS)
        return whole.namespaces() == self.namespaces() and whole.clusters.keys() == self.clusters.keys()

    @cached_property
    def namespace_labels(self) -> dict[tuple[str, str], str]:
        """By cluster and name, each namespace's last known labels, even if it has been deleted."""
        rows: list[Row] = []
        for source in self.sources_of(NAMESPACES):
            rows += self.deletions(source, Interval(0, FOREVER), ALL)
            rows += self.latest(source, FOREVER)
        rows.sort(key=lambda row: (row.values is not None, row.time))
        return {(row.workload.cluster, row.workload.name): row.labels for row in rows}

    def resolved(self, filter: Filter) -> Filter:
        """The filter, with the namespaces that its namespace selector stands for."""
        if not (selector := filter.namespace_selector):
            return filter
        selected = (name for name, labels in self.namespace_labels.items() if selects(selector, labels))
        return replace(filter, selected_namespaces=frozenset(selected))

    def _lookups(self, connection: Connection) -> Lookups:
        return Lookups()

    def sources_of(self, dataset: Dataset[StoredV], clusters: Sequence[str] = ()) -> list[Source[StoredV]]:
        """The dataset's resources in these clusters, or in all."""
        found = [
            source
            for source in self.sources.values()
            if source.resource.dataset == dataset.name and (not clusters or source.cluster in clusters)
        ]
        return cast("list[Source[StoredV]]", found)

    def horizon(self, dataset: str) -> int:
        """The time up to which the dataset is pruned. Earlier rows remain only as the state in force then."""
        return self._horizons.get(dataset, -FOREVER)

    def uids(self, source: Source, namespace: str, name: str) -> set[str]:
        """Of every object that has had the name."""
        query = select(objects.c.uid).where(*ObjectFilter((namespace,), (name,)).conditions(source))
        with self.store.reading() as connection:
            return set(connection.scalars(query))

    @property
    def workload_sources(self) -> list[Source]:
        return [source for dataset in WORKLOAD_DATASETS for source in self.sources_of(dataset)]

    def namespaces(self) -> list[str]:
        """Those that have had a workload."""
        named = select(objects.c.namespace).where(*ALL.conditions(*self.workload_sources)).distinct()
        with self.store.reading() as connection:
            return sorted(name for name in connection.scalars(named) if name)

    def expand(self, namespaces: tuple[str, ...]) -> tuple[str, ...]:
        """The namespaces, and for each pattern among them those on record that it matches."""
        if not any(map(is_pattern, namespaces)):
            return namespaces
        return tuple({*namespaces, *(name for name in self._namespaces if is_named(name, namespaces))})

    def workloads(self, source: Source, since: int, object_filter: ObjectFilter = ALL) -> set[Workload]:
        """The objects that have existed at any time from `since` on."""
        query = select(objects.c.namespace, objects.c.name).where(*object_filter.conditions(source))
        query = query.where(or_(objects.c.deleted.is_(None), objects.c.deleted >= since))
        with self.store.reading() as connection:
            return {source.workload(namespace, name) for namespace, name in connection.execute(query)}

    def names_with(self, source: Source, object_filter: ObjectFilter, field: str, text: str) -> set[str]:
        with self.store.reading() as connection:
            return set(connection.scalars(queries.names_with(source, object_filter, field, text)))

    def time_lived(
        self, sources: Sequence[Source], since: int, until: int, object_filter: ObjectFilter
    ) -> int:
        """The objects' lifetimes within the range, added up."""
        start = case((objects.c.added > since, objects.c.added), else_=since)
        end = case((objects.c.deleted < until, objects.c.deleted), else_=until)
        query = select(func.sum(end - start)).where(end > start, *object_filter.conditions(*sources))
        with self.store.reading() as connection:
            return int(connection.scalar(query) or 0)

    def latest(
        self, source: Source[StoredV], before: int, object_filter: ObjectFilter = ALL
    ) -> Iterator[Row[StoredV]]:
        """The last change of each object that was alive just before `before`, observed then or not."""
        dataset, before = source.dataset, min(before, self.clusters[source.cluster].sealed)
        if source.resource.dataset == PODS.name:
            return cast("Iterator[Row[StoredV]]", self._pods.latest(source, before, object_filter))
        # Each follows an index. In the order of their ids, the change rows lie next to each other.
        by_name = object_filter.namespaces or source.namespaces or dataset.name == PLACEMENTS.name
        leading = () if object_filter.is_narrow else ("namespace", "name") if by_name else ("node",)
        key = objects.c[(*leading, "id")]
        return self._pages(dataset, queries.latest(source, object_filter), list(key), before, before=before)

    def groups(
        self, source: Source, before: int, object_filter: ObjectFilter, fields: tuple[str, ...]
    ) -> Groups:
        """What `latest` would give, grouped by the database. That saves making a row for each object."""
        dataset, before = source.dataset, min(before, self.clusters[source.cluster].sealed)
        with self.store.looking_up() as connection:
            self._check_horizon(connection, dataset, before)
            query = queries.groups(source, fields, object_filter)
            if not (found := fetch_rows(connection, query, before=before)):
                return {}
            members, *columns = zip(*found, strict=True)
            decoded = self._decoder.fields(connection, dataset, dict(zip(fields, columns, strict=True)))
        return {
            tuple(values): from_json(times, dict[int, int])
            for times, *values in zip(members, *decoded.values(), strict=True)
        }

    def workloads_by_id(self, object_ids: Sequence[int]) -> list[Workload]:
        with self.store.reading() as connection:
            return [workload for workload, _, _ in self._decoder.objects(connection, object_ids)]

    def histories(
        self,
        source: Source[StoredV],
        since: int,
        object_filter: ObjectFilter = ALL,
        fields: tuple[str, ...] = (),
    ) -> list[list[Row[StoredV]]]:
        """For each object that has existed from `since` on, all its rows, or those that change the fields."""
        query, until = (
            queries.histories(source, object_filter, fields),
            self.clusters[source.cluster].sealed,
        )
        rows = self._fetch(source.dataset, query, before=since, until=until)
        rows.sort(key=attrgetter("object_id", "time"))
        return [list(own) for _, own in groupby(rows, attrgetter("object_id"))]

    def beginnings(self, source: Source, object_filter: ObjectFilter) -> dict[str, tuple[int, int]]:
        """By uid, each object's id and the time of its first row."""
        query = select(*objects.c["uid", "id", "added"]).where(*object_filter.conditions(source))
        with self.store.reading() as connection:
            found = fetch_rows(
                connection, query.where(objects.c.added < self.clusters[source.cluster].sealed)
            )
        return {uid: (number, added) for uid, number, added in found}

    def unchanged_since(
        self, source: Source, before: int, object_filter: ObjectFilter, fields: tuple[str, ...]
    ) -> dict[int, int]:
        """By object id, the time of the row since which these fields have had their latest values."""
        query = queries.unchanged_since(source, object_filter, fields)
        before = min(before, self.clusters[source.cluster].sealed)
        with self.store.reading() as connection:
            return dict(fetch_rows(connection, query, before=before))

    def reasons(
        self, source: Source, span: Interval, object_filter: ObjectFilter, words: Sequence[str]
    ) -> list[HeldReason]:
        """At least those whose reason or detail has each of the words, which are in lower case."""
        parameters = {"before": span.start, "until": min(span.end, self.clusters[source.cluster].sealed)}
        with self.store.reading() as connection:
            pairs = fetch_rows(connection, queries.reasons(source, object_filter).distinct(), **parameters)
            texts = self._decoder.texts(connection, set(chain.from_iterable(pairs)))
            wanted = {
                detail or reason
                for reason, detail in pairs
                if has_words(joined(" ", texts[reason], texts[detail]), words)
            }
            query = queries.held_reasons(source, object_filter, wanted)
            found = fetch_rows(connection, query, **parameters) if wanted else ()
        return [
            HeldReason(source.workload(namespace, name), texts[reason] or "", texts[detail], *rest)
            for namespace, name, reason, detail, *rest in found
        ]

    def look_up_reason(
        self, source: Source, span: Interval, words: Sequence[str], selector: Selector
    ) -> dict[Workload, Interval]:
        with self.store.reading() as connection:
            return reason_index.look_up(connection, source, span, words, selector)

    def previous(self, dataset: Dataset[StoredV], row: Row[StoredV]) -> Row[StoredV] | None:
        """The stored row before a change, unless it has been pruned."""
        if dataset.name == PODS.name:
            [source] = (
                source
                for source in self.sources_of(dataset)
                if source.workload(row.workload.namespace, row.workload.name) == row.workload
            )
            found = self.latest(
                source, row.time, ObjectFilter((row.workload.namespace,), (row.workload.name,))
            )
            return next((earlier for earlier in found if earlier.object_id == row.object_id), None)
        query = queries.earlier(dataset.name).limit(1)
        return next(iter(self._fetch(dataset, query, object_id=row.object_id, before=row.time)), None)

    def earlier(self, dataset: Dataset[StoredV], object_id: int, before: int) -> list[Row[StoredV]]:
        """All of an object's stored rows before a time, oldest first."""
        return self._fetch(dataset, queries.earlier(dataset.name), object_id=object_id, before=before)[::-1]

    def last_before(
        self, dataset: Dataset[StoredV], object_ids: Sequence[int], before: int
    ) -> list[Row[StoredV]]:
        return self._fetch(dataset, queries.last_before(dataset.name, object_ids), before=before)

    def changes(
        self, sources: Sequence[Source[StoredV]], since: int, until: int, object_filter: ObjectFilter = ALL
    ) -> Iterator[Row[StoredV]]:
        """Stored changes in time order. The sources all feed one dataset."""
        if not sources:
            return iter(())
        dataset = sources[0].dataset
        sealed = {source.cluster: self.clusters[source.cluster].sealed for source in sources}
        if dataset.name == PODS.name:
            each = (
                self._pods.changes(source, Interval(since, min(until, sealed[source.cluster])), object_filter)
                for source in sources
            )
            return cast("Iterator[Row[StoredV]]", heapq.merge(*each, key=attrgetter("time")))
        table = changes[dataset.name]
        query = queries.of_sources(sources, object_filter)
        query = query.where(table.c.time < min(until, max(sealed.values())))
        rows = self._pages(dataset, query, [table.c.time, table.c.object_id], since, table.c.time >= since)
        return rows if len(sealed) == 1 else (row for row in rows if row.time < sealed[row.workload.cluster])

    def newest(
        self,
        sources: Sequence[Source[StoredV]],
        span: Interval,
        limit: int,
        object_ids: Sequence[int] | None,
        without: Set[int] = frozenset(),
        skip: int = 0,
    ) -> list[Row[StoredV]]:
        """The last changes in the span, of all objects or some. A `resumed` row counts if it differs."""
        if not sources:
            return []
        dataset = sources[0].dataset
        ends: dict[Source, int] = {
            source: min(span.end, self.clusters[source.cluster].sealed) for source in sources
        }
        since = span.start
        if object_ids is not None and len(object_ids) >= limit:
            # If enough objects have changed since some time, nothing before it is needed.
            query = queries.last_changed(dataset.name, object_ids, Interval(since, min(ends.values())))
            with self.store.looking_up() as connection:
                since = connection.scalar(query.offset(limit - 1).limit(1)) or since
        return self._fetch(dataset, queries.newest(ends, since, object_ids, without).slice(skip, limit))

    def object_ids(
        self, source: Source, span: Interval, object_filter: ObjectFilter, most: int | None
    ) -> list[int]:
        """Of the objects that existed in the span, without those that hold a DaemonSet's rules."""
        query = queries.alive(source, span, object_filter, "id")
        if source.dataset is PLACEMENTS:
            query = query.where(objects.c.node != "")
        with self.store.reading() as connection:
            return [number for (number,) in fetch_rows(connection, query.limit(most))]

    def deletions(
        self, source: Source[StoredV], span: Interval, object_filter: ObjectFilter
    ) -> list[Row[StoredV]]:
        return self._fetch(source.dataset, queries.deletions(source, span, object_filter))

    def _fetch(self, dataset: Dataset[StoredV], query: Statement, **parameters: int) -> list[Row[StoredV]]:
        with self.store.reading() as connection:
            return self._decoder.rows(connection, dataset, fetch_rows(connection, query, **parameters))

    def _pages(
        self,
        dataset: Dataset[StoredV],
        query: Statement,
        key: Sequence[ColumnElement[int] | ColumnElement[str]],
        earliest: int,
        start: ColumnElement[bool] | None = None,
        **parameters: int,
    ) -> Iterator[Row[StoredV]]:
        """Runs the query a page at a time, in the order of `key`.

        `start` bounds the first page only. On later ones SQLite might seek to it and not to the key.
        """
        query = query.add_columns(*(column.label(None) for column in key))
        query = query.order_by(*key)
        page_query = query if start is None else query.where(start)
        while True:
            with self.store.reading() as connection:
                self._check_horizon(connection, dataset, earliest)
                page = fetch_rows(connection, page_query.limit(_PAGE), **parameters)
                rows = self._decoder.rows(connection, dataset, page)
            yield from rows
            if len(page) < _PAGE:
                return
            reached = page[-1][-len(key) :]
            if start is not None:
                earliest = reached[0]
            page_query = query.where(tuple_(*key) > reached)

    def _check_horizon(self, connection: Connection, dataset: Dataset, earliest: int) -> None:
        horizon = properties.horizons(connection).get(dataset.name, -FOREVER)
        if horizon > max(earliest, self.horizon(dataset.name)):
            raise StoreError(
                f"History before {format_time(horizon)} was pruned while it was read. Try again."
            )
