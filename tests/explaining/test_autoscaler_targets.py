import pytest

from kubelapse.history.scaling import autoscalers_at
from kubelapse.model.autoscaler import AutoscalerValues
from kubelapse.model.datasets import AUTOSCALER_RESOURCE
from kubelapse.model.observations import Record, Scope
from kubelapse.model.rows import EVERYTHING, Workload
from kubelapse.store.reader import Reader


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

    found = autoscalers_at(Reader(stage.store, stage.clock), stage.clock(), EVERYTHING)

    assert found == {Workload("prod", "ns", group, kind, "web"): values}
