"""Where the `kubernetes` library differs from kubectl. Each test runs both.

When a test fails because the library has been mended, delete it and the code that its section names.
"""

import base64
import json
import os
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest
import urllib3
import yaml
from kubernetes.client import Configuration
from kubernetes.config import (
    ConfigException,
    list_kube_config_contexts,
    load_kube_config,
    new_client_from_config,
)

from tests.cluster.proxy import Proxy
from tests.collecting.peers import Provider, Tunnel, expired_token, kubectl, serving


class Server(Proxy):
    """Answers every request with `status`, and keeps its headers."""

    def __init__(self, tls=None):
        super().__init__(None, tls)
        self.port, self.status, self.requests = int(self.server.rpartition(":")[2]), 200, []
        self.intercept = self._answer

    def _answer(self, request):
        self.requests.append(request.headers)
        return request.reply({}, self.status)

    def received(self, header):
        return [headers[header] for headers in self.requests]


def as_python(monkeypatch, version):
    """urllib3 chooses how strictly to verify by Python's version."""
    monkeypatch.setattr(urllib3.util.ssl_, "sys", SimpleNamespace(version_info=version))


@pytest.fixture
def server(server_tls, monkeypatch):
    as_python(monkeypatch, (3, 11))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Server(server_tls) as server:
        yield server


@pytest.fixture
def write(server, product):
    """Writes the kubeconfig that kubectl then reads, and returns its path."""
    chain = product.home / "chain.crt"
    chain.write_text("".join((product.home / name).read_text() for name in ("root.crt", "middle.crt")))

    def write(user=None, cluster=None, name="config"):
        cluster = {"server": server.server, "certificate-authority": str(chain)} | (cluster or {})
        config = {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user or {"token": "secret"}}],
        }
        (path := product.home / name).write_text(yaml.safe_dump(config))
        product.use(path)
        return path

    return write


def library(path):
    """The status that the library gets for a request."""
    with new_client_from_config(str(path)) as client:
        request = client.param_serialize("GET", "/api", auth_settings=["BearerToken"])
        return client.call_api(*request, _request_timeout=10).status


# kubeconfig.py


def test_the_last_files_current_context_wins(server, write, product):
    paths = os.pathsep.join(str(write({"token": name}, name=name)) for name in ("first", "last"))
    product.use(paths)

    assert kubectl(product) and library(paths)
    assert server.received("Authorization") == ["Bearer first", "Bearer last"]


def test_an_empty_file_beside_a_good_one_is_an_error(write, product):
    (empty := product.home / "empty").touch()
    product.use(paths := f"{empty}{os.pathsep}{write()}")

    assert kubectl(product)
    with pytest.raises(ConfigException, match="is empty"):
        list_kube_config_contexts(paths)


def test_utf_16_is_not_read(write, product):
    path = write()
    path.write_text(path.read_text(), encoding="utf-16")

    assert kubectl(product)
    with pytest.raises(UnicodeError):
        library(path)


# connection.py


def test_a_token_is_sent_over_plain_http(write, product):
    with Server() as plain:
        path = write(cluster={"server": plain.server})
        assert kubectl(product) and library(path)

    assert plain.received("Authorization") == [None, "Bearer secret"]


def test_impersonation_is_ignored(server, write, product):
    path = write({"token": "secret", "as": "viewer"})

    assert kubectl(product) and library(path)
    assert server.received("Impersonate-User") == ["viewer", None]


def test_an_embedded_key_stays_on_disk(write, product):
    certificate, key = ((product.home / name).read_bytes() for name in ("server.crt", "server.key"))
    embedded = {"client-certificate-data": certificate, "client-key-data": key}
    path = write({name: base64.b64encode(data).decode() for name, data in embedded.items()})
    (scratch := product.home / "scratch").mkdir()
    product.env["TMPDIR"] = str(scratch)

    assert kubectl(product) and not list(scratch.iterdir())
    load_kube_config(str(path), client_configuration=Configuration(), temp_file_path=str(scratch))
    assert key in [file.read_bytes() for file in scratch.iterdir()]


# credentials.py and exec_plugin.py


def plugin(code):
    command = {"command": sys.executable, "args": ["-S", "-c", code], "interactiveMode": "Never"}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1"} | command}


def test_a_token_goes_before_a_token_file(server, write, product):
    (product.home / "token").write_text("fresh")
    path = write({"token": "stale", "tokenFile": "token"})

    assert kubectl(product) and library(path)
    assert server.received("Authorization") == ["Bearer fresh", "Bearer stale"]


def test_an_empty_token_file_means_the_anonymous_user(server, write, product):
    (product.home / "token").touch()
    path = write({"tokenFile": "token"})

    assert not kubectl(product) and library(path)
    assert server.received("Authorization") == [None]


