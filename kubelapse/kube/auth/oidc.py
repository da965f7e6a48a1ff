"""Supplies the token of a kubeconfig's `auth-provider: oidc`, and renews it as kubectl does.

The client library needs a client secret, and cannot save a renewed token without losing parts of the file.
"""

import base64
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.parse import quote_plus, urlencode

import msgspec
import urllib3
from kubernetes.client import Configuration

from kubelapse.kube.api import ConnectionProblem
from kubelapse.kube.auth.kubeconfig import Context, Entry
from kubelapse.kube.auth.token_saving import editing_provider
from kubelapse.kube.auth.transport import api_client, choose_proxy

# Our clock may be a little behind the API server's.
_EARLY_SECONDS = 10
_TIMEOUT = urllib3.Timeout(connect=10, read=30)


class IdToken(NamedTuple):
    text: str
    # Seconds since the epoch at which to renew it.
    expires: float


class _Claims(msgspec.Struct):
    exp: float = float("inf")


class _Metadata(msgspec.Struct):
    token_endpoint: str


class _Answer(msgspec.Struct):
    id_token: str = ""
    refresh_token: str = ""
    error: str = ""


def id_token(context: Context) -> IdToken:
    config = context.user["auth-provider"].get("config") or {}
    if (token := _token_in(config)).expires > time.time():
        return token
    if not all(config.get(key) for key in ("refresh-token", "idp-issuer-url", "client-id")):
        raise ConnectionProblem(
            f"The OIDC token of context {context.name!r} is missing or has expired, and renewing it needs "
            "'refresh-token', 'idp-issuer-url' and 'client-id'. Sign in again."
        )
    try:
        # Python waits for this thread at exit, so stopping kubelapse cannot lose a token half-way.
        with ThreadPoolExecutor(1, "oidc") as executor:
            return executor.submit(_renew, context, config).result()
    except urllib3.exceptions.HTTPError as error:
        cause = (
            "its certificate is not trusted"
            if isinstance(error, urllib3.exceptions.SSLError)
            else "no answer"
        )
        raise ConnectionProblem(
            f"Cannot renew the OIDC token of context {context.name!r} at {config['idp-issuer-url']} "
            f"({cause}). Check your network, 'idp-issuer-url' and 'idp-certificate-authority'."
        ) from None


def _renew(context: Context, config: Entry) -> IdToken:
    endpoint = _token_endpoint(config)
    with editing_provider(context) as provider:
        # kubectl, or the recorder of another context with this user, may have renewed it meanwhile.
        if (token := _token_in(provider.config)).expires > time.time():
            return token
        answer = _exchange(endpoint, provider.config)
        renewed = {"id-token": answer.id_token, "refresh-token": answer.refresh_token}
        # Even without an ID token, the old refresh token may be spent.
        provider.save({key: value for key, value in renewed.items() if value})
    if not answer.id_token:
        raise ConnectionProblem(
            f"{config['idp-issuer-url']} did not renew the OIDC token of context {context.name!r} "
            f"({answer.error or 'its answer has no id_token'}). Sign in again."
        )
    return _token_in(renewed)


def _token_in(config: Entry) -> IdToken:
    """One that is missing or is no JWT counts as expired."""
    text = str(config.get("id-token") or "")
    try:
        claims = msgspec.json.decode(base64.urlsafe_b64decode(text.split(".")[1] + "=="), type=_Claims)
    except (IndexError, ValueError, msgspec.DecodeError):
        return IdToken(text, 0)
    return IdToken(text, claims.exp - _EARLY_SECONDS)


def _token_endpoint(config: Entry) -> str:
    url = f"{config['idp-issuer-url'].rstrip('/')}/.well-known/openid-configuration"
    retries = urllib3.Retry(total=None, connect=False, read=False, other=0, redirect=5)
    try:
        response = _pool(url, config).request("GET", url, timeout=_TIMEOUT, retries=retries)
    except urllib3.exceptions.MaxRetryError as error:
        raise error.reason or error from None
    try:
        return msgspec.json.decode(response.data, type=_Metadata).token_endpoint
    except msgspec.DecodeError:
        raise ConnectionProblem(
            f"{url} answered {response.status} and named no token endpoint. Check 'idp-issuer-url'."
        ) from None


def _exchange(endpoint: str, config: Entry) -> _Answer:
    """Providers want the client named either in a header or in the form, so it tries both as kubectl does."""
    client, secret = str(config["client-id"]), str(config.get("client-secret") or "")
    form = {"grant_type": "refresh_token", "refresh_token": str(config["refresh-token"])}
    in_header = urllib3.make_headers(basic_auth=f"{quote_plus(client)}:{quote_plus(secret)}")
    in_form = {"client_id": client} | ({"client_secret": secret} if secret else {})
    for headers, fields in ((in_header, form), ({}, form | in_form)):
        response = _pool(endpoint, config).request(
            "POST",
            endpoint,
            body=urlencode(fields),
            headers=headers | {"Content-Type": "application/x-www-form-urlencoded"},
            timeout=_TIMEOUT,
            retries=False,
            redirect=False,
        )
        if response.status not in (400, 401, 403):
            break
    try:
        return msgspec.json.decode(response.data, type=_Answer)
    except msgspec.DecodeError:
        return _Answer(error=f"it answered {response.status}")


def _pool(url: str, config: Entry) -> urllib3.PoolManager:
    if data := config.get("idp-certificate-authority-data"):
        configuration = Configuration(url, ca_cert_data=base64.b64decode(data).decode())
    else:
        configuration = Configuration(url, ssl_ca_cert=config.get("idp-certificate-authority") or None)
    pool: urllib3.PoolManager = api_client(configuration, choose_proxy(url)).rest_client.pool_manager
    return pool
