"""A reader gives out nothing that its access hides, whatever it is asked."""

from datetime import UTC
from urllib.parse import parse_qsl

import pytest
import requests
from msgspec.structs import replace

from kubelapse.answers.questions import QUESTIONS
from kubelapse.base.json_text import to_json
from kubelapse.base.times import HOUR, MINUTE, wall_clock
from kubelapse.collectors.namespaces import NAMESPACE_RESOURCE
from kubelapse.config.targets import Target
from kubelapse.dashboard import content
from kubelapse.history.figures.targets import Targets
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.page_url import PAGES, PageUrl
from kubelapse.history.tables.cells import read_cells
from kubelapse.history.tables.selection import Selection
from kubelapse.history.workloads.status import statuses
from kubelapse.model.access import FULL_ACCESS, Access
from kubelapse.model.causes.causes import Stated
from kubelapse.model.datasets.catalog import DATASETS, NEEDED, OPTIONS
from kubelapse.model.datasets.incident import Pattern
from kubelapse.model.datasets.listings import AUDIT, MATCHES
from kubelapse.model.datasets.namespace import NamespaceValues
from kubelapse.model.records import Record, Scope
from kubelapse.model.rows import EVERYTHING, Filter
from kubelapse.model.workload import Workload
from kubelapse.store.mutes import add_mute, lift_mute
from kubelapse.store.read_cache import CachingReader, ReadCache
from kubelapse.store.reader import Reader
from tests.stage import Clock, Stage, daemonset
from tests.world import AUTOSCALERS, autoscaler, deployment, node, pod, replica, run_to, watch_replicas

HIDDEN = "hush"
SHOP = Access(("prod",), ("sh*p",))


def team(namespace, name):
    """A DaemonSet and a Deployment that a dead node takes, and a Deployment that crashes."""
    labels = to_json({"team": name})
    made = [deployment(f"{name}-{end}", 0, 1, namespace, labels=labels) for end in ("web", "job")]
    pods = [
        pod(f"{name}-agent", "dead"),
        replica(f"{name}-web", f"{name}-web-1", "dead"),
        replica(f"{name}-job", f"{name}-job-1", "fine", Stated("CrashLoopBackOff", f"in {name}")),
    ]
    return (
        made,
        [replace(found, namespace=namespace) for found in pods],
        daemonset(f"{name}-agent", 0, 2, namespace),
    )


@pytest.fixture
def two_teams(store):
    """All that is not the shop's has the word "hush" in it."""
    start = wall_clock() - 30 * MINUTE
    for stage in [Stage(store, Clock(start), cluster) for cluster in (f"{HIDDEN}-cluster", "prod")]:
        (ours, our_pods, agent), (theirs, their_pods, other) = team("shop", "own"), team(HIDDEN, HIDDEN)
        nodes = [node("dead", ready=False), node("fine")]
        watch_replicas(stage, ours + theirs, our_pods + their_pods, daemonsets=[agent, other], nodes=nodes)
        stage.watch(autoscaler(HIDDEN, f"{HIDDEN}-web", namespace=HIDDEN), scope=AUTOSCALERS)
        names = [Record(f"uid-{name}", "", name, NamespaceValues("{}")) for name in ("shop", HIDDEN)]
        run_to(stage.watch(*names, scope=Scope(NAMESPACE_RESOURCE)), 20)
    [theirs] = open_incidents(
        Reader(store, FULL_ACCESS), Filter(("prod",), search=f"{HIDDEN}-job"), stage.clock()
    )
    for incident, pattern in (
        (theirs.id, Pattern()),
        ("", Pattern(namespaces=(HIDDEN,))),
        ("", Pattern(workloads=(f"{HIDDEN}/*",))),
    ):
        add_mute(store, stage.clock(), stage.clock() + HOUR, incident, pattern, HIDDEN)
    return stage


def every_dataset(reader):
    for dataset in DATASETS.values():
        kind, name = ("DaemonSet", "own-agent") if dataset is AUDIT else ("Deployment", "own-web")
        workload = Workload("prod", "shop", "apps", kind, name) if NEEDED.get(dataset) == "workload" else None
        filter = Filter(workload=workload, search="e" if dataset is MATCHES else "")
        since = reader.now - HOUR if "since" in OPTIONS[dataset] else None
        targets = Targets([Target(name="all", availability=99)])
        yield dataset.name, str(list(read_cells(reader, Selection(dataset, filter, since), targets)))


