"""What `kubelapse/hold`, `ignore` and `runbook` do to incidents."""

import threading

import pytest
from msgspec.structs import replace

from kubelapse.base.times import HOUR, MINUTE, SECOND, wall_clock
from kubelapse.config.incidents import IncidentSettings
from kubelapse.config.settings import Settings
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.workloads.status import status_report
from kubelapse.kube.objects.team_annotations import TeamAnnotations
from kubelapse.model.access import access_to
from kubelapse.model.conditions import CollectorCondition, ConditionState
from kubelapse.model.datasets.team_settings import ANNOTATIONS
from kubelapse.model.pipeline.observations import Listed, Reported
from kubelapse.model.rows import EVERYTHING
from kubelapse.service.jobs import single_runs
from kubelapse.store.reader import Reader
from tests.annotating.teams import details, given, open_for, reader_of, watch_namespace
from tests.cluster.containers import Ending, Program
from tests.dashboard.reading import Page
from tests.deploying.alertmanagers import RealAlertmanager
from tests.deploying.teams import NAMESPACES, lose_blue, namespace, three_teams
from tests.jobs.calendar import Calendar, cron_job, job
from tests.simulation import SCOPES, Simulated, Simulation
from tests.stage import Clock, Stage, daemonset
from tests.world import (
    DEPLOYMENTS,
    STATEFULSETS,
    deployment,
    everything,
    lose_all,
    poll_all,
    run_to,
    watch_all,
)

CRASHES = Program(Ending.EXIT, lives=0)
BOOK = "https://wiki.example/pay?page=1&part=2"


@pytest.mark.parametrize("every", [None, 1], ids=["watching", "polling"])
@pytest.mark.parametrize("kind", SCOPES)
def test_each_kind_has_its_own_hold_and_ignores(stage, kind, every):
    settings = {"quick": TeamAnnotations(hold="3m"), "quiet": TeamAnnotations(ignore="all"), "usual": None}
    workloads = [Simulated(kind, name, [{1: CRASHES}, {}], annotations=own) for name, own in settings.items()]

    simulation = Simulation(stage, workloads, every).run_to(14)

    opened = {
        name: [round((found.opened - stage.start) / MINUTE) for found in simulation.incidents(name)]
        for name in settings
    }
    assert opened == {"quick": [4], "quiet": [], "usual": [11]}


def test_each_annotation_is_inherited_separately_and_the_workloads_wins(stage):
    watch_namespace(stage, hold="3m", ignore="replicas_short")
    workloads = [
        deployment("inherits", 1),
        given(deployment("awake", 1), ignore="none"),
        given(deployment("slow", 1), ignore="restarting", hold="20m"),
        given(deployment("mistaken", 1), ignore="none", hold="soon"),
        deployment("elsewhere", 1, namespace="other"),
    ]
    watch_all(stage, deployments=workloads)

    assert open_for(run_to(stage, 2.5)) == []
    assert open_for(run_to(stage, 3.5)) == ["awake", "mistaken"]
    assert open_for(run_to(stage, 19)) == ["awake", "elsewhere", "mistaken"]
    assert open_for(run_to(stage, 21)) == ["awake", "elsewhere", "mistaken", "slow"]
    assert details(stage) == {
        "inherits": "ignored: replicas_short",
        "slow": "ignored: restarting",
        "mistaken": "bad kubelapse/hold: 'soon' is not a duration above zero and up to 1d, such as 3m",
        "awake": "",
        "elsewhere": "",
    }


def test_an_edit_of_the_namespace_takes_effect_at_once(stage, product):
    run_to(watch_all(watch_namespace(stage), deployments=[deployment("web", 1)]), 5)

    def edit(**annotations):
        stage.change(given(namespace("ns"), **annotations), scope=NAMESPACES)
        return [one.words.runbook for one in open_incidents(reader_of(stage), EVERYTHING, stage.clock())]

    assert edit(hold="4m") == [""]
    assert edit(hold="4m", runbook=BOOK) == [BOOK]
    edit(ignore="all")
    assert open_for(stage) == []
    run_to(stage, 30)
    assert [found["ending"] for found in product.incidents()] == ["ignored"]
    edit()
    assert open_for(run_to(stage, 41)) == ["web"]


