"""`backup` between SQLite and PostgreSQL, and of a part of the store."""

import pytest

from kubelapse.base.locations import Url
from kubelapse.base.times import HOUR, MINUTE, format_time
from kubelapse.model.datasets.catalog import OVER_TIME
from kubelapse.model.datasets.incident import Pattern
from kubelapse.store.database import Store
from kubelapse.store.mutes import add_mute
from tests.deploying.teams import lose_blue, three_teams
from tests.stage import START, Clock, Stage, daemonset
from tests.world import run_to


def exports(product, store, *flags):
    """Of every dataset that a range alone chooses."""
    return {name: product.run("export", name, "--store", store, *flags).stdout for name in OVER_TIME}


def test_every_export_is_the_same_after_a_trip_through_postgresql(demo_store, product, postgres):
    url, span = (
        postgres.new_database(),
        ("--since", "2020-01-01", "--until", format_time(demo_store.played_until - 1)),
    )

    said = product.run("backup", url, "--store", demo_store.location).stderr
    product.run("backup", "back.db", "--store", url)

    assert "%" in said
    assert (
        exports(product, demo_store.location, *span)
        == exports(product, url, *span)
        == exports(product, "back.db", *span)
    )
    assert "already holds a history" in product.run("backup", url, "--store", "back.db", status=1).stderr
    assert sorted(path.name for path in product.home.glob("*back.db*")) == ["back.db"]


def test_recording_goes_on_in_the_copy(stage, product, postgres):
    stage.watch(daemonset("a")).at(10).apply()
    product.run("backup", url := postgres.new_database())

    with Store(Url(url)) as copy:
        moved = Stage(copy, Clock(START + 20)).watch(daemonset("a", 1), daemonset("b"))
        assert [row[1:] for row in moved.story()] == [
            ("added", "a", 3),
            ("unobserved", "a", None),
            ("resumed", "a", 1),
            ("added", "b", 3),
        ]


def test_a_range_of_the_demo_reads_the_same_and_holds_no_other_time(demo_store, product):
    since, until = (format_time(demo_store.played_until - hours * HOUR) for hours in (50, 40))
    span = ("--since", since, "--until", until)

    product.run("backup", "part.db", "--store", demo_store.location, *span)

    whole, part = exports(product, demo_store.location, *span), exports(product, "part.db", *span)
    for name in (
        "daemonsets",
        "scales",
        "pods",
        "placements",
        "nodes",
        "rollouts",
        "autoscalers",
        "summary",
        "observed",
    ):
        assert part[name] == whole[name], name
    times = [row["time"] for row in product.export("pods", "--store", "part.db")]
    assert (min(times), max(times) <= until) == (since, True)
    content = (product.home / "part.db").read_bytes()
    assert (b"256Mi" in content, b"spot-0" in content, len(content) < demo_store.size()) == (
        True,
        False,
        True,
    )


@pytest.mark.every_store
def test_a_part_holds_nothing_of_other_clusters_and_namespaces(stage, product):
    run_to(lose_blue(three_teams(stage)), 11)
    add_mute(stage.store, START, START + HOUR, "", Pattern(namespaces=("logging", "pay")), "ask logging")
    stage.stop()
    run_to(lose_blue(three_teams(Stage(stage.store, Clock(), "staging"), owner="others")), 11).stop()
    only, until = ("--cluster", "prod", "-n", "pay"), ("--until", format_time(START + 11 * MINUTE))

    product.run("backup", "part.db", *only)

    content = (product.home / "part.db").read_bytes()
    assert [word for word in (b"logging", b"misc", b"tool", b"staging", b"others") if word in content] == []
    for dataset in ("scales", "pods", "summary"):
        assert (
            product.export(dataset, "--store", "part.db", *until)
            == product.export(dataset, *only, *until)
            != []
        )
    [incident] = product.export("incidents", "--store", "part.db", *until)
    assert (incident["workloads"], incident["muted"], "not ready" in incident["cause"]) == (
        '["Deployment pay/api"]',
        "true",
        True,
    )
    assert (
        "Not observed"
        in product.run("status", "--store", "part.db", "-n", "logging", "--at", until[1]).stderr
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("-n", "typo"), "no workload in typo"),
        (("-n", ""), "is empty"),
        (("--cluster", "x"), "no cluster"),
        (("--since", "1h", "--until", "2h"), "before until"),
    ],
)
def test_a_filter_that_would_copy_nothing_is_refused(stage, product, flags, words):
    stage.watch(daemonset("a"))

    assert words in product.run("backup", "part.db", *flags, status=2).stderr
    assert not (product.home / "part.db").exists()
