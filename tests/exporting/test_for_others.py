"""For auditors and other teams: scheduled verdicts, labels in the summary, and frames from a server."""

import shlex
import threading

import pandas as pd
import pytest
from msgspec.structs import replace

from kubelapse import History, KubelapseError
from kubelapse.base.times import HOUR, MINUTE
from kubelapse.collectors.namespaces import NAMESPACE_RESOURCE
from kubelapse.config.settings import Settings
from kubelapse.exports.scheduler import Scheduler
from kubelapse.history.page_url import stamp
from kubelapse.model.datasets.catalog import OVER_TIME
from kubelapse.model.datasets.namespace import NamespaceValues
from kubelapse.model.records import Record, Scope
from kubelapse.reports.deliveries import all_deliveries
from kubelapse.store.conditions import read_conditions
from tests.annotating.teams import given
from tests.product import parse_csv
from tests.stage import START, Stage, daemonset
from tests.waiting import free_port
from tests.world import DEPLOYMENTS, POD_SCOPE, deployment, lose_all, node, pod, run_to, watch_all

TWO_HOURS = (stamp(START), stamp(START + 2 * HOUR))
RANGE = ("--since", TWO_HOURS[0], "--until", TWO_HOURS[1])


def hourly(stage, folder, section="exports", targets=(), **keys):
    schedule = {"name": "all", "every": "1h", "to": folder} | keys
    settings = Settings.model_validate({section: [schedule], "targets": targets})
    made = Scheduler(stage.store, list(all_deliveries(settings)), threading.Event(), stage.clock)
    made.register()
    return made


def texts(folder, ending):
    return [path.read_text() for path in sorted(folder.glob(f"*{ending}"))]


def test_a_scheduled_audit_has_the_gaps_and_says_what_was_not_observed(stage, tmp_path):
    running = hourly(stage, tmp_path, dataset="audit", workload="ns/agent", selector="pool=a", grace="5m")
    nodes = [node("=a", pool="a"), node("b", pool="b")]
    watch_all(stage, daemonsets=[daemonset("agent")], nodes=nodes, pods=[pod("agent", "=a")])
    for minute, failure in ((10, "Error"), (25, None)):
        stage.at(minute * MINUTE).change(pod("agent", "=a", failure), scope=POD_SCOPE)
    lose_all(stage.at(2 * HOUR)).at(3 * HOUR).stop()

    running.run_due()

    gaps = [[(row["node"], row["minutes"]) for row in parse_csv(text)] for text in texts(tmp_path, ".csv")]
    assert gaps == [[("'=a", "15")], [], []]
    verdicts = [text.splitlines()[2].partition(":")[0] for text in texts(tmp_path, ".txt")]
    assert verdicts == ["No", "Yes", "Not proven"]


def test_a_scheduled_audit_names_a_daemonset_that_is_absent_or_in_two_clusters(store, tmp_path):
    stages = [Stage(store, cluster=name).watch(daemonset("agent")) for name in ("prod", "lab")]
    cases = {"typo": {"workload": "ns/agnet"}, "both": {}, "lab": {"clusters": "lab"}}
    schedulers = [
        hourly(stages[0], tmp_path, **{"name": name, "dataset": "audit", "workload": "ns/agent"} | keys)
        for name, keys in cases.items()
    ]
    for stage in stages:
        stage.at(HOUR).stop()

    for running in schedulers:
        running.run_due()

    assert "Did you mean 'ns/agent'" in schedulers[0].failures["typo"]
    assert "give the schedule 'clusters'" in schedulers[1].failures["both"]
    assert [text[:24] for text in texts(tmp_path, ".txt")] == ["Audit of ns/agent in lab"]


def test_scheduled_targets_are_as_at_each_windows_end(stage, product, tmp_path):
    targets = [{"name": "web", "availability": 90, "window": "1h"}]
    running = hourly(stage, folder := tmp_path / "out", dataset="targets", targets=targets)
    watch_all(stage, deployments=[deployment("web", 3)])
    stage.at(90 * MINUTE).change(deployment("web", 0), scope=DEPLOYMENTS).at(150 * MINUTE).stop()
    folder.mkdir()
    (folder / "all_20260301T000000Z_20260301T010000Z.csv").write_text("another store's")

    running.run_due(START + HOUR)
    [problem] = read_conditions(stage.store, stage.clock())
    running.run_due()

    product.configure(targets=targets)
    [first] = product.export(*shlex.split(problem.message.partition("kubelapse export ")[2]))
    [second] = parse_csv(texts(folder, ".csv")[1])
    assert [(row["met"], row["attained"]) for row in (first, second)] == [("true", "1"), ("false", "0.5")]


