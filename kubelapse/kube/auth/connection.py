"""Turns a context into credentials and a connection pool."""

import base64
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import SplitResult, quote

import urllib3

from kubelapse import __version__
from kubelapse.kube.api import ConnectionProblem
from kubelapse.kube.auth.credentials import Credentials, fetch_credentials
from kubelapse.kube.auth.kubeconfig import Context, Entry
from kubelapse.kube.auth.transport import address_of, choose_proxy, make_pool, tls_context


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
        cluster, user = context.cluster, credentials.user
        address = cluster["server"].rstrip("/")
        server = address if "://" in address else f"https://{address}"
        proxy, is_secure = choose_proxy(server, cluster.get("proxy-url")), server.startswith("https")
        pool = _pool(cluster, user, proxy) if is_secure else _pool({}, {}, proxy)
        headers = _headers(user, is_secure)
        return Connection(server, pool, headers, credentials, address_of(proxy) if proxy else "")
    except ConnectionProblem:
        raise
    except Exception as error:
        # A malformed entry can cause an error of any type.
        raise ConnectionProblem(
            f"Cannot load the credentials or certificates of context {context.name!r}: {error}. "
            "Mend them in the kubeconfig."
        ) from None


def _pool(cluster: Entry, user: Entry, proxy: SplitResult | None) -> urllib3.PoolManager:
    with (
        _as_file(cluster, "certificate-authority") as authority,
        _as_file(user, "client-certificate") as certificate,
        _as_file(user, "client-key") as key,
    ):
        tls = tls_context(authority)
        if cluster.get("insecure-skip-tls-verify"):
            tls.check_hostname = False
            tls.verify_mode = ssl.CERT_NONE
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        if certificate:
            tls.load_cert_chain(certificate, key)
        return make_pool(tls, proxy, cluster.get("tls-server-name"), authority)


@contextmanager
def _as_file(entry: Entry, key: str) -> Iterator[str | None]:
    """`ssl` reads a private key only from a file, so embedded data is put in one until it has been read."""
    if data := entry.get(f"{key}-data"):
        try:
            content = base64.b64decode(data)
        except ValueError:
            raise ValueError(f"{key}-data is not valid base64, and may be cut short") from None
        with TemporaryDirectory() as folder:
            Path(folder, key).write_bytes(content)
            yield str(Path(folder, key))
    elif key in entry and not Path(entry[key]).is_file():
        raise ValueError(f"the {key} file {entry[key]} does not exist")
    else:
        yield entry.get(key)


def _headers(user: Entry, is_secure: bool) -> urllib3.HTTPHeaderDict:
    headers = urllib3.HTTPHeaderDict({"User-Agent": f"kubelapse/{__version__}"})
    # As kubectl does, send no secret over plain HTTP.
    if is_secure and "token" in user:
        headers["Authorization"] = f"Bearer {user['token']}".strip()
    elif is_secure and "username" in user and "password" in user:
        headers.update(urllib3.make_headers(basic_auth=f"{user['username']}:{user['password']}"))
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
