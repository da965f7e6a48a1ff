"""Records one cluster: connects, takes the lease, and starts over after a failure that may pass."""

import gc
import logging
import threading
from contextlib import suppress
from functools import partial

from kubelapse.base.clock import PROCESS_CLOCK
from kubelapse.base.errors import KubelapseError
from kubelapse.base.retry import Backoff
from kubelapse.base.times import MINUTE, Clock, wall_clock
from kubelapse.config.settings import Settings
from kubelapse.kube.api import ClusterError
from kubelapse.kube.client import Client
from kubelapse.kube.listing import fingerprint
from kubelapse.kube.watching.cluster_connection import ClusterConnection
from kubelapse.model.conditions import CONNECTION, CollectorCondition, ConditionState, Job
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.records import Scope
from kubelapse.recorder import identity, timekeeping
from kubelapse.recorder.heartbeat import heartbeat
from kubelapse.recorder.pipeline import Pipeline
from kubelapse.recorder.reflectors import run_reflectors
from kubelapse.recorder.session import Session
from kubelapse.recorder.template_key import hide_checksums, template_key
from kubelapse.recorder.timekeeping import StoreAheadError
from kubelapse.store import lease as leases
from kubelapse.store.conditions import put_condition
from kubelapse.store.database import Store
from kubelapse.store.errors import StoreError
from kubelapse.store.live_scopes import live_scopes

log = logging.getLogger(__name__)

_STANDBY_SECONDS = 1


class _OtherClusterError(KubelapseError):
    """The context has come to point at another cluster."""


class Recorder:
    def __init__(
        self,
        store: Store,
        api: Client,
        settings: Settings,
        stop: threading.Event,
        clock: Clock = wall_clock,
    ) -> None:
        self._store = store
        self._api, context = api, api.context
        self._home_namespace = context.namespace
        # In a pod there is no context, and people most often call theirs what they call the cluster.
        self._context = (settings.cluster_name or "") if context.is_service_account else context.name
        self._settings = settings
        self._stop = stop
        self._clock = clock
        self._lease: leases.Lease | None = None
        self._identity: str | None = None
        self._authority: str | None = None
        self._pipeline: Pipeline | None = None
        # Its own conditions, as they were last stored.
        self._shown: dict[Scope | Job, CollectorCondition] = {}
        self._backoff = Backoff()
        self._last_failure: type[Exception] | None = None
        self.name = settings.cluster_name or context.name
        self.is_standing_by = False
        # Whether it holds the lease or, after a single pass, has held it.
        self.is_recording = False
        # Set once the clock has been held against the server's, or that has failed.
        self.has_tried = threading.Event()
        # Another thread may replace these.
        self.incident_settings = settings.incidents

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
            except (
                ClusterError,
                StoreError,
                leases.LeaseLostError,
                _OtherClusterError,
                StoreAheadError,
            ) as error:
                self.has_tried.set()
                if isinstance(error, ClusterError):
                    self._show(ConditionState.FAILING, str(error))
                if once:
                    raise
                self._log_once(error, f"{error} Will keep trying.")
                self._stop.wait(self._backoff.next_pause(getattr(error, "retry_after", 0)))

    def _record(self, once: bool) -> None:
        api, store = self._api, self._store
        self._identity, self._authority = fingerprint(api), api.authority()
        if self._stop.is_set():
            return
        identity.check_identity(store, api, self.name, self._identity, self._authority)
        self._consult_server()
        timekeeping.settle(store, self._clock(), api.server_time())
        self.has_tried.set()
        self._lease = lease = leases.acquire(
            store, self.name, self._identity, self._clock(), self._lease, authority=self._authority
        )
        self.is_standing_by, self.is_recording = False, True
        try:
            self._show(ConditionState.OK)
            if lease.cluster != self.name:
                log.info(
                    "%s is the cluster already recorded as %r, and keeps that name", self.name, lease.cluster
                )
                self.name = lease.cluster
            self._last_failure = None
            self._backoff.reset()
            with heartbeat(self._store, lease, self._clock):
                hide_checksums(store, lease, template_key())
                pipeline = Pipeline(
                    store, lease, self._clock, self.incident_settings, template_key(), self._context
                )
                # What read the store is held by a cycle, and the first lists need its memory.
                gc.collect()
                self._pipeline, self._shown = pipeline, {}
                self._show_own_conditions()
                session = Session(pipeline, self._stop, self._clock, lambda: self.incident_settings)
                settings = self._settings
                cluster = ClusterConnection(
                    self._api,
                    self._clock,
                    self._verify,
                    settings.interval,
                    settings.watch,
                    once,
                    settings.namespaces,
                    self._home_namespace,
                    live_scopes(
                        self._store, lease.cluster_id, [dataset.name for dataset in WORKLOAD_DATASETS]
                    ),
                    pipeline.held,
                )
                log.info("%s: recording into %s", self.name, self._store.location)
                session.run(partial(run_reflectors, cluster, settings))
        finally:
            self._pipeline, self.is_recording = None, once
            with suppress(StoreError):
                leases.release(self._store, lease, self._clock())
        if once:
            _check_pass(pipeline)
            log.info("%s: %d changes recorded", self.name, session.rows)

    def _verify(self) -> None:
        found = fingerprint(self._api)
        is_elsewhere = not (found and self._identity) and self._api.authority() != self._authority
        if is_elsewhere or (found and self._identity and found != self._identity):
            raise _OtherClusterError("The server may no longer be the cluster that was being recorded.")
        # The permission to read it may be granted while we run.
        self._identity = self._identity or found
        self._consult_server()
        if pipeline := self._pipeline:
            timekeeping.check(self._clock(), pipeline.now, self._api.server_time())
            self._show_own_conditions()

    def _consult_server(self) -> None:
        if (server_time := self._api.server_time()) is not None:
            PROCESS_CLOCK.consult(server_time)

    def _show_own_conditions(self) -> None:
        for condition in (timekeeping.condition(), identity.condition(self._identity)):
            if condition == self._shown.get(condition.subject, CollectorCondition(condition.subject)):
                continue
            with suppress(StoreError):
                with self._store.writing() as connection:
                    put_condition(connection, condition._replace(cluster=self.name), self._clock())
                self._shown[condition.subject] = condition
                if condition.state is ConditionState.FAILING:
                    log.warning("%s: %s", self.name, condition)

    def _show(self, state: ConditionState, message: str = "") -> None:
        now = self._clock()
        with suppress(StoreError), self._store.writing() as connection:
            expires = now + max(2 * MINUTE, 2 * self._settings.interval)
            put_condition(
                connection, CollectorCondition(CONNECTION, state, message, cluster=self.name), now, expires
            )

    def _log_once(self, error: Exception, message: str) -> None:
        if type(error) is not self._last_failure:
            log.warning("%s: %s", self.name, message)
        self._last_failure = type(error)


def _check_pass(pipeline: Pipeline) -> None:
    """Raises if a request of this single pass failed, or if it was permitted to list no workload."""
    conditions = pipeline.conditions.current.values()
    if failed := [
        str(condition.subject) for condition in conditions if condition.state is ConditionState.FAILING
    ]:
        raise KubelapseError(f"Not everything was recorded. Failed: {', '.join(sorted(failed))}.")
    if not pipeline.conditions.has_listed_workloads:
        raise KubelapseError(
            "Nothing was recorded: these credentials may list none of it. "
            "Name your namespaces with -n, or run 'kubelapse doctor' for the permissions to ask for."
        )
