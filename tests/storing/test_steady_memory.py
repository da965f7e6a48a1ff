"""What would make a collector grow for as long as it runs."""

import gc
import tracemalloc
import weakref
from contextlib import closing

from sqlalchemy import event

from kubelapse.base.labels import parse_selector
from kubelapse.config.settings import Settings
from kubelapse.derive.pods import DEPARTURES
from kubelapse.incidents.parts import own_parts
from kubelapse.incidents.wording import words_for
from kubelapse.model.datasets.incident import IncidentValues
from kubelapse.model.datasets.incident_parts import Origin, Part
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.service import service, threads
from kubelapse.service.reloading import SettingsSource
from tests.waiting import wait_for
from tests.world import DEPLOYMENTS, NODES, POD_SCOPE, deployment, node, replica, run_to, watch_replicas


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


def test_the_earlier_states_of_a_wide_incident_are_not_kept():
    def read_one_of(count):
        workloads = [Workload("prod", "ns", "apps", "Deployment", f"web-{number}") for number in range(count)]
        parts = [Part(one, "replicas_short", "warning", Origin.NODES, "why", "", ("a",)) for one in workloads]
        blank = IncidentValues(1, None, "replicas_short", "warning", "", "[]", "[]", "[]", 1)
        values = blank.with_members(dict.fromkeys(workloads, "{}"), parts)
        assert len(values.all_parts) == len(own_parts(values, Filter(selector=parse_selector("!app"))))
        assert words_for("prod", values).title

    def held_after(counts):
        for count in counts:
            read_one_of(count)
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early = held_after(range(1000, 1010))
        assert held_after(range(1010, 1040)) < 1.5 * early
    finally:
        tracemalloc.stop()


def test_a_node_that_goes_before_its_pod_is_forgotten(stage):
    watch_replicas(stage, [deployment("web", 1, 1)], [replica("web", "web-0", "a")], nodes=[node("a")])

    stage.delete("uid-a", scope=NODES).delete("uid-web-0", scope=POD_SCOPE)

    assert stage.pipeline.held(DEPARTURES)
    assert not run_to(stage, 2).pipeline.held(DEPARTURES)
