from pathlib import Path

import psutil
import pytest

from kubelapse.base.times import FOREVER
from kubelapse.collectors import daemonsets
from kubelapse.kube import permissions
from kubelapse.kube.client import Client
from kubelapse.kube.permissions import survey
from kubelapse.kube.watching import namespace_limit, namespaces
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.placement import COVERAGE
from tests.cluster import objects
from tests.trial import Trial
from tests.waiting import wait_for


@pytest.fixture
def trial(bare, product):
    trial = Trial(bare, product)
    yield trial
    trial.stop()


def add_team(bare, suffix):
    namespace = bare.new_namespace(f"{bare.namespace}-{suffix}")
    objects.add_workload(bare.admin, "daemonsets", namespace, suffix)
    return namespace


def remove_namespace(bare, namespace):
    """No controller here would finish deleting it."""
    bare.admin.delete("daemonsets", namespace)
    going = bare.admin.delete("namespaces", None, namespace)
    bare.admin.request(
        "PUT", f"/api/v1/namespaces/{namespace}/finalize", going | {"spec": {"finalizers": []}}
    )


def surveyed(product, patterns, home):
    api = Client(Path(product.env["KUBECONFIG"]), None)
    return list(survey(api, [daemonsets.COLLECTOR], patterns, home))


@pytest.fixture
def limited(bare, product, monkeypatch):
    """A user who may list namespaces and nodes, and has nothing else until a test grants it."""
    monkeypatch.setattr(namespaces, "_SEARCH_SECONDS", 0)
    user = bare.new_user()
    objects.grant(bare.admin, user, ["namespaces", "nodes"])
    product.use(bare.write_kubeconfig(product.home / "config", user, namespace=bare.namespace))
    return user


def scopes_observed(product, dataset=DAEMONSETS):
    def read(reader):
        found = (reader.observed(source, reader.now, FOREVER) for source in reader.sources_of(dataset))
        return sorted({name for own in found for name, past in own.items() if past[-1].end > reader.now})

    return product.read(read)


def test_a_pattern_takes_one_watch_as_namespaces_come_and_go(bare, product, trial):
    add_team(bare, "team-a")
    other, pattern = add_team(bare, "other"), f"{bare.namespace}-team-*"
    trial.start(namespaces=(bare.namespace, pattern, f"{bare.namespace}-team-a"))
    product.wait_for_row("daemonsets", name="team-a")

    later = add_team(bare, "team-b")
    product.wait_for_row("coverage", name="team-b")
    bare.admin.set_status("daemonsets", other, "other", numberReady=1)
    remove_namespace(bare, later)

    product.wait_for_state("daemonsets", "team-b", event="deleted")
    assert scopes_observed(product) == scopes_observed(product, COVERAGE) == [bare.namespace, pattern]
    assert trial.events("team-b") == ["added", "deleted"]
    assert trial.events("other") == []
    assert product.problems() == []
    assert "Not observed" in product.run("status", "-n", other).stderr
    assert "Not observed" not in product.run("status", "-n", "*-team-a").stderr


def test_what_an_earlier_run_recorded_outside_the_pattern_is_unknown_and_not_deleted(bare, product, trial):
    team, other = add_team(bare, "team"), add_team(bare, "other")
    trial.run_once()
    pattern = f"{bare.namespace}-team*"
    trial.launch(namespaces=(pattern,))
    wait_for(lambda: scopes_observed(product) == [pattern])

    bare.admin.set_status("daemonsets", other, "other", numberReady=1)
    bare.admin.delete("daemonsets", other)
    bare.admin.set_status("daemonsets", team, "team", numberReady=1)

    product.wait_for_state("daemonsets", "team", numberReady=1)
    product.wait_for_state("daemonsets", "other", event="unobserved")
    assert trial.events("other") == ["added", "unobserved"]


def test_single_passes_record_that_a_namespace_has_gone(bare, trial):
    patterns = (f"{bare.namespace}*",)
    team = add_team(bare, "team")
    trial.run_once(namespaces=patterns)
    remove_namespace(bare, team)

    trial.run_once(namespaces=patterns)

    assert (trial.events("team")[0], trial.events("team")[-1]) == ("added", "deleted")
    assert "deleted" not in trial.events()


