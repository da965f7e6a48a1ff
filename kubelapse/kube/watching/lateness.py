"""Tells whether a watch's events come on time. A connection can stall, and then simply go on."""

import threading
import time
from collections.abc import Callable
from datetime import datetime

from msgspec import Struct, field

from kubelapse.base.times import SECOND, Clock
from kubelapse.kube.api import Api, decode
from kubelapse.kube.objects.api_types import moment
from kubelapse.model.pipeline.observations import Observation

# An event is stamped when it arrives. If that can be later than this, the time before it was not observed.
LATE_SECONDS = 10
# Events that were held up come together, within this time.
BURST_SECONDS = 0.5
# The server cuts its times to the second.
_SLACK_SECONDS = 2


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
        self._heard = self._clock(), time.monotonic()
        # When an event that nothing dates ended a quiet. Those behind it may yet show that it was late.
        self._doubted: tuple[int, float] | None = None

    @property
    def is_in_doubt(self) -> bool:
        return self._doubted is not None and time.monotonic() < self._doubted[1] + BURST_SECONDS

    @property
    def heard_at(self) -> int:
        self._settle_doubt()
        return self._heard[0]

    def _settle_doubt(self) -> None:
        if self._doubted and not self.is_in_doubt:
            self._heard, self._doubted = self._doubted, None

    def note_request(self, lasts_seconds: float, follows_a_break: bool) -> None:
        now = time.monotonic()
        self._overdue_at = now + lasts_seconds + LATE_SECONDS / 2
        self._resumed_at = now if follows_a_break else None

    def note_end(self) -> None:
        """The server has ended the request, so it had nothing more to send. It may have done so long ago."""
        if time.monotonic() < self._overdue_at:
            self.note_heard()

    def is_late(self, line: bytes) -> bool:
        self._settle_doubt()
        now = time.monotonic()
        if (quiet := now - self._heard[1]) > LATE_SECONDS:
            event = decode(line, _Event)
            if event.type == "ERROR":
                return False
            age = self._age(event)
            if age is None or age > quiet - _SLACK_SECONDS:
                # That is the time of an earlier write, so nothing dates this one.
                return self._may_have_waited(event, now)
            if age > LATE_SECONDS:
                self._doubted = None
                return True
        self.note_heard()
        return False

    def _may_have_waited(self, event: _Event, now: float) -> bool:
        if now > self._overdue_at or (self._resumed_at and now - self._resumed_at < LATE_SECONDS / 2):
            # A bookmark alone loses nothing.
            return event.type != "BOOKMARK"
        self._doubted = self._doubted or (self._clock(), now)
        return False

    def _age(self, event: _Event) -> float | None:
        """Seconds since the object's last write. Deleting, scaling or only removing fields leaves no time."""
        written = (moment(write.time) for write in event.object.metadata.managedFields or ())
        last, server_now = max(filter(None, written), default=None), self._api.server_time()
        return (server_now - last) / SECOND if last and server_now else None


class HeldBack:
    """Keeps observations for a moment, while it is in doubt whether they came on time."""

    def __init__(self, emit: Callable[[Observation], None]) -> None:
        self._emit = emit
        self._held: list[Observation] = []
        self._lock = threading.Lock()

    def hold(self, observation: Observation) -> None:
        with self._lock:
            if not self._held:
                timer = threading.Timer(BURST_SECONDS, self.release)
                timer.daemon = True
                timer.start()
            self._held.append(observation)

    def release(self) -> None:
        with self._lock:
            while self._held:
                self._emit(self._held.pop(0))

    def drop(self) -> None:
        with self._lock:
            self._held.clear()
