"""What would make a collector grow for as long as it runs."""

import gc
import weakref
from contextlib import closing

from sqlalchemy import event

from kubelapse.config.settings import Settings
from kubelapse.service import service, threads
from kubelapse.service.reloading import SettingsSource
from tests.waiting import wait_for
from tests.world import DEPLOYMENTS, deployment


def test_batches_of_any_size_leave_only_short_statements_for_sqlite_to_keep(stage):
    lengths = []
    event.listen(
        stage.store._backend.engine, "before_cursor_execute", lambda *call: lengths.append(len(call[2]))
    )

    stage.watch(*(deployment(f"web-{number}", 3) for number in range(900)), scope=DEPLOYMENTS)

    assert 0 < max(lengths) < 3000


def test_a_running_service_frees_cycles_though_they_are_too_few_for_python_to_look(store, monkeypatch):
    class Cycle:
        def __init__(self):
            self.itself = self

    monkeypatch.setattr(threads, "_GARBAGE_SECONDS", 0.01)
    gc.disable()
    try:
        with closing(service.Service(store, Settings())) as running:
            cycle = weakref.ref(Cycle())
            assert cycle()
            running.start(SettingsSource(None, Settings))
            wait_for(lambda: cycle() is None)
    finally:
        gc.enable()
