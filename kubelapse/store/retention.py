"""Removes old history in transactions so short that the recorder and readers hardly notice."""

import time
from collections.abc import Iterator

from sqlalchemy import Table, and_, bindparam, delete, func, or_, select, tuple_

from kubelapse.base.chunks import chunks
from kubelapse.base.times import FOREVER
from kubelapse.model.datasets.catalog import DATASETS
from kubelapse.model.datasets.fields import Kind
from kubelapse.model.datasets.incident import INCIDENTS
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.families import REPLICATED_DATASETS
from kubelapse.store import properties
from kubelapse.store.bulk import RawRow, Statement, fetch_rows
from kubelapse.store.database import Store
from kubelapse.store.pod_histories import drop_before, entries
from kubelapse.store.schema import (
    acknowledgements,
    changes,
    clusters,
    mutes,
    objects,
    observed,
    pod_histories,
    reason_index,
    resources,
    rollups,
    sent,
    texts,
)

_IDS_IN_A_QUERY = 500
_ROWS_AT_ONCE = 2000
_PAGES_AT_ONCE = 1000
_PAUSE_SECONDS = 0.01


def oldest(store: Store, dataset: str) -> int | None:
    """Where the dataset's history starts."""
    with store.reading() as connection:
        if dataset == PODS.name:
            query = select(func.min(objects.c.added)).where(objects.c.resource_id.in_(_sources(dataset)))
        else:
            query = select(func.min(changes[dataset].c.time))
        first: int | None = connection.scalar(query)
        return first and max(first, properties.horizons(connection).get(dataset, first))


def last_observed(store: Store, by: int) -> int:
    """The latest time, up to `by`, that a recorder has vouched for."""
    end = func.max(func.coalesce(observed.c.until, clusters.c.sealed))
    query = select(end).join_from(observed, resources).join(clusters).where(observed.c.since <= by)
    with store.reading() as connection:
        return min(connection.scalar(query) or 0, by)


def prune(store: Store, dataset: str, cut: int) -> Iterator[None]:
    """Deletes all that is older than the state in force at `cut`. Yields between transactions."""
    with store.writing() as connection:
        # From here on readers look no further back, so it can stop and start anywhere.
        cut = max(cut, properties.horizons(connection).get(dataset, cut))
        properties.set_horizon(connection, dataset, cut)
    steps = (_drop_dead, _shorten_histories) if dataset == PODS.name else (_drop_superseded, _drop_dead)
    for step in (*steps, _drop_intervals):
        for _ in step(store, dataset, cut):
            time.sleep(_PAUSE_SECONDS)
            yield


def _drop_superseded(store: Store, dataset: str, cut: int) -> Iterator[None]:
    table = changes[dataset]
    key = tuple_(table.c.time, table.c.object_id)
    query = (
        select(table.c.time, table.c.object_id)
        .where(table.c.time < cut)
        .order_by(*key.clauses)
        .limit(_ROWS_AT_ONCE)
    )
    earlier = delete(table).where(
        table.c.object_id == bindparam("object"), table.c.time < bindparam("latest")
    )
    reached: tuple[int, ...] = (-FOREVER, 0)
    while True:
        with store.writing() as connection:
            page = connection.execute(query.where(key > reached)).all()
            if not page:
                return
            latest = {object_id: moment for moment, object_id in page}
            connection.execute(
                earlier, [{"object": object_id, "latest": moment} for object_id, moment in latest.items()]
            )
        reached = tuple(page[-1])
        yield


def _shorten_histories(store: Store, dataset: str, cut: int) -> Iterator[None]:
    older = select(objects.c.id).where(objects.c.resource_id.in_(_sources(dataset)), objects.c.added < cut)
    with store.reading() as connection:
        ids = connection.scalars(older).all()
    query = select(objects.c.id, objects.c.added, pod_histories.c.history)
    for chunk in chunks(ids, _IDS_IN_A_QUERY):
        with store.writing() as connection:
            found = query.where(objects.c.id.in_(chunk), pod_histories.c.object_id == objects.c.id)
            drop_before(connection, fetch_rows(connection, found), cut)
        yield


def _sources(dataset: str) -> Statement:
    return select(resources.c.id).filter_by(dataset=dataset)


