"""What the search finds."""

import pytest
from sqlalchemy import event

from kubelapse.base.intervals import Interval
from kubelapse.base.times import HOUR, MINUTE
from kubelapse.history.incidents.incident_history import incidents_during
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.causes.causes import Stated
from kubelapse.model.rows import Filter
from kubelapse.store.reader import Reader
from tests.dashboard.reading import page
from tests.stage import START, daemonset
from tests.world import (
    DEPLOYMENTS,
    NODES,
    POD_SCOPE,
    deployment,
    node,
    pod,
    replica,
    run_to,
    watch_all,
    watch_replicas,
)


@pytest.mark.every_store
def test_one_search_finds_names_ids_and_reasons_even_of_what_has_gone(stage):
    watch_all(
        stage,
        daemonsets=[daemonset("agent", 0, 1)],
        nodes=[node("web-node")],
        pods=[pod("agent", "web-node", "OOMKilled")],
        deployments=[deployment("web", 3), deployment("web-old", 3)],
    )
    run_to(stage, 20).delete("uid-web-old", DEPLOYMENTS).delete("uid-web-node", NODES)
    run_to(stage, 40)
    [incident] = incidents_during(
        Reader(stage.store, FULL_ACCESS, stage.clock), Filter(search="OOM"), Interval(START, stage.clock())
    )

    def found(words):
        return page(stage, f"exports?search={words}").rows("Found")

    assert found("web")[:3] == [
        "ns/web Deployment",
        "ns/web-old Deployment gone since Mar 01 00:20:00",
        "web-node Node gone since Mar 01 00:20:00",
    ]
    assert [row.split()[0] for row in found(incident.id)] == [incident.id]
    assert "closed began Mar 01 00:00:00, for 20 min" in found(incident.id)[0]
    assert "ns/agent DaemonSet OOMKilled, on 1 node, as of Mar 01 00:00:00" in found("oomkilled")
    assert "3 of 3 available" in page(stage, "?search=web-old").follow("ns/web-old").text
    assert page(stage, "?search=web-old&range=10m").rows("Found") == []


@pytest.mark.every_store
@pytest.mark.parametrize("words", ["Ошибка", "échec", '"db_1"', "100%25"])
def test_a_reason_is_found_by_any_of_its_words(stage, words):
    cause = Stated("Error", 'Ошибка at 100% of "db_1": Échec')
    watch_replicas(stage, [deployment("web", 0, 1)], [replica("web", "a", "n1", cause)]).at(MINUTE).apply()

    [found] = page(stage, f"exports?search={words}").rows("Found")

    assert found.startswith("ns/web Deployment Error")
    assert page(stage, f"exports?search={words}{'x' * 60_000}").rows("Found") == []


def failing_apps(stage, count):
    """Each has had one pod killed, a minute after the one before. All are well again an hour later."""
    names = [f"app-{number}" for number in range(count)]
    watch_replicas(stage, [deployment(name, 3, labels=f'{{"shop":"{name}"}}') for name in names], [])
    for minute, name in enumerate(names):
        stage.at(minute * MINUTE).change(replica(name, name, "n1", "OOMKilled"), scope=POD_SCOPE)
        stage.at(minute * MINUTE + 1000).change(replica(name, name, "n1"), scope=POD_SCOPE)
    return stage.at(count * MINUTE + HOUR).apply()


def test_the_search_reads_only_the_pods_that_its_page_needs(stage):
    failing_apps(stage, 45)
    statements = []
    event.listen(
        stage.store._backend.engine, "before_cursor_execute", lambda *call: statements.append(call[2])
    )

    def readings(query):
        statements.clear()
        page(stage, f"exports?search={query}")
        return sum("pod_histories" in statement for statement in statements)

    assert (readings("shop"), readings("oomkilled&range=30m")) == (0, 0)
    one = readings("oomkilled&selector=shop%3Dapp-3")
    assert 0 < one < readings("oomkilled") <= 20 * one


def test_the_pages_of_a_search_lead_to_every_match_and_the_latest_come_first(stage):
    shown = page(failing_apps(stage, 45), "exports?search=oomkilled")
    assert "1 to 6 of 20 or more" in shown.text

    found = shown.rows("Found")
    while "Next" in shown.section("Found"):
        found += (shown := shown.follow("Next")).rows("Found")

    names = [row.split()[0] for row in found if "in 1 pod" in row]
    assert names == [f"ns/app-{number}" for number in reversed(range(45))]
    assert f"to {len(found)} of {len(found)} Previous" in shown.text


@pytest.mark.every_store
def test_the_search_finds_a_reason_of_any_workloads_pods(stage):
    watch_replicas(stage, [deployment("web", 3)], [replica("web", name, "n1", "OOMKilled") for name in "ab"])
    stage.at(MINUTE).change(*(replica("web", name, "n1") for name in "ab"), scope=POD_SCOPE).at(HOUR).apply()

    assert page(stage, "?search=oomkilled").rows("Found") == [
        "ns/web Deployment OOMKilled, in 2 pods, as of Mar 01 00:00:00"
    ]
    assert page(stage, "?search=oomkilled&range=30m").rows("Found") == []
