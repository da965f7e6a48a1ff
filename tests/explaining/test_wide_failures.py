"""When more workloads change at once than one commit judges."""

import pytest

from kubelapse.base.times import MINUTE, SECOND
from kubelapse.collectors.namespaces import NAMESPACE_RESOURCE
from kubelapse.model.datasets.incident import INCIDENTS
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.pipeline.observations import Changed
from kubelapse.model.records import Scope
from kubelapse.recorder import pipeline
from tests.world import DEPLOYMENTS, deployment, node, replica, run_to, watch_replicas

NAMES = [f"web-{number}" for number in range(30)]


@pytest.fixture(autouse=True)
def few_at_once(monkeypatch):
    monkeypatch.setattr(pipeline, "_JUDGE_AT_ONCE", 2)


def world(is_down):
    return {
        "deployments": [deployment(name, 1 - is_down, 1) for name in NAMES],
        "pods": [replica(name, f"{name}-0", "a", "NotReady" if is_down else None) for name in NAMES],
        "nodes": [node("a", ready=not is_down)],
    }


def commit(stage, *observations):
    """As a collector does, a second after the last."""
    stage.clock.now += SECOND
    made = [kind(stage.clock(), *subject) for kind, *subject in observations]
    stage.pipeline.process(made, stage.clock())
    return stage.pipeline.commits_behind


def incident_rows(stage):
    return [row.values for row in stage.timeline(dataset=INCIDENTS).rows(None, None)]


def test_changes_are_recorded_meanwhile_and_no_flood_puts_off_the_incident(stage):
    watch_replicas(stage.watch(scope=Scope(NAMESPACE_RESOURCE)), **world(is_down=True))
    run_to(stage, 9.9)

    def flood(generation):
        edited = (
            deployment(name, 0, 1, generation=generation, observedGeneration=generation) for name in NAMES
        )
        return commit(stage, *((Changed, DEPLOYMENTS, record) for record in edited))

    assert flood(2)
    assert {row.values.generation for row in stage.timeline(dataset=SCALES).state_at(stage.clock())} == {2}
    assert not all(flood(generation) for generation in range(3, 30))
    [opened] = incident_rows(stage)
    assert len(opened.affected) == len(NAMES)


def test_an_open_incident_is_not_changed_by_the_first_few_that_are_judged_after_a_restart(stage, monkeypatch):
    watch_replicas(stage, **world(is_down=True))
    before = incident_rows(run_to(stage, 11))
    stage.stop().at(11 * MINUTE + SECOND).restart()
    lists = []
    with monkeypatch.context() as patch:
        patch.setattr(stage, "apply", lambda *observations: lists.extend(observations) or stage)
        watch_replicas(stage.watch(scope=Scope(NAMESPACE_RESOURCE)), **world(is_down=True))

    stage.pipeline.process(lists, stage.clock())
    assert stage.pipeline.commits_behind
    while commit(stage):
        pass

    assert incident_rows(stage) == before != []
