"""All that the recording process does: a recorder for each context, and retention."""

from functools import partial

from kubelapse.base.clock import PROCESS_CLOCK, elapsed
from kubelapse.base.errors import UsageError
from kubelapse.base.times import wall_clock
from kubelapse.config.incidents import IncidentSettings
from kubelapse.config.settings import Settings
from kubelapse.kube.client import Client
from kubelapse.recorder.recorder import Recorder
from kubelapse.recorder.timekeeping import is_in_doubt
from kubelapse.service.pruner import Pruner
from kubelapse.service.service import RecordingState
from kubelapse.service.threads import Threads
from kubelapse.store.database import Store


def open_clients(settings: Settings) -> list[Client]:
    """Reads the kubeconfig, and contacts nothing."""
    if settings.cluster_name and len(settings.contexts) > 1:
        raise UsageError("--cluster-name names one cluster, but there are several contexts. Leave it out.")
    return [Client(settings.kubeconfig, context) for context in settings.contexts or [None]]


class Recording:
    def __init__(self, store: Store, settings: Settings, clients: list[Client]) -> None:
        store.refuse_if_read_only()
        PROCESS_CLOCK.guard()
        self.threads = Threads(logs_failures=len(clients) > 1)
        self.pruner = Pruner(store, settings, self.threads.stopping)
        self._store = store
        self._recorders = [Recorder(store, client, settings, self.threads.stopping) for client in clients]
        self._was_clock_in_doubt = is_in_doubt(store, wall_clock())

    def state(self) -> RecordingState:
        recorders = self._recorders
        return RecordingState(
            tuple(recorder.name for recorder in recorders if not recorder.is_standing_by),
            self._was_clock_in_doubt and not any(recorder.has_tried.is_set() for recorder in recorders),
            round(wall_clock() - elapsed(), -3),
        )

    def is_recording(self) -> bool:
        return any(recorder.is_recording for recorder in self._recorders)

    def start(self) -> None:
        for recorder in self._recorders:
            # One cluster's failure does not stop the others.
            self.threads.start(recorder.name, recorder.run, failures_to_stop=len(self._recorders))
        self.threads.start("retention", partial(self.pruner.run_forever, self.is_recording))
        self.threads.watch_store(self._store)
        self.threads.collect_garbage()

    def poll(self) -> None:
        for recorder in self._recorders:
            self.threads.start(recorder.name, partial(recorder.run, once=True), failures_to_stop=None)
        self.threads.wait()

    def adopt(self, settings: IncidentSettings) -> None:
        for recorder in self._recorders:
            recorder.incident_settings = settings

    def close(self) -> None:
        """Commits what is waiting, then raises what went wrong, if anything did."""
        self.threads.close()
