import base64
import json
import os
import shutil
import ssl
import sys
import tempfile

import pytest
import yaml

from kubelapse.kube.api import ConnectionProblem
from kubelapse.kube.auth import kubeconfig
from kubelapse.kube.auth.connection import connect
from kubelapse.kube.client import Client
from kubelapse.kube.listing import fingerprint
from tests.cluster import objects


def reaches(bare, path, context=None):
    uid = bare.admin.get("namespaces", None, "kube-system")["metadata"]["uid"]
    return fingerprint(Client(path, context)) == uid


def plugin(code):
    command = {"command": sys.executable, "args": ["-c", code]}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never"} | command}


def test_a_client_certificate_by_a_path_relative_to_the_kubeconfig(bare, tmp_path):
    for name in ("client.crt", "client.key"):
        shutil.copy(bare.folder / name, tmp_path)
    credentials = {"client-certificate": "client.crt", "client-key": "./client.key"}
    assert reaches(bare, bare.write_kubeconfig(tmp_path / "config", credentials=credentials))


def test_a_path_leaves_a_linked_folder_by_the_links_name(bare, tmp_path):
    (real := tmp_path / "dotfiles" / "kube").mkdir(parents=True)
    (tmp_path / ".kube").symlink_to(real)
    shutil.copy(bare.authority, tmp_path / "ca.crt")
    (tmp_path / "token").write_text(bare.tokens["admin"])
    entries = {"credentials": {"tokenFile": "../token"}, "certificate-authority": "../ca.crt"}
    assert reaches(bare, bare.write_kubeconfig(tmp_path / ".kube" / "config", **entries))


def test_embedded_data_that_is_cut_short_is_named():
    cluster = {"server": "https://127.0.0.1", "certificate-authority-data": "LS0tLS1CRU"}
    with pytest.raises(ConnectionProblem, match="certificate-authority-data is not valid base64"):
        connect(kubeconfig.Context("it", cluster, {}, "default"))


def test_embedded_certificates_are_not_left_on_disk(bare, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    def embedded(path):
        return base64.b64encode(path.read_bytes()).decode()

    credentials = {
        "client-certificate-data": embedded(bare.folder / "client.crt"),
        "client-key-data": embedded(bare.folder / "client.key"),
    }
    authority = {"certificate-authority": None, "certificate-authority-data": embedded(bare.authority)}
    assert reaches(bare, bare.write_kubeconfig(tmp_path / "config", credentials=credentials, **authority))
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("key", ["client-certificate", "client-key"])
def test_a_certificate_file_that_is_missing_is_named(bare, tmp_path, key):
    credentials = {"client-certificate": str(bare.folder / "client.crt"), key: "gone.pem"}
    with pytest.raises(ConnectionProblem, match=f"the {key} file {tmp_path}/gone.pem does not exist"):
        reaches(bare, bare.write_kubeconfig(tmp_path / "config", credentials=credentials))


@pytest.mark.parametrize(
    ("provider", "successor"), [("gcp", "gke-gcloud-auth-plugin"), ("azure", "kubelogin")]
)
def test_a_provider_that_kubectl_dropped_names_the_plugin_to_use(provider, successor):
    user = {"auth-provider": {"name": provider, "config": {"access-token": "hunter2"}}}
    with pytest.raises(ConnectionProblem, match=f"'{provider}'.*Install {successor}") as raised:
        connect(kubeconfig.Context("it", {"server": "https://127.0.0.1"}, user, "default"))

    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("server", "user", "sent"),
    [
        ("https://127.0.0.1/", {"username": "me", "password": "pw"}, "Basic bWU6cHc="),
        ("127.0.0.1", {"username": "me", "password": "pw", "token": "secret\n"}, "Bearer secret"),
        ("http://127.0.0.1", {"username": "me", "password": "pw", "token": "secret"}, None),
    ],
)
def test_a_token_goes_before_a_password_and_neither_over_plain_http(server, user, sent):
    connection = connect(kubeconfig.Context("it", {"server": server}, user, "default"))

    assert connection.headers.get("Authorization") == sent
    assert connection.server.endswith("://127.0.0.1")


def test_a_credential_plugin(bare, tmp_path):
    output = json.dumps({"kind": "ExecCredential", "status": {"token": bare.tokens["admin"]}})
    assert reaches(bare, bare.write_kubeconfig(tmp_path / "config", credentials=plugin(f"print({output!r})")))


def test_a_failing_credential_plugin_is_named_with_what_it_said(bare, product):
    credentials = plugin("import sys; sys.exit('your session has expired')")
    product.use(bare.write_kubeconfig(product.home / "config", credentials=credentials))

    assert "your session has expired" in product.run("collect", "--once", status=1).stderr


def test_impersonation_is_honoured(bare, tmp_path):
    credentials = {"token": bare.tokens["admin"], "as": bare.new_user()}
    assert (
        fingerprint(Client(bare.write_kubeconfig(tmp_path / "config", credentials=credentials), None)) is None
    )


def test_a_pods_service_account(bare, tmp_path, monkeypatch):
    bare.admin.create("serviceaccounts", {"metadata": {"name": "kubelapse", "namespace": bare.namespace}})
    path = f"/api/v1/namespaces/{bare.namespace}/serviceaccounts/kubelapse/token"
    (tmp_path / "token").write_text(bare.admin.request("POST", path, {"spec": {}})["status"]["token"])
    objects.grant(bare.admin, f"system:serviceaccount:{bare.namespace}:kubelapse", ["namespaces"])
    shutil.copy(bare.authority, tmp_path / "ca.crt")
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(bare.port))

    assert Client(None, None).context.name == "in-cluster"
    assert reaches(bare, None)


@pytest.mark.parametrize(("order", "context"), [("ab", "a"), ("ba", "b")])
def test_of_several_files_the_first_wins_as_in_kubectl(tmp_path, monkeypatch, order, context):
    for name in "ab":
        config = {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": "shared"}}],
            "clusters": [{"name": "shared", "cluster": {"server": f"https://127.0.0.1:1/{name}"}}],
        }
        (tmp_path / name).write_text(yaml.safe_dump(config))
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(str(tmp_path / name) for name in ("absent", *order)))

    found = kubeconfig.find_context(None, None)

    assert (found.name, found.cluster["server"]) == (context, f"https://127.0.0.1:1/{context}")


def test_certificates_are_verified_without_the_strictness_that_python_3_13_adds(bare, monkeypatch):
    default = ssl.create_default_context

    def as_in_3_13(**options):
        made = default(**options)
        made.verify_flags |= ssl.VERIFY_X509_STRICT
        return made

    monkeypatch.setattr(ssl, "create_default_context", as_in_3_13)
    pool = connect(kubeconfig.find_context(bare.kubeconfig, None)).api.rest_client.pool_manager
    tls = pool.connection_pool_kw["ssl_context"]

    assert (tls.verify_mode, tls.verify_flags & ssl.VERIFY_X509_STRICT) == (ssl.CERT_REQUIRED, 0)
