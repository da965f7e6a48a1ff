"""GET requests to one cluster. There is no way to send anything else."""

import base64
import errno
import os
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import cast
from urllib.parse import urlencode, urlsplit

import msgspec
import urllib3
from kubernetes.client import ApiException
from kubernetes.config import ConfigException
from urllib3.exceptions import HTTPError, ReadTimeoutError, SSLError

from kubelapse.base.clock import elapsed
from kubelapse.base.retry import Backoff
from kubelapse.base.times import SECOND, from_datetime
from kubelapse.kube.api import (
    JSON,
    ClusterError,
    ConnectionProblem,
    Query,
    ResponseError,
    Silence,
    response_error,
)
from kubelapse.kube.auth.connection import Connection, connect
from kubelapse.kube.auth.credentials import Credentials
from kubelapse.kube.auth.kubeconfig import KubeconfigError, find_context, reload_context

CONNECT_SECONDS = 10
# Only a read timeout notices a half-open connection. The server ends a sound watch sooner than this.
SILENCE_SECONDS = 90
# Reflectors that are refused together share one new sign-in.
_FRESH_SECONDS = 2
_PROMPT = 2 * SECOND
_READ_SIZE = 256 * 1024
# etcd holds objects of 1.5 MiB at most, and a page has 200 of them.
LARGEST_RESPONSE = 1024 * 2**20
LARGEST_EVENT = 16 * 2**20
# A server that asks for a short pause gets it at once, so that a busy moment leaves no gap.
_PATIENT_TRIES, _SHORT_PAUSE_SECONDS = 3, 5
_LONGEST_PAUSE_SECONDS = 300


class _Status(msgspec.Struct):
    message: str