def test_without_the_whole_cluster_each_match_is_watched_until_that_is_granted(bare, product, trial, limited):
    team, pattern = add_team(bare, "team"), f"{bare.namespace}*"
    objects.grant(bare.admin, limited, ["*"], namespace=bare.namespace)
    objects.grant(bare.admin, limited, ["pods"])
    trial.start(namespaces=(pattern,))

    refusal = f"daemonsets.apps in {pattern} outside {bare.namespace}"
    wait_for(lambda: any(refusal in said for said in product.problems()))
    assert f"daemonsets.apps in {pattern} outside" in product.run("status").stderr

    objects.grant(bare.admin, limited, ["*"], namespace=team)
    wait_for(lambda: scopes_observed(product, COVERAGE) == [bare.namespace, team])
    wait_for(lambda: not any(pattern in said for said in product.problems()))
    assert [access.can_watch for access in surveyed(product, (pattern,), bare.namespace)] == [True]

    objects.grant(bare.admin, limited, ["daemonsets"])
    wait_for(lambda: scopes_observed(product) == scopes_observed(product, COVERAGE) == [pattern])
    trial.wait_until_watching()
    assert "deleted" not in trial.events() + trial.events("team")


def test_a_namespace_that_went_between_two_passes_is_noticed_one_by_one_too(bare, product, trial, limited):
    team, patterns = add_team(bare, "team"), (f"{bare.namespace}*",)
    for namespace in (bare.namespace, team):
        objects.grant(bare.admin, limited, ["*"], namespace=namespace)
    trial.run_once(namespaces=patterns)
    remove_namespace(bare, team)

    trial.run_once(namespaces=patterns)

    assert (trial.events("team")[0], trial.events("team")[-1]) == ("added", "deleted")


def test_too_many_namespaces_to_watch_one_by_one_are_one_problem(bare, product, trial, limited, monkeypatch):
    for module in (namespaces, namespace_limit, permissions):
        monkeypatch.setattr(module, "MOST_NAMESPACES", 2)
    first, second, pattern = add_team(bare, "a"), add_team(bare, "b"), f"{bare.namespace}*"
    for namespace in (bare.namespace, first, second):
        objects.grant(bare.admin, limited, ["daemonsets", "deployments"], namespace=namespace)
    trial.start(namespaces=(pattern,))

    said = (
        "Over 2 namespaces would each need a watch of their own, so only 2 are observed. "
        "Grant 'list' and 'watch' in all namespaces on daemonsets.apps"
    )
    wait_for(lambda: sum(f"{said} and deployments.apps" in problem for problem in product.problems()) == 1)
    assert scopes_observed(product) == [bare.namespace, first]
    assert surveyed(product, (pattern,), bare.namespace)[0].error.startswith(said)

    remove_namespace(bare, first)

    product.wait_for_row("daemonsets", name="b")
    wait_for(lambda: not any("Over 2" in problem for problem in product.problems()))


def test_watching_one_by_one_needs_permission_to_list_namespaces(bare, product, trial, monkeypatch):
    monkeypatch.setattr(namespaces, "_SEARCH_SECONDS", 0)
    user, patterns = bare.new_user(), (f"{bare.namespace}*",)
    for namespace in (bare.namespace, add_team(bare, "team")):
        objects.grant(bare.admin, user, ["daemonsets"], namespace=namespace)
    product.use(bare.write_kubeconfig(product.home / "config", user, namespace=bare.namespace))
    trial.start(namespaces=patterns)

    def is_said():
        return any(
            f"namespaces (needed to find those that match {patterns[0]})" in said
            for said in product.problems()
        )

    wait_for(is_said)
    *_, refusal = surveyed(product, patterns, bare.namespace)
    assert (refusal.can_list, *map(str, refusal.needs)) == (
        False,
        '{apiGroups: [""], resources: [namespaces], verbs: [list]}',
    )

    objects.grant(bare.admin, user, ["namespaces"], verbs=["list"])

    product.wait_for_row("daemonsets", name="team")
    wait_for(lambda: not is_said())


def test_a_pattern_that_matches_nothing_is_named(bare, product):
    access, _ = surveyed(product, ("nobody-*",), bare.namespace)

    assert access.error.startswith("No namespace matches nobody-*.")


def collect_with_few_files(bare, product, limit):
    names = ",".join(add_team(bare, f"team-{number}") for number in range(6))
    command = ("sh", "-c", f'ulimit {limit} 60 && exec "$@"', "sh", *product.program)
    return product.start_peer(*command, "collect", "-n", names)


def test_a_low_soft_limit_on_open_files_is_raised(bare, product):
    running = collect_with_few_files(bare, product, "-Sn")

    wait_for(lambda: len({row["name"] for row in product.rows("daemonsets")}) == 6)
    wait_for(lambda: psutil.Process(running.process.pid).num_fds() > 60)
    assert "WARNING" not in running.log


def test_a_hard_limit_on_open_files_is_named_and_not_the_network(bare, product):
    running = collect_with_few_files(bare, product, "-n")

    wait_for(lambda: "may open no more files" in running.log)
    assert "VPN" not in running.log
