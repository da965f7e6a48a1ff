"""Tells whether a watch's events come on time. A connection can stall, and then simply go on."""

import time
from datetime import datetime

from msgspec import Struct, field

from kubelapse.kube.api import Api, decode
from kubelapse.kube.api_types import moment
from kubelapse.model.times import SECOND, Clock

# An event is stamped when it arrives. If that can be later than this, the time before it was not observed.
LATE_SECONDS = 10


class _Write(Struct):
    time: datetime | None = None


class _Metadata(Struct):
    managedFields: list[_Write] | None = None


class _Object(Struct):
    metadata: _Metadata = field(default_factory=_Metadata)


class _Event(Struct):
    type: str = ""
    object: _Object = field(default_factory=_Object)


class Lateness:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api = api
        self._clock = clock
        self._overdue_at = 0.0
        self._resumed_at: float | None = None
        self.note_heard()

    def note_heard(self) -> None:
        """All that has happened until now has arrived."""
        self.heard_at, self._heard = self._clock(), time.monotonic()

    def note_request(self, lasts_seconds: float, follows_a_break: bool) -> None:
        now = time.monotonic()
        self._overdue_at = now + lasts_seconds + LATE_SECONDS / 2
        self._resumed_at = now if follows_a_break else None

    def note_end(self) -> None:
        """The server has ended the request, so it had nothing more to send. It may have done so long ago."""
        if time.monotonic() < self._overdue_at:
            self.note_heard()

    def is_late(self, line: bytes) -> bool:
        """If not, the event counts as heard."""
        now = time.monotonic()
        if (quiet := now - self._heard) > LATE_SECONDS:
            event = decode(line, _Event)
            if event.type == "ERROR":
                return False
            age = self._age(event)
            if age is not None and age < quiet + 1:
                if age > LATE_SECONDS:
                    return True
            elif now > self._overdue_at or (self._resumed_at and now - self._resumed_at < LATE_SECONDS / 2):
                # Nothing dates it, and it may have waited. A bookmark alone loses nothing.
                return event.type != "BOOKMARK"
        self.note_heard()
        return False

    def _age(self, event: _Event) -> float | None:
        """Seconds since the object's last write. A deletion and a write through /scale leave no time."""
        written = (moment(write.time) for write in event.object.metadata.managedFields or ())
        last, server_now = max(filter(None, written), default=None), self._api.server_time()
        return (server_now - last) / SECOND if last and server_now else None