def test_the_teams_own_targets_can_be_scheduled_with_none_in_the_settings(stage, tmp_path):
    running = hourly(stage, tmp_path / "out", dataset="targets")
    watch_all(stage, deployments=[given(deployment("web", 3), target="99")]).at(90 * MINUTE).stop()

    running.run_due()

    assert [row["target"] for row in parse_csv(texts(tmp_path / "out", ".csv")[0])] == ["0.99"]


@pytest.fixture
def teams(store):
    """`web` changes team in the second hour. Only in prod are the namespaces' labels known."""
    for stage in [Stage(store, cluster=cluster) for cluster in ("lab", "prod")]:
        agent = daemonset("agent", labels={"tier": "=1+1"})
        watch_all(stage, deployments=[deployment("web", 3, labels='{"team":"shop"}')], daemonsets=[agent])
        if stage.cluster == "prod":
            labelled = Record("uid-ns", "", "ns", NamespaceValues('{"team":"platform"}'))
            stage.watch(labelled, scope=Scope(NAMESPACE_RESOURCE))
        stage.at(90 * MINUTE).change(deployment("web", 0, labels='{"team":"pay"}'), scope=DEPLOYMENTS)
        run_to(stage, 120).stop()
    return stage


@pytest.mark.every_store
def test_a_summary_carries_labels_of_the_workload_or_else_its_namespace(teams, product, tmp_path):
    def teams_in(rows):
        return [f"{row['cluster']} {row['name']} {row['label:team']}".strip() for row in rows]

    rows = product.export("summary", *RANGE, "--step", "1h", "--label", "team", "--label", "tier")

    first = ["lab agent", "lab web shop", "prod agent platform", "prod web shop"]
    assert teams_in(rows) == first + [words.replace("shop", "pay") for words in first]
    assert list(rows[0].items())[-2:] == [("label:team", ""), ("label:tier", "'=1+1")]
    chosen = ("summary", *RANGE, "--label", "team", "--cluster", "prod")
    assert teams_in(product.export(*chosen, "-l", "team=shop")) == ["prod web shop"]
    assert teams_in(product.export(*chosen, "--where", "label:team=platform")) == ["prod agent platform"]
    assert "does not apply" in product.run("export", "scales", "--label", "team", status=2).stderr
    running = hourly(teams.at(0), tmp_path, "reports", labels="team")
    teams.at(2 * HOUR)
    running.run_due()
    assert teams_in(parse_csv(texts(tmp_path, ".csv")[0])) == first


def test_history_gets_the_same_frames_from_a_server(teams, product, monkeypatch):
    failing = deployment("odd", 0, owner="=cmd", selector="", error='\'=a\n"b",\u2028')
    watch_all(teams.restart(), deployments=[replace(failing, namespace="other")]).at(3 * HOUR).stop()
    product.env["KUBELAPSE_PASSWORD"] = "open sesame"
    url, span = product.serve("--no-collect").url, (TWO_HOURS[0], stamp(START + 3 * HOUR))
    with pytest.raises(KubelapseError, match="wants a password"):
        History(url).scales()
    monkeypatch.setenv("KUBELAPSE_PASSWORD", "open sesame")
    local, remote = History(product.store), History(url)

    for name in OVER_TIME:
        more = {"labels": ["team", "tier"], "step": "1h"} if name == "summary" else {}
        frames = (getattr(history, name)(*span, timezone="Asia/Tokyo", **more) for history in (local, remote))
        pd.testing.assert_frame_equal(*frames)

    monkeypatch.setenv("KUBELAPSE_SERVER", url)
    assert History().scales(*span, namespaces="other")["owner"][0] == "=cmd"
    with pytest.raises(KubelapseError, match="no cluster 'nope'"):
        remote.scales(clusters="nope")
    with pytest.raises(KubelapseError, match="No answer from"):
        History(server=f"http://127.0.0.1:{free_port()}").scales()