def _drop_dead(store: Store, dataset: str, cut: int) -> Iterator[None]:
    table = changes.get(dataset, pod_histories)
    with store.reading() as connection:
        query = select(objects.c.id).where(
            objects.c.resource_id.in_(_sources(dataset)), objects.c.deleted < cut
        )
        dead = connection.scalars(query).all()
    for chunk in chunks(dead, _IDS_IN_A_QUERY):
        with store.writing() as connection:
            # Another pruner may have been quicker, and the id may be in use again.
            still_dead = connection.scalars(query.where(objects.c.id.in_(chunk))).all()
            connection.execute(delete(table).where(table.c.object_id.in_(still_dead)))
            connection.execute(delete(objects).where(objects.c.id.in_(still_dead)))
        yield


def _drop_intervals(store: Store, dataset: str, cut: int) -> Iterator[None]:
    later = observed.alias()
    # The last one before the cut stays: it says since when a gap has lasted.
    is_followed = select(later.c.since).where(
        later.c.resource_id == observed.c.resource_id,
        later.c.namespace == observed.c.namespace,
        later.c.since > observed.c.since,
        later.c.since < cut,
    )
    # A namespace with nothing left in it has no gap to tell of.
    has_objects = select(objects.c.id).where(
        objects.c.resource_id == observed.c.resource_id, objects.c.namespace == observed.c.namespace
    )
    # Not all namespaces, and not patterns.
    is_one = observed.c.namespace.regexp_match("^[a-z0-9-]+$")
    is_empty = and_(observed.c.until < cut, is_one, ~has_objects.exists())
    with store.writing() as connection:
        connection.execute(
            delete(observed).where(
                observed.c.resource_id.in_(_sources(dataset)), or_(is_followed.exists(), is_empty)
            )
        )
        if DATASETS[dataset] in REPLICATED_DATASETS:
            connection.execute(delete(rollups).where(rollups.c.since < cut))
        if dataset == PODS.name:
            connection.execute(delete(reason_index).filter_by(pods=0).where(reason_index.c.until < cut))
        if dataset == INCIDENTS.name:
            connection.execute(delete(mutes).where(mutes.c.until < cut))
            kept = select(objects.c.uid).where(objects.c.resource_id.in_(_sources(dataset)))
            for table in (sent, acknowledgements):
                connection.execute(delete(table).where(table.c.time < cut, table.c.incident.not_in(kept)))
    yield


def references(store: Store) -> Iterator[tuple[str, set[int]]]:
    """For each page of each dataset's rows: the dataset, and the numbers of the texts that the page uses."""
    for name, table in changes.items():
        fields = [field.name for field in DATASETS[name].fields.values() if field.kind is Kind.TEXT]
        for page in _pages(store, table, fields, ("object_id", "time")):
            yield name, set().union(*(row[: len(fields)] for row in page)) - {None}
    for page in _pages(store, pod_histories, ["history"], ("object_id",)):
        yield (
            PODS.name,
            {number for history, _ in page for entry in entries(history) for number in entry.texts} - {0},
        )


def sweep_texts(store: Store) -> Iterator[None]:
    """Removes the texts that no row refers to.

    A writer stamps each text that it uses with the current sweep's number, which spares it from this one.
    """
    with store.pausing_recorders() as connection:
        sweep = properties.next_sweep(connection)
    used: set[int] = set()
    for _, numbers in references(store):
        used |= numbers
        yield
    for page in _pages(store, texts, [], ("id",)):
        for chunk in chunks([number for (number,) in page if number not in used], _IDS_IN_A_QUERY):
            with store.writing() as connection:
                connection.execute(delete(texts).where(texts.c.id.in_(chunk), texts.c.used_in < sweep))
            time.sleep(_PAUSE_SECONDS)
        yield


def _pages(store: Store, table: Table, fields: list[str], key: tuple[str, ...]) -> Iterator[list[RawRow]]:
    ordered = [table.c[name] for name in key]
    query = first = (
        select(*(table.c[name] for name in fields), *ordered).order_by(*ordered).limit(5 * _ROWS_AT_ONCE)
    )
    while True:
        with store.reading() as connection:
            page = fetch_rows(connection, query)
        if not page:
            return
        yield page
        query = first.where(tuple_(*ordered) > tuple(page[-1][len(fields) :]))


def give_space_back(store: Store) -> Iterator[None]:
    while store.release_free_pages(_PAGES_AT_ONCE):
        time.sleep(_PAUSE_SECONDS)
        yield
