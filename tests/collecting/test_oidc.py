import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from kubelapse.kube.api import ConnectionProblem
from kubelapse.kube.auth import token_saving
from kubelapse.kube.client import Client
from tests.collecting.peers import Provider, expired_token, kubectl, serving

USERS = """\
# Our staging cluster.
apiVersion: v1
kind: Config
users:
- name: other
  user: {{token: "007"}}  # Not ours.
- name: me
  user:
    auth-provider:
      name: oidc
      config:
        client-id: kubectl
        id-token: {token}
        refresh-token: refresh-0  # From Dex.
        idp-issuer-url: {url}
        idp-certificate-authority: {authority}
"""


@pytest.fixture
def provider(bare, product, server_tls, monkeypatch):
    """The user, whose token has expired, is in a file of its own: `provider.file`."""
    bare.admin.create("serviceaccounts", {"metadata": {"name": "oidc", "namespace": bare.namespace}})
    path = f"/api/v1/namespaces/{bare.namespace}/serviceaccounts/oidc/token"
    signed = bare.admin.request("POST", path, {"spec": {}})["status"]["token"]
    with serving(Provider(signed), server_tls) as provider:
        first = bare.write_kubeconfig(product.home / "first")
        first.write_text(first.read_text().replace("user: u", "user: me"))
        provider.file, provider.expired = product.home / "users", expired_token()
        authority = product.home / "middle.crt"
        provider.file.write_text(USERS.format(token=provider.expired, url=provider.url, authority=authority))
        product.use(f"{first}{os.pathsep}{provider.file}")
        monkeypatch.setenv("KUBECONFIG", product.env["KUBECONFIG"])
        yield provider


def connects():
    return b"APIVersions" in Client(None, None).get("/api")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_renewed_tokens_are_saved_and_nothing_else_changes(provider, product):
    target = provider.file.rename(product.home / "target")
    provider.file.symlink_to(target)
    target.chmod(0o640)
    before, files = target.read_text(), set(product.home.iterdir())

    assert connects()

    renewed = before.replace(provider.expired, f'"{provider.id_token}"').replace("refresh-0", '"refresh-1"')
    assert target.read_text() == renewed
    assert (provider.file.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o640)
    assert set(product.home.iterdir()) == files


@pytest.mark.parametrize("secret", [None, "s3cret"])
def test_kubectl_and_kubelapse_take_turns_with_single_use_tokens(provider, product, secret):
    if secret:
        provider.secret = secret
        edit(provider.file, "client-id:", f"client-secret: {secret}\n        client-id:")
    for renew in (connects, lambda: kubectl(product), connects):
        assert renew()
        edit(provider.file, provider.id_token, provider.expired)

    assert (provider.renewals, provider.refusals) == (3, 0)


@pytest.mark.parametrize("form", ["yaml", "json", "utf-16"])
def test_a_missing_id_token_is_fetched_and_added(provider, form):
    edit(provider.file, f"        id-token: {provider.expired}\n", "")
    expected = yaml.safe_load(provider.file.read_text())
    if form == "json":
        provider.file.write_text(json.dumps(expected, indent=2))
    elif form == "utf-16":
        provider.file.write_text(provider.file.read_text(), encoding="utf-16")

    assert connects()

    tokens = {"id-token": provider.id_token, "refresh-token": "refresh-1"}
    expected["users"][1]["user"]["auth-provider"]["config"] |= tokens
    assert (json.loads if form == "json" else yaml.safe_load)(provider.file.read_text()) == expected


def test_recorders_that_share_a_user_renew_once(provider):
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda _: connects(), range(4)))

    assert (provider.renewals, provider.refusals) == (1, 0)


@pytest.mark.parametrize(
    ("obstacle", "said"), [("lock", r"users\.lock exists"), ("name", "could not be saved")]
)
def test_a_token_that_could_not_be_saved_is_not_spent(provider, product, monkeypatch, obstacle, said):
    monkeypatch.setattr(token_saving, "_LOCK_SECONDS", 0.2)
    if obstacle == "lock":
        (product.home / "users.lock").touch()
    else:
        # No draft can be named after this file. Permissions would not stop a test that runs as root.
        provider.file.symlink_to(provider.file.rename(product.home / ("x" * 250)))

    with pytest.raises(ConnectionProblem, match=said):
        connects()

    assert provider.renewals == 0


def test_a_refusal_is_named_and_leaves_the_file_alone(provider):
    provider.renewals, before = 5, provider.file.read_text()

    with pytest.raises(ConnectionProblem, match=r"invalid_grant\). Sign in again"):
        connects()

    assert provider.file.read_text() == before


def test_a_provider_that_is_not_trusted_gets_no_token(provider, bare, product):
    edit(provider.file, str(product.home / "middle.crt"), str(bare.authority))

    with pytest.raises(ConnectionProblem, match="not trusted"):
        connects()

    assert provider.renewals == 0