class Client:
    def __init__(self, kubeconfig: Path | None, context: str | None) -> None:
        self._kubeconfig = kubeconfig
        self.context = find_context(kubeconfig, context)
        self._lock = threading.Lock()
        self._connection: Connection | ConnectionProblem | None = None
        self._credentials: Credentials | None = None
        self._connected_at = 0.0
        # The server's time minus `elapsed`.
        self._server_offset: int | None = None

    def server_time(self) -> int | None:
        return None if self._server_offset is None else elapsed() + self._server_offset

    def authority(self) -> str | None:
        """A digest of the server's address and authority. None if any cluster might have them."""
        cluster, certificates = self.context.cluster, b""
        with suppress(OSError, ValueError):
            if data := cluster.get("certificate-authority-data"):
                certificates = base64.b64decode(data)
            elif path := cluster.get("certificate-authority"):
                certificates = Path(path).read_bytes()
        # As behind `kubectl proxy` or a tunnel.
        if not certificates and urlsplit(cluster["server"]).hostname in ("localhost", "127.0.0.1", "::1"):
            return None
        return sha256(f"{cluster['server']}\0".encode() + certificates).hexdigest()

    def get(self, path: str, query: Query | None = None, accept: str = JSON) -> bytes:
        with self._translating_errors():
            response = self._open(path, query or {}, {"Accept": accept, "Accept-Encoding": "gzip"})
            # One growing buffer takes half the memory of pieces that are joined.
            body = BytesIO()
            for data in response.stream(_READ_SIZE, decode_content=True):
                body.write(data)
                if body.tell() > LARGEST_RESPONSE:
                    response.close()
                    raise ClusterError(
                        f"The answer to {path} is over {LARGEST_RESPONSE >> 20} MiB. Narrow it with -n."
                    )
            return body.getvalue()

    def watch(self, path: str, query: Query, accept: str = JSON) -> Generator[bytes, None, None]:
        with self._translating_errors():
            return self._lines(self._open(path, query, {"Accept": accept}))

    def _lines(self, response: urllib3.BaseHTTPResponse) -> Generator[bytes, None, None]:
        partial = b""
        try:
            with self._translating_errors():
                while data := response.read1(_READ_SIZE):
                    *lines, partial = (partial + data).split(b"\n")
                    yield from filter(None, lines)
                    if len(partial) > LARGEST_EVENT:
                        raise ClusterError(
                            f"A watch event is over {LARGEST_EVENT >> 20} MiB, which no Kubernetes object is."
                        )
        finally:
            response.close()
            response.release_conn()
        if partial.strip():
            raise ClusterError("The watch was cut off in the middle of an event.")

    def _open(self, path: str, query: Query, headers: dict[str, str]) -> urllib3.BaseHTTPResponse:
        target = f"{path}?{urlencode(query)}" if query else path
        for tries in range(_PATIENT_TRIES):
            try:
                return self._request(target, headers)
            except ResponseError as error:
                if not 0 < error.retry_after <= _SHORT_PAUSE_SECONDS:
                    raise
                time.sleep(Backoff().pause_after(tries, error.retry_after))
        return self._request(target, headers)

    def _request(self, target: str, headers: dict[str, str]) -> urllib3.BaseHTTPResponse:
        connection, asked_at = self._connect(), elapsed()
        response = _send(connection, target, headers)
        self._note_date(response.headers.get("Date", ""), asked_at)
        if response.status == 401:
            response.drain_conn()
            response = _send(self._connect(refused=connection), target, headers)
        if response.status == 200:
            return response
        message = _message(response)
        if response.status == 401:
            raise ConnectionProblem(
                f"{connection.server} rejected the credentials of context {self.context.name!r}. "
                "Sign in again, or renew them in the kubeconfig."
            )
        pause = response.headers.get("Retry-After", "")
        raise response_error(
            response.status, message, min(float(pause), _LONGEST_PAUSE_SECONDS) if pause.isdecimal() else 0
        )

    def _note_date(self, date: str, asked_at: int) -> None:
        """An answer that was slow may be dated at any time since the request."""
        if self._server_offset is None or elapsed() - asked_at < _PROMPT:
            with suppress(ValueError):
                # It is cut to the second.
                self._server_offset = from_datetime(parsedate_to_datetime(date)) + SECOND // 2 - elapsed()

    def _connect(self, refused: Connection | None = None) -> Connection:
        with self._lock:
            current = self._connection
            if refused and self._credentials is refused.credentials:
                self._credentials = replace(refused.credentials, expires=0)
            usable = (
                isinstance(current, Connection)
                and not current.is_suspect
                and self._credentials is not None
                and time.time() < self._credentials.expires
            )
            if current is None or (not usable and time.monotonic() - self._connected_at > _FRESH_SECONDS):
                try:
                    if current is not None:
                        self.context = reload_context(self._kubeconfig, self.context)
                    current = connect(self.context, self._credentials)
                    self._credentials = current.credentials
                except (ConnectionProblem, KubeconfigError) as error:
                    current = ConnectionProblem(str(error))
                self._connection, self._connected_at = current, time.monotonic()
            if isinstance(current, ConnectionProblem):
                raise ConnectionProblem(str(current))
            return current

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (HTTPError, OSError, ApiException, ConfigException) as error:
            server = self.context.cluster["server"]
            if isinstance(connection := self._connection, Connection):
                connection.is_suspect = True
                server += f" through the proxy {connection.proxy}" if connection.proxy else ""
            if os.strerror(errno.EMFILE) in str(error):
                raise ConnectionProblem(
                    "kubelapse may open no more files, and needs one for each kind of object in each "
                    "namespace that it records by name or pattern. Record the whole cluster, or fewer "
                    "namespaces, or raise the hard limit on open files (ulimit -Hn)."
                ) from None
            # The library raises an ApiException in place of an SSLError.
            if isinstance(error, SSLError | ApiException):
                raise ConnectionProblem(
                    f"No secure connection to {server}: {_cause(error)}. Check the cluster's "
                    f"certificate-authority and the client certificate of context {self.context.name!r}."
                ) from None
            raise (Silence if isinstance(error, ReadTimeoutError) else ConnectionProblem)(
                f"Cannot reach {server} ({_cause(error)}). Check that the cluster is up, "
                f"your network or VPN, and that {self.context.name!r} is the right context."
            ) from None


def _send(connection: Connection, target: str, headers: dict[str, str]) -> urllib3.BaseHTTPResponse:
    def request() -> urllib3.BaseHTTPResponse:
        url, timeout = connection.server + target, (CONNECT_SECONDS, SILENCE_SECONDS)
        answer = connection.api.call_api("GET", url, connection.headers | headers, _request_timeout=timeout)
        return cast("urllib3.BaseHTTPResponse", answer.response)

    try:
        return request()
    except urllib3.exceptions.ProtocolError:
        # The server may close an idle pooled connection just as we use it.
        return request()


def _message(response: urllib3.BaseHTTPResponse) -> str:
    body = response.read(_READ_SIZE)
    if len(body) == _READ_SIZE:
        response.close()
    try:
        return msgspec.json.decode(body, type=_Status).message
    except (msgspec.DecodeError, UnicodeError):
        return " ".join(body[:200].decode(errors="replace").split()) or str(response.reason)


def _cause(error: BaseException) -> str:
    """The innermost reason, without the object addresses that would make each retry's message differ."""
    if isinstance(error, urllib3.exceptions.ProtocolError):
        return "the connection was cut"
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(getattr(error, "strerror", None) or error or type(error).__name__).lower()
