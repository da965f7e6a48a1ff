"""Which cluster a recorder is writing, and that it is the only one."""

import os
import socket
import uuid
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, Row, func, insert, select, update

from kubelapse.base.clock import PROCESS_CLOCK
from kubelapse.base.errors import KubelapseError
from kubelapse.base.times import SECOND, Clock
from kubelapse.model.conditions import JobKind
from kubelapse.store.database import Store
from kubelapse.store.schema import clusters, observed, problems, resources

LEASE_LENGTH = 10 * SECOND

# A row of the `clusters` table.
ClusterRow = Row[*tuple[Any, ...]]


class LeaseHeldError(KubelapseError):
    """Another recorder is writing this cluster."""


class LeaseLostError(KubelapseError):
    """This recorder stalled for longer than its lease, so that time counts as not observed."""


class Holder(NamedTuple):
    host: str
    pid: int
    # A restarted container has the host name and the pid of the one before it.
    run: str

    def has_died(self) -> bool:
        if self.host != socket.gethostname():
            return False
        if self.pid == os.getpid():
            return self.run != _THIS_RUN
        import psutil

        try:
            return psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
        except psutil.Error as error:
            return isinstance(error, psutil.NoSuchProcess)


_THIS_RUN = uuid.uuid4().hex


class Lease(NamedTuple):
    cluster_id: int
    cluster: str
    epoch: int
    sealed: int
    length: int


def live_holder(cluster: ClusterRow, now: int) -> Holder | None:
    """Who is recording the cluster of this `clusters` row."""
    if cluster.lease_holder is None or cluster.lease_expires < now:
        return None
    holder = msgspec.json.decode(cluster.lease_holder, type=Holder)
    return None if holder.has_died() else holder


def find_cluster(connection: Connection, name: str, fingerprint: str | None) -> ClusterRow | None:
    """The row that a cluster's history belongs under, or None if the cluster is new."""
    if fingerprint and (
        known := connection.execute(select(clusters).filter_by(fingerprint=fingerprint)).first()
    ):
        return known
    named = connection.execute(select(clusters).filter_by(name=name)).first()
    if named and fingerprint and named.fingerprint:
        raise KubelapseError(
            f"The store's history for {name!r} is of a different cluster (its kube-system uid was "
            f"{named.fingerprint}, this one's is {fingerprint}). "
            "Record this one under a new name with --cluster-name, or into another --store."
        )
    return named


def acquire(
    store: Store,
    name: str,
    fingerprint: str | None,
    now: int,
    last: Lease | None = None,
    length: int = LEASE_LENGTH,
    authority: str | None = None,
) -> Lease:
    """Takes the cluster's lease. `last` is one that this recorder held before, and need not wait for."""
    with store.writing() as connection:
        cluster = find_cluster(connection, name, fingerprint) or _add_cluster(connection, name, now)
        cluster = connection.execute(select(clusters).filter_by(id=cluster.id).with_for_update()).one()
        was_ours = last and (last.cluster_id, last.epoch) == (cluster.id, cluster.epoch)
        if not was_ours and (holder := live_holder(cluster, now)):
            raise LeaseHeldError(
                f"Another kubelapse (process {holder.pid} on {holder.host}) is already recording "
                f"{cluster.name!r} into this store. Stop it, wait for it with --standby, "
                "or only view the history with 'kubelapse serve --no-collect'."
            )
        sealed = _vacate(connection, cluster, now)
        connection.execute(
            update(clusters)
            .filter_by(id=cluster.id)
            .values(
                fingerprint=cluster.fingerprint or fingerprint,
                authority=authority,
                lease_holder=msgspec.json.encode(
                    Holder(socket.gethostname(), os.getpid(), _THIS_RUN)
                ).decode(),
                lease_expires=now + length,
            )
        )
        return Lease(cluster.id, cluster.name, cluster.epoch + 1, sealed, length)


