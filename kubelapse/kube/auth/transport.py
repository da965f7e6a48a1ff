"""Makes connection pools that trust the certificates, and use the proxies, that kubectl would."""

import base64
import os
import ssl
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import urllib3
from urllib3.contrib.socks import SOCKSProxyManager

from kubelapse.kube.api import ConnectionProblem

_POOL_SIZE = 32
_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


def tls_context(authority_file: str | None = None, authority_text: str | None = None) -> ssl.SSLContext:
    """Trusts the given authorities or, if there are none, the system's."""
    tls = ssl.create_default_context(cafile=authority_file, cadata=authority_text)
    # Python 3.13 turns this on, and then rejects older cluster certificates that kubectl accepts.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # An authority may be an intermediate certificate, which only Python 3.13 and later allow by themselves.
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return tls


def choose_proxy(url: str, proxy_url: str | None = None) -> SplitResult | None:
    """The proxy to reach `url` through. A kubeconfig's `proxy_url` is used whatever the environment says."""
    target = urlsplit(url)
    if not proxy_url:
        proxy_url = _variable(f"{target.scheme}_proxy")
        if not proxy_url or _is_exempt(target):
            return None
    # The errors of urlsplit would quote the password.
    with suppress(ValueError):
        proxy = urlsplit(proxy_url if "://" in proxy_url else f"http://{proxy_url}")
        if proxy.scheme in _DEFAULT_PORTS and proxy.hostname and proxy.port != 0:
            return proxy
    raise ConnectionProblem(
        f"The address of the proxy for {url} is not like http://HOST:PORT, https://HOST:PORT or "
        f"socks5://HOST:PORT. Check 'proxy-url' in the kubeconfig, and {target.scheme.upper()}_PROXY."
    )


def address_of(proxy: SplitResult) -> str:
    """Its host and port, without the user and password."""
    return proxy.netloc.rpartition("@")[2]


def make_pool(
    tls: ssl.SSLContext,
    proxy: SplitResult | None,
    server_name: str | None = None,
    authority_file: str | None = None,
) -> urllib3.PoolManager:
    """`authority_file` is trusted for an https proxy, beside the system's authorities."""
    options: dict[str, Any] = {"maxsize": _POOL_SIZE, "ssl_context": tls, "cert_reqs": tls.verify_mode}
    if server_name:
        options["server_hostname"] = server_name
    if proxy is None:
        return urllib3.PoolManager(**options)
    user, password = unquote(proxy.username or ""), unquote(proxy.password or "")
    if proxy.scheme.startswith("socks"):
        # With the h the proxy looks up the server's name, as it does for kubectl.
        return SOCKSProxyManager(f"socks5h://{address_of(proxy)}", user or None, password or None, **options)
    if proxy.scheme == "https":
        options["proxy_ssl_context"] = proxy_tls = tls_context()
        proxy_tls.check_hostname, proxy_tls.verify_mode = tls.check_hostname, tls.verify_mode
        if authority_file:
            proxy_tls.load_verify_locations(authority_file)
    login = base64.b64encode(f"{user}:{password}".encode()).decode()
    headers = {"Proxy-Authorization": f"Basic {login}"} if user or password else None
    return urllib3.ProxyManager(f"{proxy.scheme}://{address_of(proxy)}", proxy_headers=headers, **options)


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name) or ""


def _is_exempt(target: SplitResult) -> bool:
    """Follows Go's rules for NO_PROXY. Python's know no networks, and do not exempt loopback."""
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
