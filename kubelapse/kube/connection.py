"""Turns a context into credentials and a connection pool."""

import ssl
from dataclasses import dataclass
from urllib.parse import quote

import urllib3
from kubernetes.client import Configuration
from kubernetes.config.kube_config import KubeConfigLoader

from kubelapse import __version__
from kubelapse.kube.api import ConnectionProblem
from kubelapse.kube.credentials import Credentials, fetch_credentials
from kubelapse.kube.kubeconfig import Context, Entry
from kubelapse.kube.transport import address_of, choose_proxy, make_pool, tls_context


@dataclass(repr=False)
class Connection:
    server: str
    pool: urllib3.PoolManager
    headers: urllib3.HTTPHeaderDict
    credentials: Credentials
    # The host and port of the proxy in between, if there is one.
    proxy: str
    # Set after a network error. The kubeconfig may name a new address or authority by the next try.
    is_suspect: bool = False


def connect(context: Context, last: Credentials | None = None) -> Connection:
    """`last` is used again if it is still good."""
    try:
        credentials = fetch_credentials(context, last)
        configuration = _configuration(context.cluster, credentials.user)
        proxy = choose_proxy(configuration.host, context.cluster.get("proxy-url"))
        server_name = configuration.tls_server_name if configuration.host.startswith("https") else None
        pool = make_pool(_tls(configuration), proxy, server_name, configuration.ssl_ca_cert)
        headers = _headers(configuration, credentials.user)
        return Connection(configuration.host, pool, headers, credentials, address_of(proxy) if proxy else "")
    except ConnectionProblem:
        raise
    except Exception as error:
        # The library raises whatever a malformed entry happens to cause.
        raise ConnectionProblem(
            f"Cannot load the credentials or certificates of context {context.name!r}: {error}. "
            "Mend them in the kubeconfig."
        ) from None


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
    return configuration


def _tls(configuration: Configuration) -> ssl.SSLContext:
    tls = tls_context(configuration.ssl_ca_cert)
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