def check(connection: Connection, lease: Lease, now: int) -> None:
    cluster = _row(connection, lease)
    if cluster is None or cluster.lease_expires < now:
        raise LeaseLostError(
            f"Recording stalled for over {lease.length // SECOND} s, so that time counts as not observed."
        )


def renew(connection: Connection, lease: Lease, sealed: int, now: int) -> None:
    connection.execute(
        update(clusters)
        .filter_by(id=lease.cluster_id)
        .values(sealed=sealed, lease_expires=now + lease.length)
    )


def prolong(store: Store, lease: Lease, clock: Clock) -> None:
    """Extends the lease, unless it has run out: after a laptop's sleep, the recorder must learn that."""
    with store.recording() as connection:
        now = clock()
        is_running_low = clusters.c.lease_expires.between(now, now + lease.length * 3 // 4)
        ours = update(clusters).filter_by(id=lease.cluster_id, epoch=lease.epoch)
        connection.execute(ours.where(is_running_low).values(lease_expires=now + lease.length))


def release(store: Store, lease: Lease, now: int) -> None:
    with store.writing() as connection:
        if cluster := _row(connection, lease):
            # If it has run out, the clock may have jumped, and nothing has confirmed that yet.
            _vacate(connection, cluster, min(now, cluster.lease_expires), is_orderly=True)


def seal_idle_clusters(store: Store, now: int) -> int | None:
    """Moves the seal of each cluster without a recorder to now. Returns the earliest seal of all."""
    with store.writing() as connection:
        # A collector has found its machine's clock wrong, and this process may go by that very clock.
        is_doubted = connection.scalar(
            select(problems.c.subject).filter_by(subject=JobKind.CLOCK.value).limit(1)
        )
        # A row that is locked is being committed to, so it has a recorder.
        for cluster in connection.execute(
            select(clusters).with_for_update(skip_locked=True, key_share=True)
        ).all():
            if not (live_holder(cluster, now) or (is_doubted and not PROCESS_CLOCK.machine_error)):
                _vacate(connection, cluster, now)
        sealed: int | None = connection.scalar(select(func.min(clusters.c.sealed)))
        return sealed


def running_seals(store: Store, now: int) -> list[int]:
    with store.reading() as connection:
        return [
            cluster.sealed for cluster in connection.execute(select(clusters)) if live_holder(cluster, now)
        ]


def _row(connection: Connection, lease: Lease) -> ClusterRow | None:
    return connection.execute(
        select(clusters).filter_by(id=lease.cluster_id, epoch=lease.epoch).with_for_update(key_share=True)
    ).first()


def _add_cluster(connection: Connection, name: str, now: int) -> ClusterRow:
    # If the clock has stepped back, windows up to the others' seal may be exported already.
    sealed = max(now, connection.scalar(select(func.max(clusters.c.sealed))) or 0)
    added = insert(clusters).values(name=name, sealed=sealed, epoch=0, lease_expires=0)
    return connection.execute(added.returning(clusters)).one()


def _vacate(connection: Connection, cluster: ClusterRow, now: int, is_orderly: bool = False) -> int:
    """Ends the last holder's watches where it last sealed, and shuts it out. Returns the new seal."""
    own = select(resources.c.id).filter_by(cluster_id=cluster.id)
    is_open: ColumnElement[bool] = observed.c.until.is_(None)
    if cluster.lease_holder is not None and not is_orderly:
        # Its lists end there too. One that was about to be watched must not pass for a poll.
        is_open |= observed.c.until > cluster.sealed
    ended = connection.execute(
        update(observed).where(is_open, observed.c.resource_id.in_(own)).values(until=cluster.sealed)
    ).rowcount
    # Sealing past the end of an interval makes the gap after it final.
    sealed: int = max(now, cluster.sealed + bool(ended))
    connection.execute(
        update(clusters)
        .filter_by(id=cluster.id)
        .values(sealed=sealed, lease_holder=None, epoch=cluster.epoch + 1)
    )
    return sealed
