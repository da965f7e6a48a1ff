import json
import math
import threading
import time
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from kubelapse.base.retry import Backoff
from kubelapse.kube import client, listing
from kubelapse.kube.api import ClusterError
from kubelapse.kube.watching import watch
from kubelapse.model.conditions import CONNECTION, CollectorCondition, ConditionState
from kubelapse.model.pipeline.observations import Reported
from tests.cluster import objects
from tests.cluster.control_plane import ControlPlane
from tests.trial import Trial
from tests.waiting import wait_for

GONE = {"kind": "Status", "code": 410, "message": "too old resource version"}
EXPIRIES = {
    "410 as a status": lambda request: request.reply(GONE, 410),
    "410 as an event": lambda request: request.reply(
        json.dumps({"type": "ERROR", "object": GONE}).encode() + b"\n"
    ),
}
WATCH_FAULTS = {
    "hung up": lambda request: request.hang_up(),
    "503": lambda request: request.reply(b"upstream is down", 503),
    "cut off": lambda request: request.reply(b'{"type":"MODIFIED","object":{"metad'),
    "malformed": lambda request: request.reply(b"<html>a proxy's page</html>\n"),
    "of another shape": lambda request: request.reply(b'{"type":"MODIFIED","object":{"metadata":{}}}\n'),
    "endless": lambda request: request.stream(iter(lambda: b"x" * 2**20, None)),
    "silent": lambda request: request.stream(iter(lambda: threading.Event().wait(30), False)),
}


def is_about_daemonsets(request):
    return "/daemonsets" in request.path


def lists_of_daemonsets(proxy):
    return [path for path in proxy.paths if "/daemonsets" in path and "watch=true" not in path]


def break_watches(proxy, trial, fault, times):
    """The watch is cut, and the next requests for one fail. The cluster changes twice meanwhile."""
    struck = []

    def intercept(request):
        if not (is_about_daemonsets(request) and request.is_watch and len(struck) < times):
            return False
        if not struck:
            trial.change()
            trial.change()
        struck.append(request.path)
        return fault(request)

    proxy.intercept = intercept
    proxy.cut_connections()
    wait_for(lambda: struck)


@pytest.fixture
def _patient(monkeypatch):
    """A loaded machine must not turn a short cut into a long one."""
    monkeypatch.setattr(watch, "_RESUME_SECONDS", 60)


@pytest.mark.parametrize("fault", EXPIRIES)
@pytest.mark.usefixtures("_patient")
def test_a_watch_whose_version_has_expired_is_a_marked_gap(proxy, trial, fault):
    trial.start()

    break_watches(proxy, trial, EXPIRIES[fault], times=1)

    trial.product.wait_for_row("daemonsets", numberReady=trial.ready, event="resumed")
    trial.assert_recovered()


@pytest.mark.parametrize("fault", WATCH_FAULTS)
@pytest.mark.usefixtures("_patient")
def test_a_broken_watch_resumes_with_no_gap_no_list_and_every_change(proxy, trial, fault, monkeypatch):
    if fault == "silent":
        monkeypatch.setattr(client, "SILENCE_SECONDS", 4)
    trial.start()

    break_watches(proxy, trial, WATCH_FAULTS[fault], times=1)

    trial.assert_recovered(with_gap=False)
    assert trial.events() == ["added", *["changed"] * 4]
    assert len(lists_of_daemonsets(proxy)) == 1


@pytest.mark.usefixtures("_patient")
def test_an_outage_that_only_discovery_meets_does_not_stay_a_problem(proxy, trial):
    trial.start()
    trial.product.wait_until_recorded(2)
    proxy.intercept = lambda request: "watch=" not in request.path and request.hang_up()
    wait_for(lambda: any("Cannot reach" in problem for problem in trial.product.problems()))

    proxy.intercept = lambda request: False

    wait_for(lambda: not trial.product.problems())


@pytest.mark.usefixtures("_patient")
def test_a_short_outage_of_everything_leaves_no_gap(proxy, trial):
    trial.start()
    refused = []
    proxy.intercept = lambda request: not refused.append(request.path) and request.hang_up()
    proxy.cut_connections()
    trial.change()
    trial.change()
    wait_for(lambda: sum("/daemonsets" in path for path in refused) >= 8)

    proxy.intercept = lambda request: False

    trial.assert_recovered(with_gap=False)
    assert len(lists_of_daemonsets(proxy)) == 1
    wait_for(lambda: not trial.product.problems())