def test_a_plugin_that_fails_means_the_anonymous_user(server, write, product):
    path = write(plugin("raise SystemExit(1)"))

    assert not kubectl(product) and library(path)
    assert server.received("Authorization") == [None]


def test_a_plugin_is_not_asked_again_when_its_token_is_refused(server, write, product):
    server.status, runs = 401, product.home / "runs"
    output = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "status": {"token": "old"},
    }
    path = write(plugin(f"open({str(runs)!r}, 'a').write('x'); print({json.dumps(output)!r})"))

    assert (kubectl(product), runs.read_text()) == (False, "xx")
    runs.unlink()
    assert (library(path), runs.read_text()) == (401, "x")


# oidc.py and token_saving.py


@pytest.fixture
def provider(server_tls):
    claims = base64.urlsafe_b64encode(b'{"exp":9999999999}').decode()
    with serving(Provider(f"e30.{claims}.c2ln"), server_tls) as provider:
        yield provider


def expired_user(provider, product):
    config = {
        "client-id": "kubectl",
        "id-token": expired_token(),
        "refresh-token": f"refresh-{provider.renewals}",
        "idp-issuer-url": provider.url,
        "idp-certificate-authority": str(product.home / "chain.crt"),
    }
    if provider.secret:
        config["client-secret"] = provider.secret
    return {"auth-provider": {"name": "oidc", "config": config}}


def test_an_oidc_token_is_not_renewed_without_a_client_secret(provider, write, product):
    write(expired_user(provider, product))

    assert kubectl(product)
    with pytest.raises(ConfigException, match="client-secret"):
        library(write(expired_user(provider, product)))


def test_renewed_tokens_are_saved_while_kubectl_has_locked_the_file(provider, write, product):
    provider.secret = "s3cret"
    (product.home / "config.lock").touch()
    path = write(expired_user(provider, product))

    assert not kubectl(product)
    assert (provider.renewals, provider.id_token in path.read_text()) == (1, False)
    assert library(write(expired_user(provider, product)))
    assert provider.id_token in path.read_text()


# transport.py


@pytest.mark.parametrize(
    ("python", "authority", "said"),
    [((3, 11), "middle.crt", "unable to get issuer"), ((3, 13), "chain.crt", "key usage extension")],
)
def test_an_intermediate_or_older_authority_is_rejected(write, product, monkeypatch, python, authority, said):
    as_python(monkeypatch, python)
    path = write(cluster={"certificate-authority": authority})

    assert kubectl(product)
    with pytest.raises(urllib3.exceptions.MaxRetryError, match=said):
        library(path)


@pytest.fixture
def tunnel(server):
    with serving(Tunnel(server.port)) as tunnel:
        yield tunnel


@pytest.fixture
def set_variable(product, monkeypatch):
    def set_variable(name, value):
        product.env[name] = value
        monkeypatch.setenv(name, value)

    return set_variable


def test_no_proxy_overrules_proxy_url(tunnel, write, product, set_variable):
    set_variable("NO_PROXY", "127.0.0.1")
    path = write(cluster={"proxy-url": f"http://{tunnel.address}"})

    assert library(path) and not tunnel.hosts
    assert kubectl(product) and tunnel.hosts


def test_a_loopback_server_is_reached_through_the_proxy(tunnel, write, product, set_variable):
    set_variable("NO_PROXY", "")
    set_variable("HTTPS_PROXY", f"http://{tunnel.address}")
    path = write()

    assert kubectl(product) and not tunnel.hosts
    assert library(path) and tunnel.hosts


def test_a_leading_dot_in_no_proxy_covers_the_domain_itself(tunnel, write, product, set_variable):
    set_variable("NO_PROXY", ".api.test")
    set_variable("HTTPS_PROXY", f"http://{tunnel.address}")
    path = write(cluster={"server": "https://api.test"})

    assert kubectl(product) and tunnel.hosts == ["api.test"]
    assert type(new_client_from_config(str(path)).rest_client.pool_manager) is urllib3.PoolManager


def test_an_http_proxy_gets_no_password(tunnel, write, product):
    tunnel.login = "me:pw"
    path = write(cluster={"proxy-url": f"http://me:pw@{tunnel.address}"})

    assert kubectl(product)
    with pytest.raises(urllib3.exceptions.MaxRetryError, match="407"):
        library(path)


def test_a_socks_proxy_is_not_given_the_servers_name(server, tunnel, write, product):
    cluster = {"server": f"https://localhost:{server.port}", "tls-server-name": "127.0.0.1"}
    path = write(cluster=cluster | {"proxy-url": f"socks5://{tunnel.address}"})

    # The tunnel knows no IPv6, to which localhost may resolve.
    with suppress(urllib3.exceptions.HTTPError):
        library(path)
    assert tunnel.hosts and "localhost" not in tunnel.hosts
    assert kubectl(product) and "localhost" in tunnel.hosts
