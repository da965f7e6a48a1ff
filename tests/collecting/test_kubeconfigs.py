"""A kubeconfig that works in kubectl works here."""

import pytest
import yaml

from kubelapse.kube import client
from kubelapse.kube.api import ConnectionProblem
from kubelapse.kube.auth.transport import choose_proxy
from kubelapse.kube.client import Client
from kubelapse.kube.listing import fingerprint
from tests.cluster.proxy import Proxy
from tests.collecting.peers import Tunnel, kubectl, serving


def assert_both_connect(bare, product, **cluster):
    product.use(bare.write_kubeconfig(product.home / "config", **cluster))
    assert kubectl(product)
    assert "test answers at" in product.run("doctor").stdout


def test_the_authority_may_be_an_intermediate_certificate(bare, product, server_tls):
    with Proxy(bare.admin, server_tls) as proxy:
        assert_both_connect(bare, product, server=proxy.server, **{"certificate-authority": "middle.crt"})

        with pytest.raises(ConnectionProblem, match="No secure connection"):
            fingerprint(Client(bare.write_kubeconfig(product.home / "other", server=proxy.server), None))


@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize("login", ["", "me:p%40ss%3Aword@"])
def test_proxy_url_is_used_whatever_no_proxy_says(bare, product, scheme, login):
    product.env["NO_PROXY"] = "localhost,127.0.0.1"
    with serving(Tunnel(bare.port, login and "me:p@ss:word")) as tunnel:
        # Only the tunnel leads from this address to the cluster.
        cluster = {"server": f"https://localhost:{tunnel.server_address[1]}", "tls-server-name": "127.0.0.1"}
        assert_both_connect(bare, product, **cluster, **{"proxy-url": f"{scheme}://{login}{tunnel.address}"})

    assert set(tunnel.hosts) == {"localhost"}


def test_an_https_proxy_may_be_signed_by_the_clusters_authority(bare, product, server_tls):
    both = product.home / "both.crt"
    both.write_text(bare.authority.read_text() + (product.home / "middle.crt").read_text())
    with serving(Tunnel(bare.port), server_tls) as tunnel:
        cluster = {"proxy-url": f"https://{tunnel.address}", "certificate-authority": str(both)}
        assert_both_connect(bare, product, **cluster)

    assert set(tunnel.hosts) == {"127.0.0.1"}


@pytest.mark.parametrize(
    "url",
    ["http://me:hunter2@{}", "socks5://me:hunter2@{}", "ftp://me:hunter2@{}", "socks5://me:hunter2@[{}"],
)
def test_a_proxy_that_cannot_be_used_is_named_without_its_password(bare, product, url):
    with serving(Tunnel(bare.port, "me:other")) as tunnel:
        product.use(
            bare.write_kubeconfig(product.home / "config", **{"proxy-url": url.format(tunnel.address)})
        )
        said = product.run("collect", "--once", status=1).stderr

    assert "the proxy" in said
    assert "hunter2" not in said


def test_a_loopback_server_is_reached_directly_whatever_https_proxy_says(bare, product):
    with serving(Tunnel(bare.port)) as tunnel:
        product.env["HTTPS_PROXY"] = f"http://{tunnel.address}"
        assert_both_connect(bare, product)

    assert tunnel.hosts == []


@pytest.mark.parametrize(
    ("server", "no_proxy", "is_direct"),
    [
        ("api.test", "", False),
        ("api.test", "*", True),
        ("api.test", "other, TEST", True),
        ("api.test", ".api.test", False),
        ("eu.api.test", "*.api.test", True),
        ("myapi.test", "api.test", False),
        ("api.test", "api.test:443", True),
        ("api.test:6443", "api.test:443", False),
        ("192.0.2.7:6443", "192.0.2.0/24", True),
        ("192.0.2.7", "2.7", False),
        ("[2001:db8::1]:6443", "[2001:db8::1]:6443", True),
        ("[::1]", "", True),
        ("localhost", "", True),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(monkeypatch, server, no_proxy, is_direct):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    monkeypatch.delenv("no_proxy", raising=False)

    assert (choose_proxy(f"https://{server}") is None) == is_direct


def test_a_context_named_in_cluster_stays_on_its_cluster(bare, proxy, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "_FRESH_SECONDS", 0)
    path = bare.write_kubeconfig(tmp_path / "config", context="in-cluster", server=proxy.server)
    config = yaml.safe_load(path.read_text()) | {"current-context": "other"}
    config["contexts"].append({"name": "other", "context": {"cluster": "other", "user": "u"}})
    config["clusters"].append({"name": "other", "cluster": {"server": f"{proxy.server}/other"}})
    path.write_text(yaml.safe_dump(config))
    api = Client(path, "in-cluster")
    proxy.intercept = lambda request: request.hang_up()
    with pytest.raises(ConnectionProblem):
        fingerprint(api)
    proxy.intercept = lambda request: False

    assert fingerprint(api)
    assert api.context.name == "in-cluster"


BAD_YAML = {
    "nested": ("[" * 2000, "line 2: lists and mappings are nested"),
    "contains itself": ("&a [*a]", "line 2: lists and mappings are nested"),
    "int": ("!!int hunter2", "line 2: the value is not a valid int"),
    "empty int": ("!!int ''", "line 2: the value is not a valid int"),
    "bool": ("!!bool hunter2", "line 2: the value is not a valid bool"),
    "timestamp": ("!!timestamp hunter2", "line 2: the value is not a valid timestamp"),
    "map": ("!!map [a]", "line 2: expected a mapping"),
    "escape": (r'"\UFFFFFFFF"', "has an escape"),
}


@pytest.mark.parametrize("flag", ["--kubeconfig", "--config"])
@pytest.mark.parametrize("fault", BAD_YAML)
def test_bad_yaml_is_an_error_that_names_the_file(product, flag, fault):
    value, expected = BAD_YAML[fault]
    (product.home / "bad.yaml").write_text(f"interval: 5s\nport: {value}\n")

    said = product.run("collect", "--once", flag, "bad.yaml", status=2 if flag == "--config" else 1).stderr

    assert "bad.yaml" in said
    assert expected in " ".join(said.split())
    assert "hunter2" not in said
