"""Targets, the report and the pages, for a reader that has only the store."""

from kubelapse.base.times import HOUR, wall_clock
from kubelapse.config.targets import Target
from kubelapse.history.figures.targets import Targets
from kubelapse.model.rows import EVERYTHING
from tests.annotating.teams import given, reader_of, watch_namespace
from tests.dashboard.reading import Page, text_of
from tests.stage import Clock, Stage
from tests.world import DEPLOYMENTS, deployment, watch_all


def test_a_teams_target_takes_the_place_of_those_in_the_settings(stage):
    workloads = [
        deployment("inherits", 3),
        given(deployment("own", 3), target="90"),
        given(deployment("gone", 3), target="95"),
        given(deployment("mistaken", 3, namespace="other"), target="high"),
    ]
    watch_all(watch_namespace(stage, target="99.5"), deployments=workloads)
    stage.at(HOUR).delete("uid-gone", DEPLOYMENTS).at(2 * HOUR).apply()
    targets = Targets([Target(name="all", availability=99.9)])

    def wanted():
        found = targets.attainments(reader_of(stage), EVERYTHING, stage.clock())
        return sorted((one.about.name, one.name, one.target) for one in found)

    before = [("gone", "kubelapse/target", 0.95), ("inherits", "kubelapse/target", 0.995)]
    assert wanted() == [*before, ("mistaken", "all", 0.999), ("own", "kubelapse/target", 0.9)]

    watch_namespace(stage)
    assert wanted()[1] == ("inherits", "all", 0.999)


def test_commands_and_pages_show_them_without_a_settings_file(store, product):
    stage = Stage(store, Clock(wall_clock() - 3 * HOUR))
    annotations = {"ignore": "all", "target": "99.99", "hold": "<b>", "runbook": "https://wiki.example/web"}
    watch_all(stage, deployments=[given(deployment("web", 1), **annotations), deployment("api", 3)])
    stage.at(3 * HOUR).apply()

    [found] = product.json("targets")
    assert (found["workload"], found["target"], found["met"]) == ("ns/web", 0.9999, False)
    report = text_of(product.run("report", "--since", "2h", "--to", "-").stdout)
    assert "1 workload missed a target" in report
    assert "ns/web (ignored)" in report
    assert "ns/web all incidents" in report.partition("Ignored workloads")[2]
    assert "ns/api" not in report.partition("Ignored workloads")[2]
    assert "Ignored" not in product.run("report", "--since", "2h", "--to", "-", "-l", "no=such").stdout

    page = Page(store, "scale?workload=ns/web", stage.clock)
    remarks = "ignored: all incidents; bad kubelapse/hold: '<b>'"
    assert remarks in page.text
    assert page.address_of("https://wiki.example/web") == "https://wiki.example/web"
    assert "Target kubelapse/target: 99.99%" in page.text
    assert "kubelapse/target" in Page(store, "", stage.clock).section("Targets")
    assert remarks in product.json("why", "ns/web")["notes"][-1]

    served = product.serve("--no-collect").url
    states = product.json("status", "--server", served)["workloads"]
    assert {one["name"]: one["annotations"] and one["annotations"]["ignore"] for one in states} == {
        "web": "all",
        "api": None,
    }
    assert [found["workload"] for found in product.json("targets", "--server", served)] == ["ns/web"]
