"""Records one namespace into a temporary store, until a workload in it works or the time is up."""

import threading
import time
from collections.abc import Callable

from kubelapse.base.errors import KubelapseError, UsageError
from kubelapse.config.settings import Settings
from kubelapse.history.collecting import problems_in
from kubelapse.history.resolver import find_workload
from kubelapse.history.rows.observed import Observed
from kubelapse.history.workloads.explanation import Readiness
from kubelapse.history.workloads.readiness import readiness
from kubelapse.kube.api import ClusterError
from kubelapse.kube.client import Client
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.rows import Filter
from kubelapse.recorder.recorder import Recorder
from kubelapse.store.database import Store
from kubelapse.store.reader import Reader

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
        reader = Reader(store, FULL_ACCESS)
        try:
            workload = find_workload(reader, name, kind, Filter(), reader.now)
        except UsageError:
            raise
        except KubelapseError as error:
            unknown = Observed(reader, WORKLOAD_DATASETS, Filter(namespaces=settings.namespaces), reader.now)
            words = f"{unknown} {error}" if not unknown.is_complete else str(error)
            return Readiness(False, words, has_failed=True, notes=tuple(map(str, problems_in(reader))))
        recording = threading.Thread(target=recorder.run, name="recorder", daemon=True)
        recording.start()
        try:
            return _settled(lambda: readiness(Reader(store, FULL_ACCESS), workload), deadline, tell)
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