@pytest.mark.parametrize("fault", ["503", "malformed", "silent"])
def test_a_watch_that_keeps_breaking_is_a_marked_gap(proxy, trial, fault, monkeypatch):
    if fault == "silent":
        monkeypatch.setattr(client, "SILENCE_SECONDS", 3)
    trial.start()
    monkeypatch.setattr(watch, "_RESUME_SECONDS", 1)

    break_watches(proxy, trial, WATCH_FAULTS[fault], times=math.inf)

    trial.product.wait_for_row("daemonsets", numberReady=trial.ready, event="resumed")
    assert trial.events()[:4] == ["added", "changed", "unobserved", "resumed"]


def test_a_gap_begins_on_time_while_the_server_does_not_answer(proxy, trial, monkeypatch):
    trial.start()
    monkeypatch.setattr(watch, "_RESUME_SECONDS", 1)
    answering = threading.Event()
    proxy.intercept = lambda request: not answering.wait()

    proxy.cut_connections()

    # The request itself would time out only after this wait has.
    trial.wait_for_gap()
    trial.change()
    answering.set()
    trial.assert_recovered()


def test_a_429_is_waited_out_for_as_long_as_it_asks(proxy, trial, monkeypatch):
    pauses, refused = [], []
    monkeypatch.setattr(
        client, "time", SimpleNamespace(time=time.time, monotonic=time.monotonic, sleep=pauses.append)
    )

    def intercept(request):
        if is_about_daemonsets(request) and len(refused) < 2:
            refused.append(request.path)
            return request.reply(b"Too many requests, please try again later.\n", 429, Retry_After="3")
        return False

    proxy.intercept = intercept
    trial.start()

    assert [3 <= pause <= 4 for pause in pauses] == [True, True]
    trial.assert_recovered(with_gap=False)


def test_a_list_goes_on_past_an_empty_page_and_starts_over_when_its_token_expires(
    bare, proxy, trial, monkeypatch
):
    monkeypatch.setattr(listing, "PAGE_SIZE", 1)
    for name in ("second", "third"):
        objects.add_workload(bare.admin, "daemonsets", bare.namespace, name)
    answers = [GONE, None]

    def intercept(request):
        if not (is_about_daemonsets(request) and "continue=" in request.path and answers):
            return False
        if answers.pop():
            return request.reply(GONE, 410)
        return request.reply(
            {"metadata": {"continue": parse_qs(urlsplit(request.path).query)["continue"][0]}, "items": []}
        )

    proxy.intercept = intercept
    trial.start()

    assert answers == []
    assert trial.events("second") == trial.events("third") == ["added"]


def test_a_lasting_failure_is_logged_once_and_what_it_hid_is_made_up(bare, proxy, trial, product):
    for name in ("goes", "returns"):
        objects.add_workload(bare.admin, "daemonsets", bare.namespace, name)
    running = product.start("collect", "--interval", "1s")
    trial.wait_until_watching()
    refused = []
    proxy.intercept = lambda request: (
        is_about_daemonsets(request)
        and not refused.append(not request.is_watch)
        and request.reply(b"etcd is sad", 500)
    )
    proxy.cut_connections()
    wait_for(lambda: sum(refused) >= 3)

    for name in ("goes", "returns"):
        bare.admin.delete("daemonsets", bare.namespace, name)
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "returns")
    proxy.intercept = lambda request: False

    trial.assert_recovered()
    assert running.log.count("etcd is sad") == 1
    assert trial.events("goes") == ["added", "unobserved", "deleted"]
    assert trial.events("returns") == ["added", "unobserved", "deleted", "added"]


def test_a_stale_aggregated_api_removes_nothing(bare, proxy, trial, product):
    pools = objects.add_scalable_kind(bare.admin, "Pool", "example.com")
    objects.add_custom(bare.admin, pools, "Pool", bare.namespace, "pool", size=1)
    trial.start()
    product.wait_for_row("scales", name="pool")
    asked = []

    def intercept(request):
        if request.path != "/apis":
            return False
        found = request.upstream().json()
        for group in found["items"]:
            if group["metadata"]["name"] == "example.com":
                group["versions"] = [{"version": "v1", "freshness": "Stale"}]
        asked.append(request.path)
        return request.reply(found)

    proxy.intercept = intercept
    wait_for(lambda: len(asked) >= 2)
    bare.admin.scale(pools, bare.namespace, "pool", 2)

    product.wait_for_row("scales", name="pool", specReplicas=2)
    assert [row["event"] for row in product.rows("scales", name="pool")] == ["added", "changed"]


def hide_custom_groups(request):
    found = request.upstream().json()
    found["items"] = [group for group in found["items"] if group["metadata"]["name"] != "example.com"]
    return request.reply(found)


