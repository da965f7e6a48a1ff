"""Limits how many wrong passwords a client may try."""

import logging
import math
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from kubelapse.base.times import MINUTE, SECOND, Clock, wall_clock

log = logging.getLogger(__name__)

_WINDOW = 5 * MINUTE
_MOST_BY_CLIENT = 10
# An address may be a proxy that the settings do not list, or a client that invents X-Forwarded-For.
_MOST_BY_ADDRESS = 30
_MOST_REMEMBERED = 10_000


class Client(NamedTuple):
    # The nearest sender that is not a trusted proxy.
    address: str
    # The sender that it says it speaks for, or else its user name. Either may be untrue.
    behind: str = ""
    # Whether it is a trusted proxy that does not say whom it speaks for. Stopping it would stop everyone.
    is_shared: bool = False

    def __str__(self) -> str:
        # A user name is often a password in the wrong box.
        return (
            f"{self.behind} by way of {self.address}"
            if parse_address(self.behind.partition("/")[0])
            else self.address
        )


def client_of(
    request: HTTPConnection, trusted_proxies: Sequence[IPv4Network | IPv6Network], user: str
) -> Client:
    """Follows X-Forwarded-For from its end, which is where each proxy adds the address that it saw."""
    forwarded = ",".join(request.headers.getlist("x-forwarded-for")).split(",")
    senders: list[IPv4Address | IPv6Address] = []
    for text in (request.client.host if request.client else "", *reversed(forwarded)):
        if not (address := parse_address(text.strip())):
            break
        senders.append(address)

    def is_trusted() -> bool:
        return any(senders[0] in network for network in trusted_proxies)

    if not senders:
        return Client("an unknown address", user)
    while len(senders) > 1 and is_trusted():
        del senders[0]
    return Client(_name(senders[0]), _name(senders[1]) if senders[1:] else user, is_trusted())


def parse_address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        # Some proxies add the port.
        has_port = text.startswith("[") or text.count(":") == 1
        address = ip_address((urlsplit(f"//{text}").hostname or "") if has_port else text)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _name(address: IPv4Address | IPv6Address) -> str:
    # One IPv6 host can choose among a whole /64.
    return str(address if address.version == 4 else ip_network((address.packed, 64), strict=False))


class GuessLimit:
    """Counts different wrong guesses, so a scraper that repeats an outdated password stops nobody."""

    def __init__(self, clock: Clock = wall_clock) -> None:
        self._clock = clock
        # By address, in the order of their latest guess: when each sender behind it made each guess.
        self._guesses: dict[str, dict[tuple[str, int], int]] = {}

    def seconds_to_wait(self, client: Client) -> int:
        """Zero if the client may try a password now."""
        recent = self._recent(client.address)
        own = [time for (behind, _), time in recent.items() if behind == client.behind]
        ends = [
            sorted(times)[-most] + _WINDOW
            for times, most in ((own, _MOST_BY_CLIENT), (list(recent.values()), _MOST_BY_ADDRESS))
            if len(times) >= most
        ]
        return math.ceil((max(ends) - self._clock()) / SECOND) if ends else 0

    def count(self, client: Client, guess: bytes) -> None:
        recent = self._recent(client.address)
        # Only a hash is kept, since a wrong password is often nearly the right one.
        recent.setdefault((client.behind, hash(guess)), self._clock())
        self._guesses.pop(client.address, None)
        self._guesses[client.address] = recent
        if len(self._guesses) > _MOST_REMEMBERED:
            del self._guesses[next(iter(self._guesses))]
        if seconds := self.seconds_to_wait(client):
            log.warning("Too many wrong passwords from %s. It cannot sign in for %d s.", client, seconds)

    def _recent(self, address: str) -> dict[tuple[str, int], int]:
        now = self._clock()
        return {
            key: time for key, time in self._guesses.get(address, {}).items() if 0 <= now - time < _WINDOW
        }
