"""Pods are packed into one row each, and must read like any other dataset."""

import threading

import pytest
from sqlalchemy import text

from kubelapse.base.times import DAY, HOUR, MINUTE
from kubelapse.config.settings import Settings
from kubelapse.history.workloads.why import explain
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.pipeline.observations import Deleted
from kubelapse.model.rows import EVERYTHING, Filter
from kubelapse.model.workload import Workload
from kubelapse.service.pruner import Pruner
from kubelapse.store.reader import Reader
from tests.stage import START, Stage
from tests.world import POD_SCOPE, deployment, lose_all, replica, watch_replicas

WEB = Workload("prod", "ns", "apps", "Deployment", "web")


def story(stage, since=None, only=EVERYTHING):
    return [
        (
            (row.time - START) // MINUTE,
            row.event.value,
            row.uid.partition("/")[2],
            row.node,
            row.values and row.values.state,
        )
        for row in stage.timeline(only, PODS).rows(since and START + since, None)
    ]


@pytest.mark.every_store
def test_rows_come_in_order_across_pods_gaps_restarts_and_clusters(stage):
    watch_replicas(stage, [deployment("web", 1)], [replica("web", "a", "n1")])
    stage.at(MINUTE).change(replica("web", "b", ""), scope=POD_SCOPE)
    stage.at(2 * MINUTE).change(replica("web", "a", "n1", "Error"), scope=POD_SCOPE)
    stage.at(3 * MINUTE).change(replica("web", "b", "n2"), scope=POD_SCOPE)
    lose_all(stage.at(4 * MINUTE)).stop().at(5 * MINUTE).restart()
    watch_replicas(stage, [deployment("web", 1)], [replica("web", "b", "n2")]).at(6 * MINUTE).apply()
    watch_replicas(
        Stage(stage.store, stage.clock, "other"), [deployment("web", 1)], [replica("web", "z", "n2")]
    )

    assert story(stage, only=Filter(workload=WEB)) == [
        (0, "added", "a", "n1", "ready"),
        (1, "added", "b", "", "pending"),
        (2, "changed", "a", "n1", "unready"),
        (3, "changed", "b", "n2", "ready"),
        (4, "unobserved", "a", "n1", None),
        (4, "unobserved", "b", "n2", None),
        (5, "deleted", "a", "n1", None),
        (5, "resumed", "b", "n2", "ready"),
    ]
    assert story(stage, 150_000)[:2] == [
        (2, "baseline", "b", "", "pending"),
        (2, "baseline", "a", "n1", "unready"),
    ]
    assert {name for _, _, name, *_ in story(stage, only=Filter(("prod",), node="n2"))} == {"b"}
    in_gap = explain(Reader(stage.store, FULL_ACCESS, stage.clock), WEB, START + 270_000)
    assert (in_gap.computed, list(in_gap.members), in_gap.notes) == (
        None,
        [],
        ["The Deployment was not being observed."],
    )


@pytest.mark.every_store
def test_pruning_keeps_the_state_in_force_and_the_texts_that_it_needs(stage):
    watch_replicas(
        stage, [deployment("web", 1)], [replica("web", "old", "gone"), replica("web", "kept", "n1")]
    )
    stage.at(HOUR).delete("uid-old", POD_SCOPE)
    for hour, failure in enumerate(("First", "Second", "Third"), 2):
        stage.at(hour * HOUR).change(replica("web", "kept", "n1", failure), scope=POD_SCOPE)
    stage.at(3 * DAY).change(replica("web", "kept", "n1"), scope=POD_SCOPE).at(3 * DAY + MINUTE).apply()

    Pruner(stage.store, Settings(retention="1d"), threading.Event(), stage.clock).run_once()

    rows = list(stage.timeline(dataset=PODS).rows(None, None))
    assert [(row.event.value, row.node, row.values.reason) for row in rows] == [
        ("baseline", "n1", "Third"),
        ("changed", "n1", None),
    ]
    with stage.store.reading() as connection:
        texts = " ".join(connection.scalars(text("SELECT text FROM texts")))
    assert ("Third" in texts, "Second" in texts, "gone" in texts) == (True, False, False)


def test_pods_go_first_under_max_size(stage):
    watch_replicas(stage, [deployment("web", 1)], [])
    for hour in range(1, 21):
        pods = [replica("web", f"{hour}-{number}", "n1") for number in range(200)]
        stage.at(hour * HOUR).change(*pods, scope=POD_SCOPE)
        stage.at(hour * HOUR + MINUTE).apply(*(Deleted(stage.clock(), POD_SCOPE, pod.uid) for pod in pods))
    limit = stage.store.size() - 150_000

    Pruner(
        stage.store,
        Settings(max_size="2GB").model_copy(update={"max_size": limit}),
        threading.Event(),
        stage.clock,
    ).run_once()

    reader = Reader(stage.store, FULL_ACCESS, stage.clock)
    early = explain(reader, WEB, START + HOUR + 1)
    assert (stage.store.size() <= limit, early.reported.specReplicas) == (True, 3)
    assert "have been dropped" in early.notes[0]
    assert explain(reader, WEB, START + 20 * HOUR + 1000).computed.readyReplicas == 200
