import json
import sys

import pytest

from kubelapse.kube import client
from kubelapse.kube.api import ConnectionProblem
from kubelapse.kube.auth import credentials, exec_plugin
from kubelapse.kube.listing import fingerprint
from kubelapse.kube.watching import watch
from tests.cluster import objects
from tests.waiting import wait_for


@pytest.fixture(autouse=True)
def _short_watches(monkeypatch):
    """An open watch is not checked again, so a change of credentials shows when it is next opened."""
    monkeypatch.setattr(watch, "_WATCH_SECONDS", 2)
    monkeypatch.setattr(watch, "_RESUME_SECONDS", 1)
    monkeypatch.setattr(client, "_FRESH_SECONDS", 0.2)


def plugin(code):
    command = {"command": sys.executable, "args": ["-S", "-c", code], "interactiveMode": "Never"}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1"} | command}


def test_a_token_that_expires_and_is_replaced(bare, product, trial, monkeypatch):
    monkeypatch.setattr(credentials, "_TOKEN_FILE_SECONDS", 0)
    token = product.home / "token"
    token.write_text(bare.tokens["admin"])
    product.use(bare.write_kubeconfig(product.home / "config", credentials={"tokenFile": "token"}))
    trial.start()

    token.write_text("expired")
    trial.wait_for_gap()
    wait_for(lambda: any("rejected the credentials" in problem for problem in product.problems()))
    trial.change()
    token.write_text(bare.tokens["admin"] + "\n")

    trial.assert_recovered()


def test_a_token_file_that_is_being_rewritten_never_makes_us_anonymous(bare, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "_TOKEN_FILE_SECONDS", 0)
    monkeypatch.setattr(client, "_FRESH_SECONDS", 0)
    token = tmp_path / "token"
    token.write_text(bare.tokens["admin"])
    config = bare.write_kubeconfig(tmp_path / "config", credentials={"tokenFile": "token"})
    api = client.Client(config, None)
    identity = fingerprint(api)

    token.write_text("")

    assert fingerprint(api) == identity is not None
    with pytest.raises(ConnectionProblem, match="is empty"):
        fingerprint(client.Client(config, None))


def test_a_network_error_does_not_rerun_a_plugin_whose_token_is_good(bare, proxy, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "_FRESH_SECONDS", 0)
    runs, output = tmp_path / "runs", json.dumps({"status": {"token": "good"}})
    counting = plugin(f"open({str(runs)!r}, 'a').write('x'); print({output!r})")
    api = client.Client(
        bare.write_kubeconfig(tmp_path / "config", credentials=counting, server=proxy.server), None
    )
    proxy.intercept = lambda request: request.hang_up()
    for _ in range(3):
        with pytest.raises(ConnectionProblem, match="Cannot reach"):
            fingerprint(api)
    proxy.intercept = lambda request: False

    assert fingerprint(api)
    assert runs.read_text() == "x"


def test_a_plugin_is_asked_again_when_its_token_is_refused(bare, tmp_path):
    output = tmp_path / "output"
    output.write_text(json.dumps({"status": {"token": "expired"}}))
    config = bare.write_kubeconfig(
        tmp_path / "config", credentials=plugin(f"print(open({str(output)!r}).read())")
    )
    api = client.Client(config, None)
    with pytest.raises(ConnectionProblem, match="rejected"):
        fingerprint(api)

    output.write_text(json.dumps({"status": {"token": bare.tokens["admin"]}}))

    def is_accepted():
        try:
            return fingerprint(api)
        except ConnectionProblem:
            return False

    wait_for(is_accepted)


@pytest.mark.parametrize(
    ("fault", "said"), [("sys.exit('sign in')", "failed (sign in)"), ("time.sleep(60)", "no answer")]
)
def test_a_plugin_that_fails_or_hangs_for_a_while(bare, product, trial, monkeypatch, fault, said):
    monkeypatch.setattr(exec_plugin, "TIMEOUT_SECONDS", 3)
    broken = product.home / "broken"
    output = json.dumps(
        {"status": {"token": bare.tokens["admin"], "expirationTimestamp": "2001-01-01T00:00:00Z"}}
    )
    code = f"import os, sys, time; os.path.exists({str(broken)!r}) and {fault}; print({output!r})"
    product.use(bare.write_kubeconfig(product.home / "config", credentials=plugin(code)))
    trial.start()

    broken.touch()
    trial.wait_for_gap()
    wait_for(lambda: any(said in problem for problem in product.problems()))
    trial.change()
    broken.unlink()

    trial.assert_recovered()


def test_a_permission_withdrawn_and_given_back(bare, product, trial):
    user = bare.new_user()
    withdraw = objects.grant(bare.admin, user, ["*"])
    product.use(bare.write_kubeconfig(product.home / "config", user))
    trial.start()

    withdraw()
    trial.wait_for_gap()
    wait_for(lambda: any("not permitted" in problem for problem in product.problems()))
    trial.change()
    objects.grant(bare.admin, user, ["*"])

    trial.assert_recovered()
    wait_for(lambda: not product.problems())


def test_an_oidc_token_that_is_good_is_used_and_the_kubeconfig_is_left_alone(bare, tmp_path):
    bare.admin.create("serviceaccounts", {"metadata": {"name": "oidc", "namespace": bare.namespace}})
    path = f"/api/v1/namespaces/{bare.namespace}/serviceaccounts/oidc/token"
    signed = bare.admin.request("POST", path, {"spec": {}})["status"]["token"]
    provider = {"auth-provider": {"name": "oidc", "config": {"id-token": signed}}}
    config = bare.write_kubeconfig(tmp_path / "config", credentials=provider)
    before = config.read_bytes()

    assert b"APIVersions" in client.Client(config, None).get("/api")
    assert config.read_bytes() == before
