"""Has the client library turn a context into an API client."""

import base64
import threading
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import urllib3
from kubernetes.client import ApiClient, Configuration
from kubernetes.config import load_kube_config_from_dict

from kubelapse import __version__
from kubelapse.kube.api import ConnectionProblem
from kubelapse.kube.auth.credentials import Credentials, fetch_credentials
from kubelapse.kube.auth.kubeconfig import Context, Entry, service_account
from kubelapse.kube.auth.transport import address_of, api_client, choose_proxy

# The library shares its temporary files between contexts, and each connection deletes its own.
_loading = threading.Lock()


@dataclass(repr=False)
class Connection:
    server: str
    api: ApiClient
    credentials: Credentials
    # The host and port of the proxy in between, if there is one.
    proxy: str
    # Set after a network error. The kubeconfig may name a new address or authority by the next try.
    is_suspect: bool = False

    @property
    def headers(self) -> urllib3.HTTPHeaderDict:
        """Those of the next request. The library reads a pod's token again every minute."""
        headers = _impersonation(self.credentials.user)
        headers["User-Agent"] = f"kubelapse/{__version__}"
        token = self.api.configuration.get_api_key_with_prefix("BearerToken")
        # As kubectl does, send no secret over plain HTTP.
        if token and self.server.startswith("https"):
            headers["Authorization"] = token.strip()
        return headers


def connect(context: Context, last: Credentials | None = None) -> Connection:
    """`last` is used again if it is still good."""
    try:
        credentials = fetch_credentials(context, last)
        # The library would leave an embedded private key on disk for as long as the process runs.
        with _loading, TemporaryDirectory() as folder:
            configuration = (
                service_account()
                if context.is_service_account
                else _load(context.cluster, credentials.user, folder)
            )
            proxy = choose_proxy(configuration.host, context.cluster.get("proxy-url"))
            api = api_client(configuration, proxy)
        connection = Connection(configuration.host, api, credentials, address_of(proxy) if proxy else "")
        if not all(value.isascii() and value.isprintable() for _, value in connection.headers.iteritems()):
            # urllib3's own error would quote the token.
            raise ValueError(
                "the token or the name to impersonate holds a line break or a non-ASCII character"
            )
        return connection
    except ConnectionProblem:
        raise
    except Exception as error:
        # A malformed entry can cause an error of any type.
        raise ConnectionProblem(
            f"Cannot load the credentials or certificates of context {context.name!r}: {error}. "
            "Mend them in the kubeconfig."
        ) from None


def _load(cluster: Entry, user: Entry, folder: str) -> Configuration:
    server = cluster["server"] if "://" in cluster["server"] else f"https://{cluster['server']}"
    if server.startswith("https"):
        _check_certificates(cluster | user)
    kubeconfig = {
        "contexts": [{"name": "chosen", "context": {"cluster": "chosen", "user": "chosen"}}],
        "clusters": [{"name": "chosen", "cluster": cluster | {"server": server}}],
        "users": [{"name": "chosen", "user": user}],
    }
    configuration = Configuration()
    load_kube_config_from_dict(kubeconfig, "chosen", configuration, temp_file_path=folder)
    return configuration


def _check_certificates(entry: Entry) -> None:
    """The library's errors do not say which key is wrong."""
    for key in ("certificate-authority", "client-certificate", "client-key"):
        if data := entry.get(f"{key}-data"):
            try:
                base64.b64decode(data)
            except ValueError:
                raise ValueError(f"{key}-data is not valid base64, and may be cut short") from None
        elif key in entry and not Path(entry[key]).is_file():
            raise ValueError(f"the {key} file {entry[key]} does not exist")


def _impersonation(user: Entry) -> urllib3.HTTPHeaderDict:
    headers = urllib3.HTTPHeaderDict()
    for key, header in (("as", "Impersonate-User"), ("as-uid", "Impersonate-Uid")):
        if key in user:
            headers[header] = str(user[key])
    for group in user.get("as-groups", ()):
        headers.add("Impersonate-Group", group)
    for key, values in user.get("as-user-extra", {}).items():
        for value in values:
            headers.add(f"Impersonate-Extra-{quote(key, safe='')}", value)
    return headers
