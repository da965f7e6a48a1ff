import pytest

from tests.cluster import objects
from tests.waiting import wait_for


@pytest.fixture
def user(bare, product):
    """Has no permissions yet. The cluster has a DaemonSet and a Deployment in each of two namespaces."""
    bare.other = bare.new_namespace(f"{bare.namespace}-other")
    for namespace in (bare.namespace, bare.other):
        objects.add_workload(bare.admin, "daemonsets", namespace, "agent")
        objects.add_workload(bare.admin, "deployments", namespace, "web")
    user = bare.new_user()
    product.use(bare.write_kubeconfig(product.home / "kubeconfig", user, namespace=bare.namespace))
    return user


def namespaces(product, dataset):
    return {row["namespace"] for row in product.export(dataset)}


def test_only_get_requests_are_sent_and_no_environment_value_is_stored(bare, product, user):
    objects.grant(bare.admin, user, ["*"], verbs=["*"])
    last_applied = {"kubectl.kubernetes.io/last-applied-configuration": objects.SECRET}
    bare.admin.patch("daemonsets", bare.namespace, "agent", {"metadata": {"annotations": last_applied}})
    running = product.start("collect")
    product.wait_for_row("daemonsets", name="agent")
    product.wait_for_row("scales", name="web")
    product.run("doctor")
    running.stop()

    requests = bare.requests_of(user)
    assert {request["verb"] for request in requests} == {"get", "list", "watch"}
    assert not [request for request in requests if "secrets" in request["requestURI"]]
    written = b"".join(path.read_bytes() for path in product.home.glob("history.db*")) + running.log.encode()
    assert b"app:1" in written
    assert objects.SECRET.encode() not in written
    assert bare.tokens[user].encode() not in written


def test_a_user_of_one_namespace_gets_that_namespace(bare, product, user):
    objects.grant(bare.admin, user, ["*"], namespace=bare.namespace)

    product.run("collect", "--once")

    assert namespaces(product, "daemonsets") == namespaces(product, "scales") == {bare.namespace}
    [problem] = product.problems()
    assert "not permitted" in problem
    assert f"daemonsets.apps outside {bare.namespace}" in problem


def test_permitted_namespaces_are_found_where_namespaces_may_be_listed(bare, product, user):
    objects.grant(bare.admin, user, ["namespaces"])
    objects.grant(bare.admin, user, ["daemonsets"], namespace=bare.other)

    product.run("collect", "--once")

    assert namespaces(product, "daemonsets") == {bare.other}


def test_named_namespaces_are_all_that_is_recorded(bare, product, user):
    objects.grant(bare.admin, user, ["*"])

    product.run("collect", "--once", "-n", bare.other)

    assert namespaces(product, "daemonsets") == {bare.other}


def test_a_forbidden_kind_is_said_once_and_recorded_when_it_is_granted(bare, product, user):
    objects.grant(bare.admin, user, ["daemonsets"])
    running = product.start("collect", "--interval", "1s")
    product.wait_for_row("daemonsets", name="agent")

    def refusals():
        return [
            request
            for request in bare.requests_of(user)
            if request["requestURI"].startswith("/apis/apps/v1/deploy")
        ]

    wait_for(lambda: len(refusals()) >= 3)
    assert running.log.count("deployments.apps") == 1
    assert product.rows("scales") == []
    assert "resources: [deployments], verbs: [list, watch]" in product.run("doctor").stdout

    objects.grant(bare.admin, user, ["*"])
    product.wait_for_row("scales", name="web")
    wait_for(lambda: not product.problems())


def test_without_watch_permission_polling_goes_on(bare, product, user):
    objects.grant(bare.admin, user, ["*"], verbs=["get", "list"])
    product.start("collect", "--interval", "1s")
    product.wait_for_row("daemonsets", name="agent")

    bare.admin.set_status("daemonsets", bare.namespace, "agent", numberReady=3)

    product.wait_for_row("daemonsets", numberReady=3)
    wait_for(lambda: any("polling only" in problem for problem in product.problems()))


def test_a_pass_that_may_see_nothing_fails(product, user):
    assert "may list none" in product.run("collect", "--once", status=1).stderr
