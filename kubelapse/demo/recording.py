"""The demo's file: what a real API server said, and when in the story it said it."""

import lzma
import re
from collections.abc import Callable, Generator, Iterable
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec

from kubelapse.base.times import DAY, from_datetime, to_datetime
from kubelapse.kube.api import JSON, Query, response_error

PATH = Path(__file__).with_name("recording.jsonl.xz")
# Frames before this time are the past. Those from it on end where they began, and repeat.
PAST = 7 * DAY


class Frame(msgspec.Struct, omit_defaults=True):
    """`response` answers a GET, `list` ends a list, `event` came from a watch, `stop` begins a gap."""

    time: int
    kind: Literal["response", "list", "event", "stop"]
    path: str = ""
    status: int = 200
    body: msgspec.Raw = msgspec.field(default_factory=lambda: msgspec.Raw(b"null"))


_TIMESTAMP = re.compile(rb'"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)"')


def retimed(frame: Frame, move: Callable[[int], int]) -> Frame:
    """The frame with each timestamp in its body passed through `move`.

    In the file those count from the start of the story, as the frame's own time does.
    """

    def moved(found: re.Match[bytes]) -> bytes:
        moment = move(from_datetime(datetime.fromisoformat(found[1].decode())))
        return f'"{to_datetime(moment):%Y-%m-%dT%H:%M:%SZ}"'.encode()

    return msgspec.structs.replace(frame, body=msgspec.Raw(_TIMESTAMP.sub(moved, bytes(frame.body))))


def load(path: Path = PATH) -> list[Frame]:
    return msgspec.json.Decoder(Frame).decode_lines(lzma.decompress(path.read_bytes()))


def save(frames: Iterable[Frame], path: Path = PATH) -> None:
    path.write_bytes(lzma.compress(msgspec.json.Encoder().encode_lines(frames), preset=9))


class RecordedApi:
    """Answers each GET with the latest response played so far."""

    def __init__(self) -> None:
        self.responses: dict[str, Frame] = {}

    def get(self, path: str, query: Query | None = None, accept: str = JSON) -> bytes:
        frame = self.responses.get(path)
        if frame is None:
            raise response_error(404, "not in the recording")
        if frame.status != 200:
            raise response_error(frame.status, msgspec.json.decode(frame.body))
        return bytes(frame.body)

    def server_time(self) -> int | None:
        return None

    def watch(self, path: str, query: Query, accept: str = JSON) -> Generator[bytes, None, None]:
        raise response_error(405, "the replay hands events to the collectors itself")
