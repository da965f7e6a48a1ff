"""Makes the library's client trust the certificates, and use the proxies, that kubectl would."""

import os
import ssl
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import SplitResult, unquote, urlsplit

import urllib3
from kubernetes.client import ApiClient, Configuration

from kubelapse.kube.api import ConnectionProblem

_POOL_SIZE = 32
_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


def api_client(configuration: Configuration, proxy: SplitResult | None) -> ApiClient:
    """It reads the configuration's certificate files now, so they may then be deleted."""
    configuration.connection_pool_maxsize = _POOL_SIZE
    # Retries would multiply the timeouts. This also keeps redirects from being followed.
    configuration.retries = False
    configuration.proxy, configuration.no_proxy = None, ""
    if proxy:
        _set_proxy(configuration, proxy)
    tls = _tls_context(configuration)
    if configuration.cert_file:
        tls.load_cert_chain(configuration.cert_file, configuration.key_file)
    configuration.ssl_ca_cert = configuration.cert_file = configuration.key_file = None
    client = ApiClient(configuration)
    client.rest_client.pool_manager.connection_pool_kw["ssl_context"] = tls
    return client


def _set_proxy(configuration: Configuration, proxy: SplitResult) -> None:
    if proxy.scheme.startswith("socks"):
        # With the h the proxy looks up the server's name, as it does for kubectl.
        configuration.proxy = f"socks5h://{proxy.netloc}"
        return
    configuration.proxy = f"{proxy.scheme}://{address_of(proxy)}"
    if proxy.username or proxy.password:
        login = unquote(f"{proxy.username}:{proxy.password or ''}")
        configuration.proxy_headers = urllib3.make_headers(
            proxy_basic_auth=login, proxy_basic_auth_encoding="utf-8"
        )
    if proxy.scheme == "https":
        configuration.proxy_ssl_context = _tls_context(configuration)
        configuration.proxy_ssl_context.load_default_certs()


def _tls_context(configuration: Configuration) -> ssl.SSLContext:
    tls = ssl.create_default_context(cafile=configuration.ssl_ca_cert, cadata=configuration.ca_cert_data)
    # Python 3.13 turns this on, and then rejects older cluster certificates that kubectl accepts.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # An authority may be an intermediate certificate, which only Python 3.13 and later allow by themselves.
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not configuration.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    return tls


def choose_proxy(url: str, proxy_url: str | None = None) -> SplitResult | None:
    """The proxy to reach `url` through. A kubeconfig's `proxy_url` is used whatever the environment says."""
    target = urlsplit(url)
    if not proxy_url:
        proxy_url = _variable(f"{target.scheme}_proxy")
        if not proxy_url or _is_exempt(target):
            return None
    # The errors of both parsers would quote the password.
    with suppress(ValueError):
        proxy = urlsplit(proxy_url if "://" in proxy_url else f"http://{proxy_url}")
        if proxy.scheme in _DEFAULT_PORTS and urllib3.util.parse_url(proxy.geturl()).host and proxy.port != 0:
            return proxy
    raise ConnectionProblem(
        f"The address of the proxy for {url} is not like http://HOST:PORT, https://HOST:PORT or "
        f"socks5://HOST:PORT. Check 'proxy-url' in the kubeconfig, and {target.scheme.upper()}_PROXY."
    )


def address_of(proxy: SplitResult) -> str:
    """Its host and port, without the user and password."""
    return proxy.netloc.rpartition("@")[2]


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name) or ""


def _is_exempt(target: SplitResult) -> bool:
    """Follows Go's rules for NO_PROXY. The library's do not exempt loopback, and match other names."""
    host, address = target.hostname or "", _address(target.hostname or "")
    if host == "localhost" or (address and address.is_loopback):
        return True
    port = target.port or _DEFAULT_PORTS.get(target.scheme)
    for entry in filter(None, map(str.strip, _variable("no_proxy").lower().split(","))):
        with suppress(ValueError):
            if entry == "*" or (address and address in ip_network(entry, strict=False)):
                return True
        name = entry.removesuffix(f":{port}").strip("[]").removeprefix("*")
        if address:
            if address == _address(name):
                return True
        elif host == name or host.endswith(name if name.startswith(".") else f".{name}"):
            return True
    return False


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
