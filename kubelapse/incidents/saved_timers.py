"""A signal's timer as one run leaves it to the next. Without it, each poll from cron would start over."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any

from msgspec import Struct, json
from msgspec.structs import asdict, replace

from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import from_json, to_json
from kubelapse.base.packed_lines import pack_lines, unpack_lines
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


class SavedTimers:
    """What the last run left. A wide outage leaves tens of thousands, so they stay packed until needed."""

    def __init__(self, text: str) -> None:
        self._packed = from_json(text, dict[str, str])
        self._by_source: dict[RecordId, list[SavedTimer]] = {}

    def take(self, source: RecordId) -> Sequence[SavedTimer]:
        dataset, _ = source
        if dataset in self._packed:
            for timer in _unpacked(self._packed.pop(dataset)):
                self._by_source.setdefault(timer.source, []).append(timer)
        return self._by_source.pop(source, ())

    def __iter__(self) -> Iterator[SavedTimer]:
        """Those that have not been taken."""
        return chain(*self._by_source.values(), *map(_unpacked, self._packed.values()))


def pack_timers(timers: Iterable[SavedTimer]) -> str:
    """They must come in order of their source."""
    by_dataset = groupby(timers, lambda timer: timer.source[0])
    return to_json({dataset: pack_lines(map(json.encode, own)) for dataset, own in by_dataset})


def _unpacked(text: str) -> Iterator[SavedTimer]:
    """They say nearly the same, and share what is equal."""
    shared = Sharing[Any]()
    for line in unpack_lines(text):
        saved = json.decode(line, type=SavedTimer)
        signal = replace(saved.signal, workload=saved.signal.workload and saved.signal.workload.interned())
        parts = {name: shared(part) for name, part in asdict(signal).items() if isinstance(part, str | tuple)}
        yield replace(
            saved,
            source=shared(saved.source),
            signal=replace(signal, **parts),
            dependency=shared(saved.dependency),
            still_observed=shared(saved.still_observed),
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
