"""A question means the same through every door: a command, the API, a download and Python."""

import pytest
import requests
from msgspec.structs import replace

from kubelapse import History
from kubelapse.base.intervals import Interval
from kubelapse.base.labels import parse_selector
from kubelapse.base.times import FOREVER, HOUR, MINUTE, SECOND, wall_clock
from kubelapse.collectors.daemonsets import DaemonSetFacts
from kubelapse.collectors.namespaces import NAMESPACE_RESOURCE
from kubelapse.history.search import search
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.causes.causes import Stated
from kubelapse.model.datasets.namespace import NamespaceValues
from kubelapse.model.datasets.placement import PLACEMENTS
from kubelapse.model.records import Record, Scope
from kubelapse.model.rows import Filter
from kubelapse.model.scheduling import SchedulingRules
from kubelapse.store import retention
from kubelapse.store.reader import Reader
from tests.dashboard.reading import page
from tests.product import parse_csv
from tests.stage import START, Clock, Stage, daemonset
from tests.world import DEPLOYMENTS, deployment, node, pod, replica, watch_all, watch_replicas


def in_namespace(name, namespace):
    return replace(deployment(name, 3, namespace=namespace), uid=f"uid-{namespace}-{name}")


@pytest.fixture
def three_teams(store):
    stage = Stage(store, Clock(wall_clock() - 10 * MINUTE))
    made = [in_namespace("api", name) for name in "abc"] + [
        in_namespace("db", "c"),
        in_namespace("both", "c"),
    ]
    watch_all(stage, deployments=made, daemonsets=[daemonset("both", namespace="c")])
    labelled = [Record(f"uid-{name}", "", name, NamespaceValues("{}")) for name in "abc"]
    return stage.watch(*labelled, scope=Scope(NAMESPACE_RESOURCE)).at(MINUTE).apply()


def test_a_workload_outside_the_chosen_namespaces_is_not_found(three_teams, product):
    for command in (("export", "scales", "--workload"), ("timeline",), ("why",), ("status",)):
        done = product.run(*command, "b/api", "-n", "a", status=2 if "export" in command else 1)

        assert (done.stdout, "no workload 'b/api' on record in a" in done.stderr) == ("", True)


def test_namespaces_are_picked_by_name_and_a_dataset_without_them_refuses(three_teams, product):
    assert [row["name"] for row in product.export("namespaces", "-n", "a")] == ["a"]
    for dataset in ("nodes", "mutes", "problems"):
        assert "no namespace" in product.run("export", dataset, "-n", "a", status=2).stderr
    product.configure(namespaces=["a"])
    assert product.export("nodes") == []


def test_a_comma_separates_namespaces_through_every_door(three_teams, product):
    url = product.serve("--no-collect").url
    tables = [
        product.export("scales", "-n", "a,b"),
        *(
            parse_csv(requests.get(f"{url}/{path}?namespace=a,b", timeout=30).text)
            for path in ("api/v1/export/scales", "download/scales.csv")
        ),
        History(product.store).scales(namespaces="a,b").to_dict("records"),
    ]

    assert [[row["namespace"] for row in rows] for rows in tables] == [["a", "b"]] * 4
    assert [row.split()[1] for row in page(three_teams, "scale?namespace=a,b").rows("Scalable")] == [
        "a/api",
        "b/api",
    ]


@pytest.mark.parametrize(("name", "kind"), [("db", "Deployment"), ("c/both", "DaemonSet")])
def test_a_name_means_the_same_workload_to_every_command(three_teams, product, name, kind):
    found = [
        product.json("why", name),
        *product.json("status", name)["workloads"],
        *(line for line in product.json("timeline", name) if line["name"]),
        *product.export("summary", "--workload", name),
        *product.export("statuses", "--workload", name),
    ]

    assert [row["kind"] for row in found] == [kind] * 5


def test_a_familys_own_dataset_means_its_own_workload(three_teams, product):
    assert [row["kind"] for row in product.export("scales", "--workload", "both")] == ["Deployment"]
    for command in (("export", "scales", "--workload"), ("timeline",), ("why",), ("status",)):
        assert "names several: the Deployment a/api" in product.run(*command, "api", status=2).stderr


def found_by(stage, **filter):
    matches = search(
        Reader(stage.store, FULL_ACCESS, stage.clock), Filter(**filter), Interval(START, FOREVER)
    )
    return [(match.about.path, getattr(match, "words", "")) for match in matches]


@pytest.mark.every_store
def test_a_namespaces_crash_is_found_among_hundreds_of_later_ones(stage):
    made = [replace(deployment(f"w{at}", 0, 1), namespace="ns" if at else "mine") for at in range(260)]
    pods = [
        replace(
            replica(owner.name, f"{owner.name}-1", "n", Stated("CrashLoopBackOff", f"in {owner.name}")),
            namespace=owner.namespace,
        )
        for owner in made
    ]
    watch_replicas(stage, made, pods[:1], nodes=[node("n")])
    watch_replicas(stage.at(SECOND), made, pods, nodes=[node("n")]).at(MINUTE).apply()

    assert [path for path, _ in found_by(stage, search="crashloop", namespaces=("mine",))] == ["mine/w0"]
    assert len(found_by(stage, search="crashloop")) == 260


def test_a_search_goes_by_names_and_not_by_kinds(stage):
    watch_all(stage, daemonsets=[daemonset("logs"), daemonset("monitor")]).at(MINUTE).apply()

    assert found_by(stage, search="mon") == [("ns/monitor", "")]


def test_a_search_finds_the_nodes_that_a_daemonset_never_selected(stage):
    rules = SchedulingRules(node_selector=parse_selector("pool=gpu"))
    nodes = [node("big", pool="gpu"), *(node(f"n{at}", pool="general") for at in range(60))]
    agent = replace(daemonset("agent", 1, 1), facts=DaemonSetFacts(rules))
    watch_all(stage, daemonsets=[agent], nodes=nodes, pods=[pod("agent", "big")]).at(MINUTE).apply()

    assert len(stage.timeline(dataset=PLACEMENTS).state_at(stage.clock())) == 1
    for words in ("pool=gpu", "NodeSelector"):
        assert found_by(stage, search=words) == [
            ("ns/agent", "NodeSelector: nodeSelector pool=gpu, on 60 nodes")
        ]
    assert found_by(stage, search="pool=cpu") == []


def test_the_next_page_is_refused_once_pruning_has_changed_the_list(store, product):
    stage = Stage(store, Clock(wall_clock() - 10 * HOUR))
    watch_all(stage, deployments=[deployment("web", 1, 1)])
    for hour in range(1, 9):
        stage.at(hour * HOUR).change(deployment("web", 1, 1, images=f'["app:{hour}"]'), scope=DEPLOYMENTS)
    stage.at(9 * HOUR).apply()
    first = requests.get(f"{product.serve('--no-collect').url}/api/v1/timeline?limit=3", timeout=30)
    assert requests.get(first.links["next"]["url"], timeout=30).status_code == 200

    list(retention.prune(store, "scales", stage.start + 3 * HOUR))

    second = requests.get(first.links["next"]["url"], timeout=30)
    assert (second.status_code, "Start again" in second.json()["error"]) == (410, True)
