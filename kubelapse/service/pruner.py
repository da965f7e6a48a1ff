"""Keeps the store within `retention` and `max_size`, and reports what had to be dropped for that."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence

from kubelapse.base.times import DAY, HOUR, MINUTE, SECOND, Clock, format_duration, format_time, wall_clock
from kubelapse.base.words import listed
from kubelapse.config.settings import Settings
from kubelapse.model.conditions import CollectorCondition, ConditionState, Job, JobKind
from kubelapse.model.datasets.catalog import DATASETS
from kubelapse.model.datasets.placement import PLACEMENTS
from kubelapse.model.datasets.pod import PODS
from kubelapse.store import properties, retention
from kubelapse.store.conditions import put_condition, read_conditions
from kubelapse.store.database import Store
from kubelapse.store.errors import StoreError
from kubelapse.store.lease import running_seals
from kubelapse.store.limits import Limits, put_limits, read_limits
from kubelapse.store.schedules import read_schedules

log = logging.getLogger(__name__)

_STORED = [name for name, dataset in DATASETS.items() if dataset.identity]
_LONGEST_PAUSE = MINUTE
# History grows by this part of its length between prunings.
_SLACK = 1 / 500
# A store over its size loses this part of its time at each step, until it is this full.
_STEP_SHARE, _TARGET = 1 / 10, 0.9
_SWEPT = "texts swept"


def shortening(store: Store, wanted: int, now: int) -> str:
    """What this retention would delete that the store's own keeps. Empty if nothing."""
    with store.reading() as connection:
        present = read_limits(connection).retention
    start = min(filter(None, (retention.oldest(store, name) for name in _STORED)), default=now)
    if start >= now - wanted or wanted > present:
        return ""
    return (
        f"A 'retention' of {format_duration(wanted)} is shorter than the store had. "
        f"It will delete {format_duration(now - wanted - start)} of history, "
        f"from {format_time(start)} to {format_time(now - wanted)}."
    )