def test_a_namespaces_ignore_holds_after_a_restart_and_ends_when_it_may_no_longer_be_listed(stage):
    short = [deployment("web", 1), given(deployment("own", 1), ignore="all")]
    lose_all(watch_all(watch_namespace(stage, ignore="all"), deployments=short)).stop().at(MINUTE).restart()

    assert open_for(run_to(watch_all(stage, deployments=short), 20)) == []

    stage.apply(Reported(stage.clock(), CollectorCondition(NAMESPACES, ConditionState.NOT_PERMITTED), False))
    assert open_for(run_to(stage, 31)) == ["web"]


def test_a_poll_is_not_judged_before_the_namespaces_are_listed(store, product):
    stage = Stage(store, hold={"replicas_short": "1m"})
    poll_all(stage, deployments=[deployment("web", 1)]).stop().at(5 * MINUTE).restart()
    now, lists = stage.clock(), everything(deployments=[deployment("web", 1)])

    stage.pipeline.process([Listed(now, scope, list(own), HOUR) for scope, own in lists.items()], now)
    ignoring = Listed(now + SECOND, NAMESPACES, [given(namespace("ns"), ignore="all")], HOUR)
    stage.pipeline.process([ignoring], now + SECOND)
    stage.at(5 * MINUTE + 2 * SECOND).stop()

    assert product.rows("incidents", type="replicas_short") == []


def test_require_overrides_ignore_until_it_is_withdrawn(store):
    rules = [{"workload": f"ns/{name}"} for name in ("ledger", "own", "absent")] + [{"daemonset": "ns/agent"}]
    stage = watch_namespace(Stage(store, require=rules), ignore="all").watch(scope=STATEFULSETS)
    workloads = [deployment("ledger", 1), given(deployment("own", 1), ignore="all"), deployment("web", 1)]
    run_to(watch_all(stage, deployments=workloads, daemonsets=[daemonset("agent", 0, 0)]), 11)

    assert open_for(stage) == ["absent", "ledger", "own"]
    overridden = "kubelapse/ignore has no effect, since it is required"
    assert details(stage) == dict.fromkeys(("ledger", "own", "agent"), overridden) | {
        "web": "ignored: all incidents"
    }

    stage.pipeline.adopt(IncidentSettings())
    assert open_for(stage) == []
    assert set(details(stage).values()) == {"ignored: all incidents"}


@pytest.mark.parametrize(("ignore", "expected"), [("all", []), ("restarting", list("abc"))])
def test_deleting_a_namespace_that_is_ignored_is_no_mass_deletion(stage, product, ignore, expected):
    run_to(watch_all(watch_namespace(stage, ignore=ignore), deployments=[deployment(n, 3) for n in "abc"]), 1)

    run_to(stage.delete("uid-ns-ns", NAMESPACES), 3)
    for name in "abc":
        stage.delete(f"uid-{name}", DEPLOYMENTS)

    assert open_for(run_to(stage, 8)) == expected
    assert product.rows("annotations")[-1]["event"] == ("added" if expected else "deleted")


def test_jobs_have_their_own_even_if_they_are_cleaned_up_as_they_fail(stage, product):
    calendar = Calendar(stage).watch([given(cron_job(edited=0), hold="8m", runbook=BOOK)]).until(1)
    loud, quiet = (job(0, failed=1, of=None, name=name) for name in ("loud", "quiet"))
    calendar.change(job(0, failed=1), loud, given(quiet, ignore="job_failed")).delete(loud, quiet)

    assert open_for(calendar.until(5).stage) == ["loud"]
    assert open_for(calendar.until(10).stage) == ["backup"]
    assert [found.words.runbook for found in calendar.incidents()] == ["", BOOK]
    assert [row["event"] for row in product.rows("annotations", name="quiet")] == ["added", "deleted"]


