"""A signal's timer as one run leaves it to the next. Without it, each poll from cron would start over."""

from collections.abc import Iterator
from typing import Any

from msgspec import Raw, Struct, json
from msgspec.structs import asdict, replace

from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import from_json
from kubelapse.base.sharing import Sharing
from kubelapse.incidents.signal import Dependency, RecordId, Signal
from kubelapse.incidents.timer import Timer
from kubelapse.model.causes.advice import advise
from kubelapse.model.causes.briefs import own_brief
from kubelapse.model.causes.causes import Cause, Stated, Worded, count_of
from kubelapse.model.causes.commands import arguments_for
from kubelapse.model.causes.sentences import describe, detail, roots


class SavedTimer(Struct):
    source: RecordId
    # Without its cause, which JSON cannot hold.
    signal: Signal
    dependency: Dependency
    timer: Timer
    # The timer's age when it was saved.
    age: int
    # From the saving to the end of the last poll's validity: time that still counts as observed.
    still_observed: Interval
    # The cause in words, if it is firing. The next poll may fall into a break.
    said: Worded | None = None

    def age_at(self, now: int) -> int:
        start, end = self.still_observed
        return self.age + max(min(now, end) - start, 0)

    @property
    def recalled(self) -> Signal:
        return replace(self.signal, cause=self.said or Cause())


def load_timers(text: str) -> Iterator[SavedTimer]:
    """A wide outage leaves tens of thousands, which say nearly the same. So they share what is equal."""
    shared = Sharing[Any]()
    for raw in from_json(text, list[Raw]):
        saved = json.decode(raw, type=SavedTimer)
        parts = {
            name: shared(part) for name, part in asdict(saved.signal).items() if isinstance(part, str | tuple)
        }
        yield replace(
            saved,
            source=shared(saved.source),
            signal=replace(saved.signal, **parts),
            dependency=shared(saved.dependency),
            said=shared(saved.said),
        )


def in_words(signal: Signal) -> Worded:
    if isinstance(signal.cause, Worded):
        return signal.cause
    found = tuple(Stated(root.reason, detail(root), own_brief(root)) for root in roots(signal.cause))
    cause, workload = signal.cause, signal.workload
    arguments = arguments_for(cause, workload, signal.pod, signal.node)
    return Worded(
        describe(cause), advise(cause, workload), type(cause).__name__, found, count_of(cause), arguments
    )
