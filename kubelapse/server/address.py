"""Where the server may listen."""

import errno
import ipaddress
import os
import socket

from kubelapse.model.errors import KubelapseError, UsageError


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_address(address: str, port: int, allow_anonymous: bool = False) -> None:
    if not (is_loopback(address) or allow_anonymous):
        raise UsageError(
            f"The dashboard has no sign-in, so anyone who can reach {address} could read the history. "
            "Use 127.0.0.1 and a tunnel, or accept that with --allow-anonymous."
        )
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            if os.name == "posix":
                # As the server does: connections left by an earlier run do not take the port.
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((address, port))
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise KubelapseError(f"Port {port} is already in use. Choose another with --port.") from None
        raise KubelapseError(
            f"Cannot listen on {address} port {port}: {error.strerror}. Check --address and --port."
        ) from None