def test_a_workload_that_is_made_again_does_not_keep_the_old_annotations(stage):
    watch_all(stage, deployments=[given(deployment("web", 3), ignore="all")])
    stage.at(SECOND).delete("uid-web", DEPLOYMENTS)
    stage.change(replace(deployment("web", 1), uid="second"), scope=DEPLOYMENTS)

    assert open_for(run_to(stage, 11)) == ["web"]


def test_each_team_of_a_shared_incident_gets_only_its_own_runbook(store, product):
    stage = three_teams(Stage(store, Clock(wall_clock() - HOUR)))
    books = {"pay": BOOK, "logging": "https://logs.example/help", "misc": ""}
    stage.change(*(given(namespace(name), runbook=book) for name, book in books.items()), scope=NAMESPACES)
    run_to(lose_blue(stage), 59)

    for name, book in books.items():
        reader = Reader(store, access_to([name]), stage.clock)
        [incident] = open_incidents(reader, EVERYTHING, stage.clock())
        assert incident.words.runbook == book
        seen = repr((incident, list(RowHistory(reader, ANNOTATIONS).rows(None, None))))
        assert {other for other in books.values() if other and other in seen} == {book} - {""}

    assert 'href="https://wiki.example/pay?page=1&amp;part=2"' in Page(store, "incidents", stage.clock).html
    assert (
        f"- Runbook: `{BOOK}`" in product.run("timeline", "--incident", incident.id, "-o", "markdown").stdout
    )
    assert [found["runbook"] for found in product.json("incidents")] == [BOOK]
    assert product.export("incidents")[0]["runbook"] == BOOK

    alertmanager = RealAlertmanager(product).start()
    settings = Settings(notifications=[{"name": "alerts", "alertmanager": alertmanager.url}])
    for send in single_runs(store, settings, threading.Event()).values():
        send()
    alerts = [alert for alert in alertmanager.alerts() if "namespace" in alert["labels"]]
    notes = {alert["labels"]["namespace"]: alert["annotations"] for alert in alerts}
    assert {name: own.get("runbook_url", "") for name, own in notes.items()} == books
    assert notes["pay"]["description"].endswith(f"Runbook: {BOOK}")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("hold", text) for text in ("3", "0s", "-3m", "2d", "1M", "9" * 400 + "d")),
        *(("ignore", text) for text in ("restarting,nope", ",", "none,all", "true", "all," * 9999)),
        *(("target", text) for text in ("0.999", "101", "nan", "inf", "three nines", "\x1b[2J\0")),
        *(("runbook", text) for text in ("javascript:alert(1)//https://a.example", "wiki", "https://")),
        *(("runbook", f"https://{rest}") for rest in ("me:hunter2@a.example", 'a.example/"><b>', "a/\u202e")),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_bad_value_is_shown_and_has_no_effect(stage, name, value):
    watch_all(stage, deployments=[given(deployment("web", 3), **{name: value})])

    [status] = status_report(reader_of(stage), EVERYTHING, stage.clock(), False).workloads

    detail = status.health.detail
    assert status.settings[:4] == (None,) * 4
    assert f"bad kubelapse/{name}: " in detail
    assert detail.isprintable() and len(detail) < 450 and "hunter2" not in detail


@pytest.mark.every_store
def test_only_an_edit_of_these_annotations_makes_a_row(stage, product):
    workloads = [
        deployment("plain", 3),
        given(deployment("own", 3), hold=" 180s", ignore="Job-Late, restarting"),
    ]
    poll_all(watch_namespace(stage, target="99.90%"), deployments=workloads).stop().at(HOUR).restart()
    run_to(poll_all(watch_namespace(stage, target="99.9"), deployments=workloads), 63)

    assert [
        (row["name"], row["hold"], row["ignore"], row["target"]) for row in product.rows("annotations")
    ] == [
        ("ns", "", "", "99.9"),
        ("own", "3m", "job_late,restarting", ""),
    ]
