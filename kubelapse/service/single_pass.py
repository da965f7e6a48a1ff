"""`collect --once`: one poll, and then whatever is due."""

import time
from contextlib import closing
from pathlib import Path

from kubelapse.config.settings import Settings
from kubelapse.exports.scheduler import Scheduler
from kubelapse.service.jobs import deliveries_of, single_runs, wind_up_routes
from kubelapse.service.maintenance import store_windows
from kubelapse.service.recording import Recording, open_clients
from kubelapse.service.rolling_up import roll_up_due
from kubelapse.store.database import Store

_ROLLING_UP_SECONDS = 3


def run_once(settings: Settings, settings_file: Path | None) -> None:
    clients = open_clients(settings)
    with (
        Store(settings.store, create=True) as store,
        closing(Recording(store, settings, clients)) as recording,
    ):
        threads = recording.threads
        notifiers = single_runs(store, settings, threads.stopping)
        scheduler = Scheduler(store, deliveries_of(settings), threads.stopping)
        scheduler.register(settings_file, keeps_running=False)
        for maintenance in settings.maintenance:
            store_windows(store, maintenance)
        recording.poll()
        # Notifications go first, since a schedule may have days to catch up. No route waits for another.
        for name, notify in notifiers.items():
            threads.start(name, notify, failures_to_stop=None)
        threads.wait()
        wind_up_routes(store, settings)
        scheduler.run_once()
        if recording.is_recording() and not threads.failures:
            recording.pruner.run_once()
            # After an upgrade a whole history is due, and the next poll must not have to wait for that.
            deadline, own = time.monotonic() + _ROLLING_UP_SECONDS, recording.state().clusters
            roll_up_due(store, lambda cluster: cluster in own and time.monotonic() < deadline)
    scheduler.check()