def every_page(reader):
    for address in (*PAGES, "nodes?node=dead", "?search=e"):
        path, _, query = address.partition("?")
        url = PageUrl(path, tuple(parse_qsl(query)))
        yield address, str(content.body(content.new_view(reader, url, UTC)))


@pytest.mark.every_store
def test_no_dataset_or_page_has_what_is_hidden_even_after_another_reader_has_cached_it(two_teams, store):
    cache, leaking = ReadCache(), {}
    for access in (FULL_ACCESS, SHOP):
        reader = CachingReader(store, access, cache, two_teams.clock)
        answers = [*every_dataset(reader), *every_page(reader)]
        leaking[access] = {name for name, text in answers if HIDDEN in text}
        assert "own-web" in dict(answers)["incidents"]

    assert leaking[SHOP] == set()
    assert leaking[FULL_ACCESS] >= {
        "pods",
        "placements",
        "incidents",
        "mutes",
        "namespaces",
        "autoscalers",
        "",
    }


def test_a_filter_cannot_widen_it_and_an_empty_access_has_nothing(two_teams, store):
    reader, theirs = (
        Reader(store, SHOP, two_teams.clock),
        Workload("prod", HIDDEN, "apps", "Deployment", "hush-web"),
    )

    for filter in (Filter(workload=theirs), Filter(namespaces=("h*",)), Filter((f"{HIDDEN}-cluster",))):
        assert statuses(reader, filter, reader.now) == open_incidents(reader, filter, reader.now) == []
    for nobody in (Access(("*",), ()), Access((), ("*",))):
        reader = Reader(store, nobody, two_teams.clock)
        assert (
            statuses(reader, EVERYTHING, reader.now) == open_incidents(reader, EVERYTHING, reader.now) == []
        )


def test_a_server_shows_only_the_namespaces_of_its_settings(two_teams, product):
    product.configure(
        namespaces=["shop"], kube_state_metrics=True, targets=[{"name": "all", "availability": 99}]
    )
    url = product.serve("--no-collect").url
    ends = {"why": "/shop/own-web", "audit": "/shop/own-agent", "export": "/incidents"}
    paths = [f"api/v1/{kind.command}{ends.get(kind.command, '')}" for kind in QUESTIONS]

    for path in (*paths, "download/pods.csv", "download/report.html"):
        answer = requests.get(f"{url}/{path}", {"cluster": "prod"}, timeout=30)
        assert (answer.status_code, HIDDEN in answer.text) == (200, False), path
    assert 'namespace="hush"' not in requests.get(f"{url}/metrics", timeout=30).text
    refused = requests.get(f"{url}/api/v1/status?namespace={HIDDEN}", timeout=30)
    assert (refused.status_code, "not shown here, only shop" in refused.text) == (400, True)


def test_incidents_of_a_namespace_name_no_other_namespaces_workloads(two_teams, product):
    [shared] = [found for found in product.json("incidents", "--cluster", "prod") if "dead" in found["nodes"]]
    assert shared["namespaces"] == [HIDDEN, "shop"]

    for command in (
        "incidents",
        "status",
        "timeline",
        "export incidents",
        "status shop/own-web",
        "timeline shop/own-web",
        f"timeline --incident {shared['id']}",
    ):
        printed = product.run(*command.split(), "-n", "shop", "--cluster", "prod").stdout
        assert ("own-web" in printed, HIDDEN in printed) == (True, False), command


def test_a_team_mutes_and_unmutes_only_its_own_part(two_teams, store):
    now = two_teams.clock()

    def shared(access):
        [found] = open_incidents(Reader(store, access, two_teams.clock), Filter(("prod",), node="dead"), now)
        return found

    for mute in Reader(store, FULL_ACCESS).actions.mutes:
        lift_mute(store, mute.id, now)
    add_mute(store, now, now + HOUR, shared(SHOP).id, Pattern(SHOP.clusters, namespaces=SHOP.namespaces), "")
    theirs = Access(("prod",), (HIDDEN,))
    assert [shared(access).values.muted for access in (SHOP, theirs, FULL_ACCESS)] == [True, False, False]

    add_mute(store, now, now + HOUR, "", Pattern(workloads=("shop/a", f"{HIDDEN}/b")), HIDDEN)
    reader = Reader(store, SHOP, two_teams.clock)
    assert [(HIDDEN in str(mute), reader.actions.may_lift(mute.id)) for mute in reader.actions.mutes] == [
        (False, True),
        (False, False),
    ]
