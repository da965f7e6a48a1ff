"""A grant takes effect soon, however long the interval is."""

import pytest

from kubelapse.kube import api
from kubelapse.kube.watching import namespaces
from tests.cluster import objects
from tests.trial import Trial
from tests.waiting import wait_for


@pytest.fixture
def trial(bare, product, monkeypatch):
    """Its user has no permissions yet. The waits are a twentieth of the real ones."""
    monkeypatch.setattr(api, "RECHECK_SECONDS", api.RECHECK_SECONDS / 20)
    monkeypatch.setattr(namespaces, "_SEARCH_SECONDS", namespaces._SEARCH_SECONDS / 20)
    trial = Trial(bare, product)
    trial.user = bare.new_user()
    product.use(bare.write_kubeconfig(product.home / "config", trial.user, namespace=bare.namespace))
    yield trial
    trial.stop()


def has_problem(product, words):
    return any(words in problem for problem in product.problems())


@pytest.mark.parametrize("everywhere", [True, False])
def test_permission_to_list(bare, product, trial, everywhere):
    trial.launch(interval="1h")
    wait_for(lambda: has_problem(product, "daemonsets.apps"))

    objects.grant(bare.admin, trial.user, ["daemonsets"], namespace=None if everywhere else bare.namespace)

    trial.assert_recovered(with_gap=False)


def test_permission_to_watch(bare, product, trial):
    objects.grant(bare.admin, trial.user, ["*"], verbs=["get", "list"])
    trial.launch(interval="1h")
    wait_for(lambda: has_problem(product, "Cannot watch daemonsets"))

    objects.grant(bare.admin, trial.user, ["*"])

    wait_for(lambda: not product.problems())
    trial.assert_recovered(with_gap=False)


def test_permission_to_read_a_definition(bare, product, trial):
    pools = objects.add_scalable_kind(bare.admin, "Pool", "example.com")
    objects.add_custom(bare.admin, pools, "Pool", bare.namespace, "pool", manager="helm", size=1)
    objects.grant(bare.admin, trial.user, ["daemonsets"])
    rule = '{apiGroups: ["apiextensions.k8s.io"], resources: [customresourcedefinitions], verbs: [get]}'

    def doctor_says():
        return " ".join(product.run("doctor").stdout.split())

    assert f"pools/scale], verbs: [get, list, watch]}} and {rule}" in doctor_says()
    objects.grant(bare.admin, trial.user, ["pools", "pools/scale"])
    trial.launch(interval="1h")
    product.wait_for_state("scales", "pool", scaledBy="unknown")
    assert f"Grant {rule}" in doctor_says()

    objects.grant(bare.admin, trial.user, ["customresourcedefinitions"], verbs=["get"])

    product.wait_for_state("scales", "pool", scaledBy="helm")
    assert rule not in doctor_says()
