"""Where the server may listen."""

import errno
import ipaddress
import logging
import os
import socket

from kubelapse.base.errors import KubelapseError, UsageError
from kubelapse.config.settings import Settings

log = logging.getLogger(__name__)


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def usable(address: str) -> str:
    """`::` stands for every address of both families, also on a machine that has no IPv6."""
    return "0.0.0.0" if address == "::" and not socket.has_dualstack_ipv6() else address


def listening_socket(address: str, port: int) -> socket.socket:
    address = usable(address)
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    return socket.create_server((address, port), family=family, dualstack_ipv6=":" in address)


def check_sign_in(settings: Settings) -> None:
    address = settings.address
    # An empty variable counts as not set, but it is more often a secret that failed to arrive.
    if not settings.reveal_password() and os.environ.get("KUBELAPSE_PASSWORD") == "":
        result = "nobody can sign in with it" if settings.asks_for_sign_in else "there is no sign-in"
        log.warning("KUBELAPSE_PASSWORD is empty, so %s. Give it a value, or unset it.", result)
    if not (is_loopback(address) or settings.asks_for_sign_in or settings.allow_anonymous):
        raise UsageError(
            f"Anyone who can reach {address} could read the history. Set KUBELAPSE_PASSWORD, "
            "set 'trusted_header' for a proxy that signs people in, or accept that with --allow-anonymous."
        )
    settings.check_access()
    if settings.trusts_a_proxy and not settings.trusted_proxies:
        raise UsageError("Anyone can send a header. List the proxy's addresses under 'trusted_proxies'.")


def check_address(settings: Settings, port: int, flag: str = "--port") -> None:
    check_sign_in(settings)
    address = settings.address
    try:
        listening_socket(address, port).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise KubelapseError(f"Port {port} is already in use. Choose another with {flag}.") from None
        raise KubelapseError(
            f"Cannot listen on {address} port {port}: {error.strerror}. Check --address and {flag}."
        ) from None
