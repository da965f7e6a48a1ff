"""What a schedule does with a window that has ended. Here, that is to write one file."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TextIO

from kubelapse.base.errors import KubelapseError
from kubelapse.base.intervals import Interval
from kubelapse.base.locations import Url
from kubelapse.base.times import Clock, to_datetime
from kubelapse.config.schedules import Schedule, Scheduled
from kubelapse.config.targets import Target
from kubelapse.exports.contents import command_for, selection_of, write_verdict
from kubelapse.exports.csv_format import write_csv
from kubelapse.exports.rehearsal import cannot_write, rehearse
from kubelapse.exports.targets import as_text, atomic_file_at, check_support, remove
from kubelapse.history.figures.targets import Targets
from kubelapse.history.resolver import check_filter
from kubelapse.history.tables.cells import read_cells
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.listings import AUDIT
from kubelapse.store import schedules as progress
from kubelapse.store.database import Store
from kubelapse.store.reader import Reader
from kubelapse.store.retention import last_observed

log = logging.getLogger(__name__)

# Writes a window's content, and returns its number of rows.
Write = Callable[[Reader, Interval, TextIO], int]


class WindowResult(NamedTuple):
    """Of a window that the schedule is done with. `problem` is shown, but nothing is tried again."""

    is_delivered: bool = False
    problem: str = ""


class Delivery(ABC):
    """Each has a watermark and a condition of its own, under its name."""

    def __init__(self, schedule: Scheduled, name: str, content: str, place: str) -> None:
        self.schedule = schedule
        self.name = name
        # A dataset's name, or "report".
        self.content = content
        self.place = place

    @abstractmethod
    def check_support(self) -> None:
        """Raises if it can never work, as when a package is missing. It contacts nothing."""

    def rehearse(self) -> None:
        """Raises if it is known that it could not deliver now."""
        self.check_support()

    @abstractmethod
    def deliver(self, store: Store, window: Interval, clock: Clock) -> WindowResult | None:
        """Moves the watermark, or raises. Returns None if another process is busy with the window."""


def file_name(name: str, window: Interval, ending: str) -> str:
    start, end = (f"{to_datetime(moment):%Y%m%dT%H%M%SZ}" for moment in window)
    return f"{name}_{start}_{end}{ending}"


class FileDelivery(Delivery):
    def __init__(
        self, schedule: Scheduled, name: str, content: str, folder: Path | Url, ending: str, write: Write
    ) -> None:
        super().__init__(schedule, name, content, str(folder))
        self._folder = folder
        self._ending = ending
        self._write = write

    def check_support(self) -> None:
        if isinstance(self._folder, Url):
            check_support(self._folder)

    def rehearse(self) -> None:
        rehearse(self._folder, must_remove=bool(self.schedule.keep))

    def deliver(self, store: Store, window: Interval, clock: Clock) -> WindowResult:
        target = self._folder / file_name(self.schedule.name, window, self._ending)
        try:
            outcome = self._publish(store, window, target, clock)
            self._remove_old_files(store, window)
        except OSError as error:
            # A replica that finished the window first has cleared away our unfinished file.
            if isinstance(error, FileNotFoundError) and progress.is_past(store, self.name, window):
                return WindowResult()
            raise KubelapseError(cannot_write(self._folder, error)) from None
        return outcome

    def _publish(self, store: Store, window: Interval, target: Path | Url, clock: Clock) -> WindowResult:
        reader = Reader(store, FULL_ACCESS, clock)
        check_filter(reader, self.schedule.filter)
        if isinstance(target, Path):
            target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file_at(target) as atomic:
            with as_text(atomic.file, self._ending.endswith(".gz")) as text:
                count = self._write(reader, window, text)
            atomic.finish()
            was_too_early = progress.file_path(store, self.name, window.start) == str(target)
            if not was_too_early and atomic.would_overwrite():
                atomic.remove_abandoned()
                return WindowResult(problem=self._pass_over(store, window, target, clock()))
            publish = atomic.publish
            if not isinstance(target, Path):
                # An upload is too slow for a transaction. A replica that does it too sends the same bytes.
                atomic.publish()
                publish = atomic.finish
            if not progress.complete_window(store, self.name, window, str(target), count, clock(), publish):
                return WindowResult()
            atomic.remove_abandoned()
        log.info("export %s: wrote %s (%d rows)", self.name, target, count)
        return WindowResult(is_delivered=True)

    def _pass_over(self, store: Store, window: Interval, target: Path | Url, now: int) -> str:
        """Leaves the window to the file that is there. Returns the problem to show, if it is one."""
        # A restored store observed nothing after its backup. The file is from the store that did.
        is_loss = progress.was_observing(store, window.end)
        if not progress.skip_window(store, self.name, window, now if is_loss else None):
            return ""
        kept = f"{target} already exists with other content, and was kept."
        if not is_loss:
            log.info("export %s: %s That is usual after a restore.", self.name, kept)
            return ""
        problem = (
            f"{kept} The window is skipped for good. If another store writes there too, give each schedule "
            f"a 'name' or a 'to' of its own. For this store's rows, run: {command_for(self.schedule, window)}"
        )
        log.warning("export %s: %s", self.name, problem)
        return problem

    def _remove_old_files(self, store: Store, window: Interval) -> None:
        if not (keep := self.schedule.keep):
            return
        # A gap may be only a clock's mistake, so its files push out no others until it is over.
        for path in progress.files_beyond(store, self.name, keep, before=last_observed(store, window.end)):
            if "://" not in path:
                remove(Path(path))
            elif str(remote := self._folder / path.rpartition("/")[2]) == path:
                # The store has a URL without its credentials, and only the settings have those.
                remove(remote)
            progress.forget_file(store, self.name, path)


def csv_delivery(schedule: Schedule, name: str = "", targets: Sequence[Target] = ()) -> FileDelivery:
    def write(reader: Reader, window: Interval, text: TextIO) -> int:
        selection = selection_of(reader, schedule, window)
        rows = read_cells(reader, selection, Targets(targets))
        return write_csv(text, selection.table, rows, schedule.timezone, schedule.excel)

    ending = ".csv" + (".gz" if schedule.gzip else "")
    return FileDelivery(schedule, name or schedule.name, schedule.dataset.name, schedule.to, ending, write)


def export_deliveries(schedule: Schedule, targets: Sequence[Target]) -> Iterator[Delivery]:
    yield csv_delivery(schedule, targets=targets)
    if schedule.dataset is AUDIT:
        write = partial(write_verdict, schedule)
        yield FileDelivery(schedule, f"{schedule.name} (verdict)", AUDIT.name, schedule.to, ".txt", write)
