from pathlib import Path

import psutil
import pytest

from kubelapse.collectors import daemonsets
from kubelapse.kube.client import Client
from kubelapse.kube.permissions import survey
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


def test_namespaces_that_match_are_recorded_as_they_come_and_go(bare, product, trial):
    add_team(bare, "team-a")
    add_team(bare, "other")
    trial.start(namespaces=(bare.namespace, f"{bare.namespace}-team-*"))
    product.wait_for_row("daemonsets", name="team-a")

    later = add_team(bare, "team-b")
    product.wait_for_row("daemonsets", name="team-b")
    remove_namespace(bare, later)

    def is_observed():
        return any(
            past[-1].end > product.clock()
            for pasts in product.read(
                lambda reader: [reader.observed(source, 0, reader.now) for source in reader.sources.values()]
            )
            if (past := pasts.get(later))
        )

    product.wait_for_state("daemonsets", "team-b", event="deleted")
    wait_for(lambda: not is_observed())
    assert trial.events("team-b") == ["added", "deleted"]
    assert trial.events("other") == []
    assert product.problems() == []


def test_single_passes_record_that_a_namespace_has_gone(bare, trial):
    patterns = (f"{bare.namespace}*",)
    team = add_team(bare, "team")
    trial.run_once(namespaces=patterns)
    remove_namespace(bare, team)

    trial.run_once(namespaces=patterns)

    assert (trial.events("team")[0], trial.events("team")[-1]) == ("added", "deleted")
    assert "deleted" not in trial.events()


def test_a_pattern_needs_permission_to_list_namespaces(bare, product, trial):
    add_team(bare, "team")
    user, patterns = bare.new_user(), (f"{bare.namespace}*",)
    objects.grant(bare.admin, user, ["daemonsets"])
    product.use(bare.write_kubeconfig(product.home / "config", user, namespace=bare.namespace))
    trial.start(namespaces=patterns)

    def is_said():
        return any(
            f"namespaces (needed to find those that match {patterns[0]})" in said
            for said in product.problems()
        )

    wait_for(is_said)
    refusal, home = surveyed(product, patterns, bare.namespace)
    assert (refusal.can_list, *map(str, refusal.needs)) == (
        False,
        '{apiGroups: [""], resources: [namespaces], verbs: [list]}',
    )
    assert (home.scope.namespace, home.can_watch) == (bare.namespace, True)

    objects.grant(bare.admin, user, ["namespaces"], verbs=["list"])

    product.wait_for_row("daemonsets", name="team")
    assert not is_said()
    assert [access.can_watch for access in surveyed(product, patterns, bare.namespace)] == [True, True]


def test_a_pattern_that_matches_nothing_is_named(bare, product):
    [access] = surveyed(product, ("nobody-*",), bare.namespace)

    assert access.error.startswith("No namespace matches nobody-*.")


def collect_with_few_files(bare, product, limit):
    for number in range(6):
        add_team(bare, f"team-{number}")
    command = ("sh", "-c", f'ulimit {limit} 60 && exec "$@"', "sh", *product.program)
    return product.start_peer(*command, "collect", "-n", f"{bare.namespace}-team-*")


def test_a_low_soft_limit_on_open_files_is_raised(bare, product):
    running = collect_with_few_files(bare, product, "-Sn")

    wait_for(lambda: len({row["name"] for row in product.rows("daemonsets")}) == 6)
    wait_for(lambda: psutil.Process(running.process.pid).num_fds() > 60)
    assert "WARNING" not in running.log


def test_a_hard_limit_on_open_files_is_named_and_not_the_network(bare, product):
    running = collect_with_few_files(bare, product, "-n")

    wait_for(lambda: "may open no more files" in running.log)
    assert "VPN" not in running.log
