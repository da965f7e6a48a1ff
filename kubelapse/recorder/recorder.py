"""Records one cluster: connects, takes the lease, and starts over after a failure that may pass."""

import logging
import threading
from contextlib import suppress
from functools import partial

from kubelapse.collectors.api import Api, ClusterError
from kubelapse.collectors.cluster import collect
from kubelapse.collectors.follower import Link
from kubelapse.collectors.kubeconfig import Context
from kubelapse.collectors.listing import fingerprint
from kubelapse.collectors.task import Backoff
from kubelapse.config.settings import Settings
from kubelapse.model.errors import KubelapseError
from kubelapse.model.observations import CONNECTION, FAILING, Trouble
from kubelapse.model.times import MINUTE, Clock, wall_clock
from kubelapse.recorder.heartbeat import heartbeat
from kubelapse.recorder.journal import Journal
from kubelapse.recorder.session import Session
from kubelapse.store import lease as leases
from kubelapse.store.database import Store
from kubelapse.store.errors import StoreError
from kubelapse.store.problems import put_problem

log = logging.getLogger(__name__)

_STANDBY_SECONDS = 1


class _OtherClusterError(KubelapseError):
    """The context has come to point at another cluster."""


class Recorder:
    def __init__(
        self,
        store: Store,
        api: Api,
        context: Context,
        settings: Settings,
        stop: threading.Event,
        clock: Clock = wall_clock,
    ) -> None:
        self._store = store
        self._api = api
        self._home_namespace = context.namespace
        self._settings = settings
        self._stop = stop
        self._clock = clock
        self._lease: leases.Lease | None = None
        self._backoff = Backoff()
        self._last_failure: type[Exception] | None = None
        self.name = settings.cluster_name or context.name
        self.is_standing_by = False

    def run(self, once: bool = False) -> None:
        while not self._stop.is_set():
            try:
                self._record(once)
                return
            except leases.LeaseHeldError as error:
                if not self._settings.standby:
                    raise
                if once:
                    log.info("%s: another collector is recording it, so this pass does not", self.name)
                    return
                self.is_standing_by = True
                self._log_once(error, "Another collector is recording it. Standing by.")
                self._stop.wait(_STANDBY_SECONDS)
            except (ClusterError, StoreError, leases.LeaseLostError, _OtherClusterError) as error:
                if isinstance(error, ClusterError):
                    self._show(Trouble(FAILING, str(error)))
                if once:
                    raise
                self._log_once(error, f"{error} Will keep trying.")
                self._stop.wait(self._backoff.next_pause(getattr(error, "retry_after", 0)))

    def _record(self, once: bool) -> None:
        identity = fingerprint(self._api)
        if self._stop.is_set():
            return
        self._lease = lease = leases.acquire(self._store, self.name, identity, self._clock(), self._lease)
        self.is_standing_by = False
        try:
            self._show(None)
            if lease.cluster != self.name:
                log.info(
                    "%s is the cluster already recorded as %r, and keeps that name", self.name, lease.cluster
                )
                self.name = lease.cluster
            self._last_failure = None
            self._backoff.reset()
            with heartbeat(self._store, lease, self._clock):
                journal = Journal(self._store, lease, self._clock, self._settings.incidents)
                session = Session(journal, self._stop, self._clock)
                link = Link(self._api, self._settings, once, self._clock, partial(self._verify, identity))
                log.info("%s: recording into %s", self.name, self._store.location)
                session.run(partial(collect, link, self._home_namespace))
        finally:
            with suppress(StoreError):
                leases.release(self._store, lease, self._clock())
        if once:
            _check_pass(journal)
            log.info("%s: %d changes recorded", self.name, session.rows)

    def _verify(self, identity: str | None) -> None:
        if identity and fingerprint(self._api) not in (identity, None):
            raise _OtherClusterError("The server is no longer the cluster that was being recorded.")

    def _show(self, trouble: Trouble | None) -> None:
        now = self._clock()
        with suppress(StoreError), self._store.writing() as connection:
            expires = now + max(2 * MINUTE, 2 * self._settings.interval)
            put_problem(connection, self.name, CONNECTION, trouble, now, expires)

    def _log_once(self, error: Exception, message: str) -> None:
        if type(error) is not self._last_failure:
            log.warning("%s: %s", self.name, message)
        self._last_failure = type(error)


def _check_pass(journal: Journal) -> None:
    """A single pass fails if a request did, or if it was allowed to see nothing."""
    troubles = journal.troubles
    if failed := [str(subject) for subject, trouble in troubles.current.items() if trouble.state == FAILING]:
        raise KubelapseError(f"Not everything was recorded. Failed: {', '.join(sorted(failed))}.")
    if not troubles.has_listed:
        raise KubelapseError(
            "Nothing was recorded: these credentials may list none of it. "
            "Name your namespaces with -n, or run 'kubelapse doctor' for the permissions to ask for."
        )