def test_a_group_that_discovery_leaves_out_is_not_deleted(bare, proxy, trial, product):
    pools = objects.add_scalable_kind(bare.admin, "Pool", "example.com")
    objects.add_custom(bare.admin, pools, "Pool", bare.namespace, "pool", size=1)
    trial.start()
    product.wait_for_row("scales", name="pool")

    proxy.intercept = lambda request: request.path == "/apis" and hide_custom_groups(request)
    asked = proxy.paths.count("/apis")
    wait_for(lambda: proxy.paths.count("/apis") >= asked + 2)
    bare.admin.scale(pools, bare.namespace, "pool", 2)

    product.wait_for_row("scales", name="pool", specReplicas=2)
    assert [row["event"] for row in product.rows("scales", name="pool")] == ["added", "changed"]


@pytest.mark.parametrize("may_read_definitions", [True, False])
def test_a_single_pass_tells_a_starting_server_from_a_removed_kind(
    bare, proxy, product, may_read_definitions
):
    pools = objects.add_scalable_kind(bare.admin, "Pool", "example.com")
    objects.add_custom(bare.admin, pools, "Pool", bare.namespace, "pool", size=1)
    product.run("collect", "--once")

    def refuse_definitions(request):
        return not may_read_definitions and "/customresourcedef" in request.path and request.reply(b"no", 403)

    def as_if_starting(request):
        if request.path == "/apis":
            return hide_custom_groups(request)
        if request.path.startswith("/apis/example.com"):
            return request.reply(b"not found", 404)
        if request.path == "/readyz" and not may_read_definitions:
            return request.reply(b"[-]poststarthook/crd-informer-synced failed", 500)
        return refuse_definitions(request)

    proxy.intercept = as_if_starting
    product.run("collect", "--once")
    assert product.rows("scales", event="deleted") == []

    proxy.intercept = refuse_definitions
    bare.admin.delete("customresourcedefinitions", None, pools)
    wait_for(lambda: not bare.admin.items("customresourcedefinitions"))
    wait_for(lambda: product.run("collect", "--once") and product.rows("scales", event="deleted"))


def test_an_answer_past_the_limit_is_refused(proxy, product, monkeypatch):
    monkeypatch.setattr(client, "LARGEST_RESPONSE", 2**20)
    proxy.intercept = lambda request: request.stream(iter(lambda: b" " * 2**16, None))

    with pytest.raises(ClusterError, match="over 1 MiB"):
        client.Client(Path(product.env["KUBECONFIG"]), None).get("/api/v1/pods")


@pytest.mark.cluster
def test_the_api_server_down_and_back(product, tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("own")) as plane:
        plane.namespace = "default"
        product.use(plane.kubeconfig)
        trial = Trial(plane, product)
        pools = objects.add_scalable_kind(plane.admin, "Pool", "example.com")
        objects.add_custom(plane.admin, pools, "Pool", "default", "pool", size=1)
        running = product.start("collect", "--interval", "2s")
        trial.wait_until_watching()
        product.wait_for_row("scales", name="pool")

        plane.kill("kube-apiserver")
        trial.wait_for_gap()
        plane.start_api_server()

        trial.assert_recovered()
        assert running.log.count("Cannot reach") == 1
        product.wait_for_state("scales", "pool", event="resumed")
        assert product.rows("scales", event="deleted") == []


def test_a_context_that_comes_to_point_at_another_cluster_adds_nothing(bare, live, proxy, product):
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "ours")
    objects.add_workload(live.admin, "daemonsets", live.namespace, "theirs")
    running = product.start("collect")
    product.wait_for_row("daemonsets", name="ours")

    proxy.admin = live.admin
    proxy.cut_connections()

    assert running.process.wait(60) == 1
    assert "--cluster-name" in running.log
    assert [(row["name"], row["event"]) for row in product.rows("daemonsets")] == [
        ("ours", "added"),
        ("ours", "unobserved"),
    ]


def test_pauses_grow_to_a_limit_and_differ_between_collectors():
    first, other = ([backoff.next_pause() for _ in range(10)] for backoff in (Backoff(), Backoff()))
    assert first != other
    assert first[0] <= 0.5 < 15 <= first[-1] <= 30


def test_a_break_that_is_reported_after_the_recovery_is_the_same_outage(stage, caplog):
    caplog.set_level("INFO")
    broken = CollectorCondition(CONNECTION, ConditionState.FAILING, "Cannot reach it")

    for second in (1, 5, 6):
        stage.at(second * 1000).apply(Reported(stage.clock(), broken)).poll()
    stage.at(30_000).apply().at(40_000).apply(Reported(stage.clock(), broken))

    assert [message.rpartition(": ")[2] for message in caplog.messages if message.startswith("prod")] == [
        "Cannot reach it",
        "back to normal",
        "Cannot reach it",
    ]
