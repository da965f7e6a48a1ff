import pytest

from kubelapse.base.intervals import Interval
from kubelapse.collectors.autoscalers import AUTOSCALER_RESOURCE
from kubelapse.history.workloads.scaling import autoscaler_rows, autoscalers_at
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.autoscaler import AutoscalerValues
from kubelapse.model.records import Record, Scope
from kubelapse.model.rows import EVERYTHING
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader
from tests.stage import START
from tests.world import AUTOSCALERS, autoscaler


@pytest.mark.parametrize(
    ("named", "kind", "group"),
    [
        ("", "Deployment", "apps"),
        ("extensions", "ReplicaSet", "apps"),
        ("", "ReplicationController", ""),
        ("apps.kruise.io", "StatefulSet", "apps.kruise.io"),
    ],
)
def test_an_autoscaler_is_shown_with_the_workload_that_it_means(stage, named, kind, group):
    values = AutoscalerValues(named, kind, "web", 1, 5, 2, 2, "ok", None, None, "[]", "{}")
    stage.watch(Record("1", "ns", "hpa", values), scope=Scope(AUTOSCALER_RESOURCE))

    found = dict(autoscalers_at(Reader(stage.store, FULL_ACCESS, stage.clock), EVERYTHING, stage.clock()))

    assert found == {Workload("prod", "ns", group, kind, "web"): values}


@pytest.mark.every_store
def test_an_autoscaler_counts_for_a_workload_only_while_it_aims_at_it(stage):
    stage.watch(autoscaler("a", "api"), autoscaler("b", "web", namespace="other"), scope=AUTOSCALERS)
    for offset, target in ((10, "web"), (20, "api")):
        stage.at(offset).change(autoscaler("a", target), scope=AUTOSCALERS)
    reader = Reader(stage.store, FULL_ACCESS, stage.at(30).clock)

    def aimed_at(name):
        target = Workload("prod", "ns", "apps", "Deployment", name)
        rows = autoscaler_rows(reader, target, Interval(START, START + 30))
        return [(row.time - START, bool(row.values)) for row in rows]

    assert (aimed_at("web"), aimed_at("db")) == ([(10, True), (20, False)], [])
