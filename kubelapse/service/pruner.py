"""Keeps the store within `retention` and `max_size`, and reports what had to be dropped for that."""

import logging
import threading
from collections.abc import Iterator, Sequence

from kubelapse.config.settings import Settings
from kubelapse.model.conditions import CollectorCondition, ConditionState, Job, JobKind
from kubelapse.model.datasets import DATASETS
from kubelapse.model.placement import PLACEMENTS
from kubelapse.model.pod import PODS
from kubelapse.model.times import DAY, HOUR, MINUTE, SECOND, Clock, format_time, wall_clock
from kubelapse.model.words import listed
from kubelapse.store import properties, retention
from kubelapse.store.conditions import put_condition, read_conditions
from kubelapse.store.database import Store
from kubelapse.store.errors import StoreError
from kubelapse.store.lease import running_seals
from kubelapse.store.schedules import read_schedules

log = logging.getLogger(__name__)

_STORED = [name for name, dataset in DATASETS.items() if dataset.identity]
_LONGEST_PAUSE = MINUTE
# History grows by this part of its length between prunings.
_SLACK = 1 / 500
# A store over its size loses this part of its time at each step, until it is this full.
_STEP_SHARE, _TARGET = 1 / 10, 0.9
_SWEPT = "texts swept"


class Pruner:
    def __init__(
        self, store: Store, settings: Settings, stop: threading.Event, clock: Clock = wall_clock
    ) -> None:
        self._store = store
        self._settings = settings
        self._stop = stop
        self._clock = clock

    def run_forever(self) -> None:
        last_failure = ""
        while not self._stop.is_set():
            try:
                self.run_once()
                last_failure = ""
            except StoreError as error:
                if str(error) != last_failure:
                    log.warning("retention: %s", error)
                last_failure = str(error)
            self._stop.wait(max(min(self._settings.retention // 10, _LONGEST_PAUSE), SECOND) / SECOND)

    def run_once(self) -> None:
        for _ in self._work():
            if self._stop.is_set():
                return

    def _work(self) -> Iterator[None]:
        now, kept = self._clock(), self._settings.retention
        # Warned of a day ahead, where the retention is long enough for that.
        cut = self._allowed(now - kept, _STORED, notice=min(DAY, kept // 4))
        if due := [name for name, start in self._starts(_STORED).items() if start < cut - kept * _SLACK]:
            yield from self._prune(due, cut, sweep_after=min(DAY, kept // 10))
        if self._store.can_shrink and self._store.size() > self._settings.max_size:
            yield from self._shrink()

    def _shrink(self) -> Iterator[None]:
        def is_small_enough() -> bool:
            return self._store.size() <= _TARGET * self._settings.max_size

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
        if self._store.size() > self._settings.max_size:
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
