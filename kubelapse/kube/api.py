"""What collectors need of an API server, and the ways it can fail them."""

from collections.abc import Generator, Mapping
from typing import Protocol, TypeVar

import msgspec

from kubelapse.base.errors import KubelapseError

JSON = "application/json"
# How soon a refused request is tried again. A grant must work within a minute, and some take two tries.
RECHECK_SECONDS = 20

Query = Mapping[str, str | int]
T = TypeVar("T")


class Api(Protocol):
    def get(self, path: str, query: Query | None = None, accept: str = JSON) -> bytes: ...

    def watch(self, path: str, query: Query, accept: str = JSON) -> Generator[bytes, None, None]:
        """Returns once the server has accepted the watch. Each item is one event."""

    def server_time(self) -> int | None:
        """What the server's clock says now, to a second or two, if its answers have told."""


class ClusterError(KubelapseError):
    """A request failed; a later one may succeed."""

    retry_after = 0.0


class ConnectionProblem(ClusterError):
    """The server cannot be reached or does not accept us, whatever we ask for."""


class Silence(ConnectionProblem):
    """The connection is open, but nothing comes through it."""


class Late(ClusterError):
    """A watch's events have been held up on the way, so when they happened is not known."""


class ResponseError(ClusterError):
    def __init__(self, status: int, message: str, retry_after: float = 0) -> None:
        super().__init__(f"The server answered {status}: {message}")
        self.status = status
        self.message = message
        self.retry_after = retry_after


class Forbidden(ResponseError):
    pass


class NotFound(ResponseError):
    pass


class Expired(ResponseError):
    """The resource version or continue token is too old."""


def response_error(status: int, message: str, retry_after: float = 0) -> ResponseError:
    return {403: Forbidden, 404: NotFound, 410: Expired}.get(status, ResponseError)(
        status, message, retry_after
    )


def decode(body: bytes | msgspec.Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ClusterError(f"The server's answer is not what Kubernetes sends: {error}.") from None
