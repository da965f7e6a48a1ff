"""Chooses the rows for a copy that holds only some clusters, namespaces or time, and nothing of the rest."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import NamedTuple, TypeVar

import msgspec
from sqlalchemy import Connection, Table, func, select

from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import to_json
from kubelapse.base.patterns import is_named, is_pattern
from kubelapse.base.times import FOREVER
from kubelapse.incidents.parts import part_of
from kubelapse.model.datasets.catalog import DATASETS
from kubelapse.model.datasets.fields import Kind
from kubelapse.model.datasets.incident import INCIDENTS, IncidentValues, Pattern
from kubelapse.model.datasets.namespace import NAMESPACES
from kubelapse.model.datasets.node import NODES
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.records import Resource, covers
from kubelapse.model.rows import Filter
from kubelapse.store import properties, schema
from kubelapse.store.bulk import RawRow
from kubelapse.store.decoding import Decoder, Lookups, Source
from kubelapse.store.pod_histories import entries
from kubelapse.store.texts import digest

T = TypeVar("T")

_BUILT_IN_GROUPS = ("", "apps", "autoscaling")


class _Object(NamedTuple):
    id: int
    resource_id: int
    namespace: str
    name: str
    uid: str
    node: str
    added: int
    deleted: int | None


class Excerpt:
    """A table that it does not know is left out. Ask for the tables in the order of `copying.TABLES`."""

    def __init__(self, connection: Connection, filter: Filter, span: Interval) -> None:
        self._connection = connection
        self._filter = filter
        self._end = span.end
        # The state in force at the start is dated just before it, where readers look for it.
        self._start = span.start - 1
        self._horizons = {
            name: max(span.start, properties.horizons(connection).get(name, -FOREVER)) for name in DATASETS
        }
        clusters = connection.execute(select(*schema.clusters.c["id", "name"])).tuples()
        self._clusters = {
            number: name for number, name in clusters if name in filter.clusters or not filter.clusters
        }
        self._sources: dict[int, Source] = {
            number: Source(number, self._clusters[cluster], Resource(*rest))
            for number, cluster, *rest in connection.execute(select(schema.resources))
            if cluster in self._clusters
        }
        self._decoder = Decoder(self._sources, Lookups(), None)
        every = map(_Object._make, connection.execute(select(schema.objects)))
        self._objects = {stored.id: stored for stored in every if self._wants(stored)}
        # Which custom kinds the other namespaces have is theirs too.
        used = {stored.resource_id for stored in self._objects.values()}
        self._resources = {
            number
            for number, source in self._sources.items()
            if number in used or not filter.namespaces or source.resource.group in _BUILT_IN_GROUPS
        }
        self._texts: set[int] = set()
        self._new_texts: dict[bytes, tuple[int, str]] = {}
        self._last_text: int = connection.scalar(select(func.max(schema.texts.c.id))) or 0

    def __call__(self, table: Table, rows: Iterator[RawRow]) -> Iterable[RawRow]:
        match table.name:
            case "properties":
                return properties.of_excerpt(rows, self._horizons)
            case "clusters":
                return (
                    (*row[:3], min(row[3], self._end), *row[4:]) for row in rows if row[0] in self._clusters
                )
            case "resources":
                return (row for row in rows if row[0] in self._resources)
            case "observed":
                return self._observed(rows)
            case "gap_rules":
                return (row for row in rows if row[0] in self._clusters and row[1] < self._end)
            case "mutes":
                return self._mutes(rows)
            case "acknowledgements" if not (self._filter.clusters or self._filter.namespaces):
                # A note could say anything of the other namespaces.
                return (row for row in rows if row[1] < self._end)
            case "pod_histories":
                return self._pods(rows)
            case "objects":
                return map(self._clipped, self._objects.values())
            case "texts":
                new = ((number, key, text, 0) for key, (number, text) in self._new_texts.items())
                return chain((row for row in rows if row[0] in self._texts), new)
        return self._changes(table, rows) if table in schema.changes.values() else ()

    def _wants(self, stored: _Object) -> bool:
        source = self._sources.get(stored.resource_id)
        if not source or stored.added >= self._end or (stored.deleted or FOREVER) <= self._start:
            return False
        dataset = source.resource.dataset
        # Placements and audits need the nodes. An incident is judged by its rows.
        return dataset in (NODES.name, INCIDENTS.name) or self._allows(
            stored.name if dataset == NAMESPACES.name else stored.namespace
        )

    def _allows(self, namespace: str) -> bool:
        return not self._filter.namespaces or (
            bool(namespace) and is_named(namespace, self._filter.namespaces)
        )

    def _clipped(self, stored: _Object) -> _Object:
        is_deleted = stored.deleted is not None and stored.deleted < self._end
        return stored._replace(
            added=max(stored.added, self._start), deleted=stored.deleted if is_deleted else None
        )

    def _observed(self, rows: Iterator[RawRow]) -> Iterator[RawRow]:
        """The other namespaces must read as not observed, and not as empty."""
        kept = {stored.namespace for stored in self._objects.values()} - {""}
        for resource, namespace, since, until in rows:
            if resource not in self._resources or since >= self._end or (until or FOREVER) <= self._start:
                continue
            is_split = self._filter.namespaces and self._sources[resource].resource.dataset not in (
                NODES.name,
                NAMESPACES.name,
            )
            names = {namespace}
            if is_split:
                names = {
                    name
                    for name in (*kept, namespace)
                    if covers(namespace, name) and not is_pattern(name) and self._allows(name)
                }
            yield from (
                (resource, name, max(since, self._start), until and min(until, self._end)) for name in names
            )

    def _in_span(self, timed: list[tuple[int, T]]) -> list[tuple[int, T]]:
        """One object's rows, from the one in force at the start."""
        first = max(sum(time <= self._start for time, _ in timed) - 1, 0)
        return [(max(time, self._start), row) for time, row in timed[first:] if time < self._end]

    def _changes(self, table: Table, rows: Iterator[RawRow]) -> Iterator[RawRow]:
        dataset = DATASETS[table.name.removesuffix("_changes")]
        places = [at for at, field in enumerate(dataset.fields.values(), 3) if field.kind is Kind.TEXT]
        for number, own in groupby(rows, itemgetter(0)):
            if number in self._objects:
                kept = [
                    (number, time, *row[2:]) for time, row in self._in_span([(row[1], row) for row in own])
                ]
                if dataset is INCIDENTS and self._filter.namespaces:
                    kept = self._own_part(self._objects.pop(number), kept)
                self._texts.update(row[at] for row in kept for at in places)
                yield from kept

    def _pods(self, rows: Iterator[RawRow]) -> Iterator[RawRow]:
        for number, history in rows:
            if pod := self._objects.get(number):
                kept = self._in_span([(pod.added + entry.offset, entry) for entry in entries(history)])
                added = max(pod.added, self._start)
                self._texts.update(text for _, entry in kept for text in entry.texts)
                node = next((str(entry.node) for _, entry in reversed(kept) if entry.node), "")
                self._objects[number] = pod._replace(node=node)
                yield number, "".join(str(entry._replace(offset=time - added)) for time, entry in kept)

    def _own_part(self, incident: _Object, rows: list[RawRow]) -> list[RawRow]:
        """Its rows while it had workloads of these namespaces, with the others' taken out."""
        kept: list[tuple[int, IncidentValues]] = []
        for row in self._decoder.rows(self._connection, INCIDENTS, rows):
            values = row.values
            assert values
            if values.affected and (own := part_of(values, self._filter)).has_parts:
                kept.append((row.time, own))
            elif kept and not (last := kept[-1][1]).closed:
                kept.append(
                    (row.time, last._replace(clearSince=last.clearSince or row.time, closed=values.closed))
                )
        kept = [next(same) for _, same in groupby(kept, itemgetter(1))]
        if kept:
            # Its name is its signals' key, which can name another namespace.
            self._objects[incident.id] = incident._replace(name=incident.uid, added=kept[0][0])
        cluster = self._sources[incident.resource_id].cluster
        return [
            (incident.id, time, min(at, 1), *self._encoded(cluster, values))
            for at, (time, values) in enumerate(kept)
        ]

    def _encoded(self, cluster: str, values: IncidentValues) -> Iterator[object]:
        for value in values:
            if not isinstance(value, str):
                yield None if value is None else int(value)
                continue
            key = digest(cluster, value)
            known = self._connection.scalar(select(schema.texts.c.id).filter_by(digest=key))
            yield (
                known
                or self._new_texts.setdefault(key, (self._last_text + len(self._new_texts) + 1, value))[0]
            )

    def _mutes(self, rows: Iterator[RawRow]) -> Iterator[RawRow]:
        """Each pattern is replaced by the names in the copy that it matches. A reason could say anything."""
        objects = [(self._sources[stored.resource_id], stored) for stored in self._objects.values()]
        names = Pattern(
            clusters=tuple(self._clusters.values()),
            namespaces=tuple({stored.namespace for _, stored in objects} - {""}),
            workloads=tuple(
                {
                    name
                    for source, stored in objects
                    if source.dataset in WORKLOAD_DATASETS
                    for name in (stored.name, f"{stored.namespace}/{stored.name}")
                }
            ),
            nodes=tuple({stored.name for source, stored in objects if source.dataset is NODES}),
        )
        incidents = {stored.uid for source, stored in objects if source.dataset is INCIDENTS}
        for number, since, until, incident, text, reason, selector, _, *authors in rows:
            if since >= self._end or until <= self._start:
                continue
            pattern = own = msgspec.json.decode(text, type=Pattern)
            if self._filter.clusters or self._filter.namespaces:
                matched = (
                    tuple(sorted(name for name in known if wanted and is_named(name, wanted)))
                    for wanted, known in zip(pattern, names, strict=True)
                )
                own, reason, authors = Pattern(*matched)._replace(types=pattern.types), "", [None, None]
            if all(bool(new) == bool(old) for new, old in zip(own, pattern, strict=True)) and (
                not incident or incident in incidents
            ):
                yield (
                    number,
                    max(since, self._start),
                    min(until, self._end),
                    incident,
                    to_json(own),
                    reason,
                    selector,
                    None,
                    *authors,
                )
