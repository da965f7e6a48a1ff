"""Records one namespace into a temporary store, until a workload in it works or the time is up."""

import threading
import time
from collections.abc import Callable

from kubelapse.base.errors import KubelapseError, UsageError
from kubelapse.config.settings import Settings
from kubelapse.history.querier import Querier
from kubelapse.history.workloads.readiness import Readiness
from kubelapse.kube.api import ClusterError
from kubelapse.kube.client import Client
from kubelapse.model.datasets.catalog import WORKLOAD_DATASETS
from kubelapse.model.rows import Filter
from kubelapse.recorder.recorder import Recorder
from kubelapse.store.database import Store

_TICK_SECONDS = 0.25
# A pod that crashes is Ready for a moment at each start.
_STEADY_SECONDS = 3


def wait_for(
    client: Client, settings: Settings, name: str, kind: str, seconds: float, tell: Callable[[str], None]
) -> Readiness:
    """`tell` gets each new state on the way. `settings` name the store and the namespace."""
    deadline, stop = time.monotonic() + seconds, threading.Event()
    with Store(settings.store, create=True) as store:
        recorder = Recorder(store, client, settings, stop)
        try:
            recorder.run(once=True)
        except ClusterError:
            raise
        except KubelapseError:
            # Some other kind may have failed. What matters of that is said below.
            pass
        querier = Querier(store)
        try:
            workload = querier.find_workload(name, kind, Filter(), querier.now)
        except UsageError:
            raise
        except KubelapseError as error:
            unknown = querier.observed(WORKLOAD_DATASETS, Filter(namespaces=settings.namespaces), querier.now)
            words = f"{unknown} {error}" if not unknown.is_complete else str(error)
            return Readiness(False, words, has_failed=True, notes=tuple(map(str, querier.problems())))
        recording = threading.Thread(target=recorder.run, name="recorder", daemon=True)
        recording.start()
        try:
            return _settled(lambda: Querier(store).readiness(workload), deadline, tell)
        finally:
            stop.set()
            recording.join(_STEADY_SECONDS)


def _settled(judge: Callable[[], Readiness], deadline: float, tell: Callable[[str], None]) -> Readiness:
    last, since = None, 0.0
    while True:
        found, now = judge(), time.monotonic()
        is_decided = found.is_ready or found.has_failed
        if last is None or (found.is_ready, found.has_failed) != (last.is_ready, last.has_failed):
            since = now
        if now - since >= _STEADY_SECONDS if is_decided else now >= deadline:
            return found
        if not is_decided and (last is None or found.words != last.words):
            tell(found.words)
        last = found
        time.sleep(_TICK_SECONDS)