class Pruner:
    def __init__(
        self, store: Store, settings: Settings, stop: threading.Event, clock: Clock = wall_clock
    ) -> None:
        self._store = store
        given = {name: getattr(settings, name) for name in Limits._fields}
        # Those that this process has yet to make the store's.
        self._given = {name: value for name, value in given.items() if value is not None}
        self._limits = Limits(**self._given)
        self._stop = stop
        self._clock = clock

    def run_forever(self, is_recording: Callable[[], bool]) -> None:
        """A process that only stands by has no say in what is kept."""
        last_failure = ""
        while not self._stop.is_set():
            if not is_recording():
                self._stop.wait(1)
                continue
            try:
                self.run_once()
                last_failure = ""
            except StoreError as error:
                if str(error) != last_failure:
                    log.warning("retention: %s", error)
                last_failure = str(error)
            self._stop.wait(max(min(self._limits.retention // 10, _LONGEST_PAUSE), SECOND) / SECOND)

    def run_once(self) -> None:
        for _ in self._work():
            if self._stop.is_set():
                return

    def _work(self) -> Iterator[None]:
        if not self._adopt_limits(self._clock()):
            return
        kept = self._limits.retention
        now = self._proven_time(min(DAY, kept // 10))
        # Warned of a day ahead, where the retention is long enough for that.
        cut = self._allowed(now - kept, _STORED, notice=min(DAY, kept // 4))
        starts = self._starts(_STORED)
        if due := [name for name, start in starts.items() if start < cut - kept * _SLACK]:
            # One without rows still has observed intervals.
            due += (name for name in _STORED if name not in starts)
            yield from self._prune(due, cut, sweep_after=min(DAY, kept // 10))
        if self._store.can_shrink and self._store.size() > self._limits.max_size:
            yield from self._shrink()

    def _proven_time(self, trial: int) -> int:
        """A gap may be only a clock's mistake, so it makes nothing old until it has been over for `trial`."""
        now = self._clock()
        last = retention.last_observed(self._store, by=now - trial)
        return now if last == now - trial else last

    def _adopt_limits(self, now: int) -> bool:
        """False if it has just said what a shorter retention will delete. That leaves a round to object."""
        with self._store.reading() as connection:
            before, was_set = read_limits(connection), properties.get(connection, "retention")
        limits = self._limits = before._replace(**self._given)
        if self._given and (limits != before or not was_set):
            with self._store.writing() as connection:
                put_limits(connection, **self._given)
        self._given = {}
        if limits.retention >= before.retention or not (
            words := shortening(self._store, limits.retention, now)
        ):
            return True
        self._report(JobKind.RETENTION, words)
        return not was_set

    def _shrink(self) -> Iterator[None]:
        def is_small_enough() -> bool:
            return self._store.size() <= _TARGET * self._limits.max_size

        for datasets in ([PODS.name], [PLACEMENTS.name], _STORED):
            while not is_small_enough() and (starts := self._starts(datasets)):
                start, end = min(starts.values()), self._sealed()
                wanted = min(start + max(int((end - start) * _STEP_SHARE), MINUTE), end)
                cut = self._allowed(wanted, datasets)
                if cut < wanted:
                    return
                if cut - start < MINUTE:
                    break
                yield from self._prune(
                    [name for name in datasets if starts.get(name, cut) < cut], cut, sweep_after=0
                )
                what = datasets[0] if len(datasets) == 1 else "all history"
                self._report(
                    JobKind.STORE_SIZE,
                    f"To stay under 'max_size', {what} before {format_time(cut)} was dropped.",
                )
        if self._store.size() > self._limits.max_size:
            self._report(
                JobKind.STORE_SIZE,
                "The present state alone is over 'max_size'. Raise it, or record fewer namespaces.",
            )

    def _prune(self, datasets: Sequence[str], cut: int, sweep_after: int) -> Iterator[None]:
        for name in datasets:
            yield from retention.prune(self._store, name, cut)
        with self._store.reading() as connection:
            swept = int(properties.get(connection, _SWEPT) or 0)
        if abs(self._clock() - swept) >= sweep_after:
            yield from retention.sweep_texts(self._store)
            with self._store.writing() as connection:
                properties.put(connection, _SWEPT, self._clock())
        yield from retention.give_space_back(self._store)

    def _starts(self, datasets: Sequence[str]) -> dict[str, int]:
        return {name: start for name in datasets if (start := retention.oldest(self._store, name))}

    def _sealed(self) -> int:
        """The earliest seal among running recorders, which may still write anywhere after it."""
        return min(running_seals(self._store, self._clock()), default=self._clock())

    def _allowed(self, cut: int, datasets: Sequence[str], notice: int = 0) -> int:
        """How far to prune now. Rows that a schedule still needs go only after a round with a warning."""
        cut = min(cut, self._sealed())
        # The store's schedules, since another process may be the one that runs them.
        behind = [
            schedule
            for schedule in read_schedules(self._store)
            if schedule.watermark < cut + notice and (schedule.dataset in datasets or len(datasets) > 1)
        ]
        if not behind:
            return cut
        names = listed(schedule.name for schedule in behind)
        was_warned = self._report(
            JobKind.RETENTION,
            f"Old rows are being dropped that {names} has yet to export. "
            "Mend the schedule, raise 'retention' and 'max_size', "
            "or drop it with 'kubelapse export --forget NAME'.",
        )
        return cut if was_warned else min(cut, *(schedule.watermark for schedule in behind))

    def _report(self, kind: JobKind, message: str) -> bool:
        """Logs and stores the message. Returns whether it had been reported already."""
        now, subject = self._clock(), Job(kind)
        was_reported = any(
            (condition.subject, condition.message) == (subject, message)
            for condition in read_conditions(self._store, now)
        )
        if not was_reported:
            log.warning("%s: %s", subject, message)
        with self._store.writing() as connection:
            put_condition(
                connection,
                CollectorCondition(subject, ConditionState.AT_LIMIT, message),
                now,
                now + DAY + HOUR,
            )
        return was_reported
