"""Turns a context into credentials and a connection pool."""

import math
import ssl
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import certifi
import urllib3
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config.kube_config import KubeConfigLoader

from kubelapse import __version__
from kubelapse.kube.api import ConnectionProblem
from kubelapse.kube.exec_plugin import run_plugin
from kubelapse.kube.kubeconfig import Context, Entry

_TOKEN_FILE_SECONDS = 60
_POOL_SIZE = 32


@dataclass(repr=False)
class Connection:
    server: str
    pool: urllib3.PoolManager
    headers: urllib3.HTTPHeaderDict
    # Seconds since the epoch at which the credentials should be fetched again.
    expires: float


def connect(context: Context) -> Connection:
    try:
        user, expires = _credentials(context)
        configuration = _configuration(context.cluster, user)
        pool = RESTClientObject(configuration).pool_manager
        if configuration.host.startswith("https"):
            pool.connection_pool_kw.update(
                ssl_context=_tls(configuration), ca_certs=None, cert_file=None, key_file=None
            )
        return Connection(configuration.host, pool, _headers(configuration, user), expires)
    except ConnectionProblem:
        raise
    except Exception as error:
        # The library raises whatever a malformed entry happens to cause.
        raise ConnectionProblem(
            f"Cannot load the credentials or certificates of context {context.name!r}: {error}. "
            "Mend them in the kubeconfig."
        ) from None


def _credentials(context: Context) -> tuple[Entry, float]:
    user = dict(context.user)
    if "tokenFile" in user:
        user["token"] = Path(user["tokenFile"]).read_text(encoding="utf-8-sig")
        return user, time.time() + _TOKEN_FILE_SECONDS
    if user.pop("exec", None) and "token" not in user:
        credential = run_plugin(context)
        expiry = credential.expirationTimestamp
        return user | credential.as_user(), expiry.timestamp() if expiry else math.inf
    if (provider := user.get("auth-provider")) and provider.get("name") == "oidc":
        # Given no authority, the library would skip verifying the identity provider.
        config = {"idp-certificate-authority": certifi.where()} | provider.get("config", {})
        user["auth-provider"] = provider | {"config": config}
    return user, math.inf


def _configuration(cluster: Entry, user: Entry) -> Configuration:
    if "://" not in cluster["server"]:
        cluster = cluster | {"server": f"https://{cluster['server']}"}
    single = {
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
    }
    configuration = Configuration()
    KubeConfigLoader(single, active_context="it").load_and_set(configuration)
    configuration.connection_pool_maxsize = _POOL_SIZE
    return configuration


def _tls(configuration: Configuration) -> ssl.SSLContext:
    tls = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
    # Python 3.13 turns this on, and then rejects older cluster certificates that kubectl accepts.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not configuration.verify_ssl:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    if configuration.cert_file:
        tls.load_cert_chain(configuration.cert_file, configuration.key_file)
    return tls


def _headers(configuration: Configuration, user: Entry) -> urllib3.HTTPHeaderDict:
    headers = urllib3.HTTPHeaderDict({"User-Agent": f"kubelapse/{__version__}"})
    # As kubectl does, send no token over plain HTTP.
    if configuration.host.startswith("https") and (token := configuration.api_key.get("BearerToken")):
        headers["Authorization"] = token.strip()
    for key, header in (("as", "Impersonate-User"), ("as-uid", "Impersonate-Uid")):
        if key in user:
            headers[header] = str(user[key])
    for group in user.get("as-groups", ()):
        headers.add("Impersonate-Group", group)
    for key, values in user.get("as-user-extra", {}).items():
        for value in values:
            headers.add(f"Impersonate-Extra-{quote(key, safe='')}", value)
    if not all(value.isascii() and value.isprintable() for _, value in headers.iteritems()):
        # The HTTP library's own error would quote the token.
        raise ValueError("the token or the name to impersonate holds a line break or a non-ASCII character")
    return headers
