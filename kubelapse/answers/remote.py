"""Asks a running kubelapse over its API."""

import codecs
import getpass
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
import requests
import tzlocal
from requests.auth import HTTPBasicAuth

from kubelapse.answers.actions import Action
from kubelapse.answers.printout import CELLS_MEDIA_TYPE, MEDIA_TYPE, ZONE_HEADER, Printout
from kubelapse.answers.questions import Question
from kubelapse.base.errors import KubelapseError, UsageError
from kubelapse.base.locations import Url
from kubelapse.config.settings import Settings

_CONNECT_SECONDS = 10
_PIECE_BYTES = 2**20


class _Refusal(msgspec.Struct):
    error: str


class Remote:
    def __init__(self, server: str, settings: Settings, read_seconds: float = 300) -> None:
        """`read_seconds` may pass between two pieces of an answer."""
        self._timeout = _CONNECT_SECONDS, read_seconds
        self._root = server.rstrip("/").removesuffix("/api/v1")
        self._shown = str(Url(self._root))
        self._password = settings.reveal_password()

    def printout(self, question: Question) -> Printout:
        with self._get(question, MEDIA_TYPE) as response:
            return msgspec.json.decode(response.content, type=Printout)

    def perform(self, action: Action) -> Printout:
        body = msgspec.to_builtins(action)
        with self._send("POST", action.command, "application/json", json=body) as response:
            return msgspec.json.decode(response.content, type=Printout)

    @contextmanager
    def csv(self, question: Question) -> Iterator[Iterator[tuple[str, int]]]:
        """The text in pieces, each with its number of rows."""
        with self._get(question, "text/csv") as response:
            yield _with_rows(self._text_of(response))

    def cells(self, question: Question, columns: Sequence[str]) -> Iterator[tuple[object, ...]]:
        """An export's rows, with these columns. A server of another release can have more, or fewer."""
        with self._get(question, CELLS_MEDIA_TYPE) as response:
            lines = response.iter_lines(_PIECE_BYTES)
            names = msgspec.json.decode(next(lines, b""), type=list[str])
            places = [names.index(name) if name in names else None for name in columns]
            for line in lines:
                for row in msgspec.json.decode(line, type=list[list[object]]):
                    yield tuple(None if at is None else row[at] for at in places)

    def _text_of(self, response: requests.Response) -> Iterator[str]:
        # Its errors are OSErrors, which whoever writes the file would take for their own.
        with self._explaining():
            yield from codecs.iterdecode(response.iter_content(None), "utf-8")

    def _get(self, question: Question, wanted: str) -> AbstractContextManager[requests.Response]:
        given = msgspec.to_builtins(question)
        ending = f"/{quote(given.pop(question.in_path), safe='')}" if question.in_path else ""
        parameters = {
            key: "true" if value is True else value for key, value in given.items() if value is not False
        }
        return self._send("GET", question.command + ending, wanted, params=parameters)

    @contextmanager
    def _send(self, method: str, path: str, wanted: str, **content: Any) -> Iterator[requests.Response]:
        with (
            self._explaining(),
            requests.request(
                method,
                f"{self._root}/api/v1/{path}",
                **content,
                headers={"Accept": wanted, ZONE_HEADER: _zone_name()},
                auth=HTTPBasicAuth(user_name().encode(), self._password.encode())
                if self._password or method == "POST"
                else None,
                timeout=self._timeout,
                allow_redirects=False,
                stream=True,
            ) as response,
        ):
            if response.status_code != 200 or not response.headers.get("Content-Type", "").startswith(wanted):
                raise self._error(response)
            yield response

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except requests.exceptions.SSLError:
            raise KubelapseError(
                f"Cannot make a secure connection to {self._shown}. "
                "For a private authority, set REQUESTS_CA_BUNDLE."
            ) from None
        except (requests.exceptions.ChunkedEncodingError, msgspec.DecodeError):
            raise KubelapseError(
                f"The answer of {self._shown} broke off. Try again, and see its log."
            ) from None
        except requests.RequestException:
            raise KubelapseError(
                f"No answer from {self._shown}. Check --server and KUBELAPSE_SERVER."
            ) from None

    def _error(self, response: requests.Response) -> KubelapseError:
        status = response.status_code
        try:
            said = msgspec.json.decode(response.content, type=_Refusal).error
            return UsageError(said) if status == 400 else KubelapseError(said)
        except msgspec.DecodeError:
            pass
        if status == 401:
            which = "another" if self._password else "a"
            return KubelapseError(f"{self._shown} wants {which} password. Set KUBELAPSE_PASSWORD.")
        if status in (403, 429) and response.headers.get("Content-Type", "").startswith("text/plain"):
            return KubelapseError(f"{self._shown} refused: {response.text[:200]}")
        if response.is_redirect:
            return KubelapseError(
                f"{self._shown} redirects elsewhere, perhaps to a sign-in page or to https. "
                "Give the final address."
            )
        return KubelapseError(
            f"{self._shown} answered {status}, and not as kubelapse's API does. "
            "Give the dashboard's address, of this release or a later one."
        )


def _with_rows(pieces: Iterable[str]) -> Iterator[tuple[str, int]]:
    # The header is no row, and a line end inside quotes ends none.
    header, is_quoted = 1, False
    for text in pieces:
        parts = text.split('"')
        yield text, sum(part.count("\n") for part in parts[is_quoted::2]) - header
        header, is_quoted = 0, is_quoted != (len(parts) % 2 == 0)


def user_name() -> str:
    """Of whoever runs the command. A container's user can have none."""
    with suppress(KeyError, OSError):
        return getpass.getuser().replace(":", " ")
    return "unknown"


def _zone_name() -> str:
    """This machine's. One that has no name, such as TZ=UTC-3, is given as its present offset."""
    now = datetime.now().astimezone()
    with suppress(ZoneInfoNotFoundError, ValueError):
        if (name := tzlocal.get_localzone_name()) and now.astimezone(
            ZoneInfo(name)
        ).utcoffset() == now.utcoffset():
            return name
    return f"{now:%z}"
