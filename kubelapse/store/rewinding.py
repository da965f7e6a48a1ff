"""Takes back what was recorded while a clock was ahead."""

from sqlalchemy import Connection, delete, func, select, update

from kubelapse.base.intervals import Interval, total_length, united
from kubelapse.base.times import FOREVER
from kubelapse.store import properties, reason_index, schema
from kubelapse.store.bulk import Statement
from kubelapse.store.database import Store
from kubelapse.store.pod_histories import entries
from kubelapse.store.schema import clusters, objects, observed, pod_histories, resources


def last_seal(store: Store) -> int | None:
    """The latest of all clusters. None if there is no cluster yet."""
    with store.reading() as connection:
        sealed: int | None = connection.scalar(select(func.max(clusters.c.sealed)))
        return sealed


def observed_after(store: Store, moment: int) -> int:
    """For how long anything was observed from then on."""
    end = func.coalesce(observed.c.until, clusters.c.sealed)
    query = select(observed.c.since, end).join_from(observed, resources).join(clusters).where(end > moment)
    with store.reading() as connection:
        intervals = [Interval(*row) for row in connection.execute(query)]
    return total_length(united(intervals, Interval(moment, FOREVER)))


def rewind(store: Store, now: int, tolerated: int) -> None:
    """Of each cluster that is sealed further ahead than that, nothing from `now` on is left."""
    with store.pausing_recorders() as connection:
        ahead = select(clusters).where(clusters.c.sealed > now + tolerated)
        for cluster in (rewound := connection.execute(ahead).all()):
            _rewind_cluster(connection, cluster.id, now)
            properties.forget_run(connection, cluster.name)
            connection.execute(delete(schema.problems).filter_by(cluster=cluster.name))
        if rewound:
            reason_index.rebuild(connection)
        for dataset, horizon in properties.horizons(connection).items():
            properties.set_horizon(connection, dataset, min(horizon, now))
        _rewind_deliveries(connection, now)
        # Readers keep what numbers stand for until this changes, and those of the dropped objects are free.
        properties.next_sweep(connection)


def _rewind_cluster(connection: Connection, cluster_id: int, now: int) -> None:
    own = select(resources.c.id).filter_by(cluster_id=cluster_id)
    is_own = objects.c.resource_id.in_(own)
    for table in schema.changes.values():
        connection.execute(
            delete(table).where(
                table.c.time >= now, table.c.object_id.in_(select(objects.c.id).where(is_own))
            )
        )
    _cut_pods(connection, own_pods=select(objects.c.id, objects.c.added).where(is_own), now=now)
    connection.execute(delete(objects).where(is_own, objects.c.added >= now))
    connection.execute(update(objects).where(is_own, objects.c.deleted >= now).values(deleted=None))
    connection.execute(
        delete(schema.rollups).filter_by(cluster_id=cluster_id).where(schema.rollups.c.until > now)
    )
    of_cluster = observed.c.resource_id.in_(own)
    connection.execute(delete(observed).where(of_cluster, observed.c.since >= now))
    reaches_on = func.coalesce(observed.c.until, FOREVER) > now
    connection.execute(update(observed).where(of_cluster, reaches_on).values(until=now))
    rules = schema.gap_rules
    first = select(func.min(rules.c.since)).filter_by(cluster_id=cluster_id).scalar_subquery()
    connection.execute(
        delete(rules).filter_by(cluster_id=cluster_id).where(rules.c.since >= now, rules.c.since > first)
    )
    connection.execute(
        update(rules).filter_by(cluster_id=cluster_id).where(rules.c.since > now).values(since=now)
    )
    connection.execute(
        update(clusters)
        .filter_by(id=cluster_id)
        .values(sealed=now + 1, lease_holder=None, epoch=clusters.c.epoch + 1)
    )


def _cut_pods(connection: Connection, own_pods: Statement, now: int) -> None:
    alive = func.coalesce(objects.c.deleted, FOREVER) >= now
    query = own_pods.add_columns(pod_histories.c.history).where(
        pod_histories.c.object_id == objects.c.id, alive
    )
    for object_id, added, history in connection.execute(query).all():
        kept = "".join(str(entry) for entry in entries(history) if added + entry.offset < now)
        if not kept:
            connection.execute(delete(pod_histories).filter_by(object_id=object_id))
        elif kept != history:
            connection.execute(update(pod_histories).filter_by(object_id=object_id).values(history=kept))


def _rewind_deliveries(connection: Connection, now: int) -> None:
    """Schedules go back to the window that is in progress, and waiting messages are due at once.

    Files that were written too early stay on record, so that they may be written again.
    """
    files, schedules, notices = schema.export_files, schema.schedules, schema.notices
    too_early = files.c.until > now
    for schedule in connection.execute(select(schedules).where(schedules.c.watermark > now)).all():
        start = connection.scalar(
            select(func.min(files.c.since)).filter_by(schedule=schedule.name).where(too_early)
        )
        back = update(schedules).filter_by(name=schedule.name)
        connection.execute(back.values(watermark=min(start or now, now), due=now))
    connection.execute(update(notices).where(notices.c.due > now).values(due=now))
    later = select(notices.c.created).where(notices.c.created > now).distinct()
    for earlier, created in enumerate(sorted(connection.scalars(later), reverse=True)):
        connection.execute(update(notices).filter_by(created=created).values(created=now - earlier))
