"""How far each schedule has come, and which files are its own."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, delete, insert, literal, or_, select, update

from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import names_from_json, to_json
from kubelapse.config.cadence import Cron, Every
from kubelapse.model.conditions import CollectorCondition, Job, JobKind
from kubelapse.store.conditions import put_condition
from kubelapse.store.database import Store
from kubelapse.store.schema import export_files, observed, schedules

# Before the settings file of a process that keeps running.
_RUNNING = "running:"
# In place of the path of a file that was not written.
_SKIPPED = ""


class ScheduleProgress(NamedTuple):
    """How far a schedule has come. Its next window is from `watermark` to `due`."""

    name: str
    watermark: int
    due: int
    # The dataset and the cadence, in words.
    about: str
    dataset: str
    # Its folder or URL, and its filters in words. None until a process has said what they are.
    place: str | None
    filters: str | None
    is_removed: bool


class ExportFile(NamedTuple):
    since: int
    until: int
    path: str
    rows: int
    written: int


def next_window(store: Store, name: str, dataset: str, cadence: Cron | Every, now: int) -> Interval:
    """The first window that has no file yet. A schedule not seen before starts with the one in progress."""
    about, after = f"{dataset}, {cadence}", cadence.after
    query = select(schedules).filter_by(name=name)
    with store.reading() as connection:
        known = connection.execute(query).first()
    if known and (known.due, known.about, known.dataset, known.removed) == (
        after(known.watermark),
        about,
        dataset,
        None,
    ):
        return Interval(known.watermark, known.due)
    with store.writing() as connection:
        known = connection.execute(query).first()
        start = known.watermark if known else cadence.at_or_before(now)
        statement = (
            update(schedules).filter_by(name=name)
            if known
            else insert(schedules).values(name=name, watermark=start)
        )
        connection.execute(statement.values(due=after(start), about=about, dataset=dataset, removed=None))
        return Interval(start, after(start))


def note_settings(
    store: Store, wanted: Mapping[str, tuple[str, str]], file: str, keeps_running: bool, now: int
) -> None:
    """Stores what a starting process has in its settings, and marks as removed what it should have had.

    `wanted` has each schedule's place and filters, by name. If another running process has a
    marked one, that process takes the mark off again at once.
    """
    known = {schedule.name for schedule in read_schedules(store) if not schedule.is_removed}
    if not known:
        return
    origin = schedules.c.settings_file
    was_running = or_(origin.is_(None), origin.startswith(_RUNNING))
    should_have = or_(origin.in_((file, _RUNNING + file)), and_(was_running, literal(keeps_running)))
    absent = schedules.c.name.in_(known - wanted.keys())
    with store.writing() as connection:
        connection.execute(update(schedules).where(absent, should_have).values(removed=now))
        for name, (place, filters) in wanted.items():
            described = (
                update(schedules)
                .filter_by(name=name)
                .values(
                    place=place,
                    filters=filters,
                    settings_file=_RUNNING + file if keeps_running else file,
                )
            )
            connection.execute(described)


def read_schedules(store: Store) -> list[ScheduleProgress]:
    with store.reading() as connection:
        return [
            ScheduleProgress(
                row.name,
                row.watermark,
                row.due,
                row.about,
                row.dataset,
                row.place,
                row.filters,
                row.removed is not None,
            )
            for row in connection.execute(select(schedules).order_by(schedules.c.name))
        ]


def forget_schedule(store: Store, name: str) -> None:
    """Removes the schedule from the store. The files that it wrote stay."""
    with store.writing() as connection:
        connection.execute(delete(export_files).filter_by(schedule=name))
        connection.execute(delete(schedules).filter_by(name=name))
        put_condition(connection, CollectorCondition(Job(JobKind.EXPORT, name)), 0)


def _is_done(name: str) -> ColumnElement[bool]:
    """True of the schedule's files, except those that it wrote too early because a clock was ahead."""
    watermark = select(schedules.c.watermark).filter_by(name=name).scalar_subquery()
    return and_(export_files.c.schedule == name, export_files.c.since < watermark)


def skipped_windows(store: Store, name: str) -> list[Interval]:
    """Those that have no file, since another was in the way. Newest first."""
    query = select(*export_files.c["since", "until"]).where(_is_done(name), export_files.c.path == _SKIPPED)
    with store.reading() as connection:
        return [Interval(*row) for row in connection.execute(query.order_by(export_files.c.since.desc()))]


def latest_files(store: Store, name: str, limit: int) -> list[ExportFile]:
    query = select(*export_files.c[ExportFile._fields]).where(_is_done(name), export_files.c.path != _SKIPPED)
    with store.reading() as connection:
        return [
            ExportFile(*row)
            for row in connection.execute(query.order_by(export_files.c.since.desc()).limit(limit))
        ]


def file_path(store: Store, name: str, since: int) -> str | None:
    with store.reading() as connection:
        path: str | None = connection.scalar(
            select(export_files.c.path).filter_by(schedule=name, since=since)
        )
        return path


def complete_window(
    store: Store, name: str, window: Interval, path: str, rows: int, now: int, publish: Callable[[], None]
) -> bool:
    """Publishes the file and moves the watermark as one step, unless another process got there first."""
    with store.writing() as connection:
        if not _move_past(connection, name, window):
            return False
        _note_file(connection, name, ExportFile(*window, path, rows, now))
        publish()
        return True


def skip_window(store: Store, name: str, window: Interval, noted_at: int | None) -> bool:
    """Moves the watermark with no file of the schedule's own, unless another process got there first."""
    with store.writing() as connection:
        if (has_moved := _move_past(connection, name, window)) and noted_at is not None:
            _note_file(connection, name, ExportFile(*window, _SKIPPED, 0, noted_at))
        return has_moved


def _note_file(connection: Connection, name: str, file: ExportFile) -> None:
    connection.execute(delete(export_files).filter_by(schedule=name, since=file.since))
    connection.execute(insert(export_files).values(schedule=name, **file._asdict()))


def is_past(store: Store, name: str, window: Interval) -> bool:
    with store.reading() as connection:
        return bool(connection.scalar(select(schedules.c.watermark).filter_by(name=name)) != window.start)


def claim_window(store: Store, name: str, window: Interval, during: Interval) -> list[str] | None:
    """Keeps other processes from mailing it for a while. Returns who has it, or None if it is taken."""
    is_free = or_(schedules.c.claimed_until.is_(None), schedules.c.claimed_until <= during.start)
    claim = update(schedules).filter_by(name=name, watermark=window.start).where(is_free)
    with store.writing() as connection:
        found = connection.execute(
            claim.values(claimed_until=during.end).returning(schedules.c.reached)
        ).first()
    return None if found is None else names_from_json(found.reached)


def release_window(store: Store, name: str, window: Interval, reached: Iterable[str]) -> None:
    """Ends a claim after a failed try, and notes the recipients who need no other."""
    claimed = update(schedules).filter_by(name=name, watermark=window.start)
    with store.writing() as connection:
        connection.execute(claimed.values(claimed_until=None, reached=to_json(sorted(reached))))


def _move_past(connection: Connection, name: str, window: Interval) -> bool:
    moved = (
        update(schedules)
        .filter_by(name=name, watermark=window.start)
        .values(watermark=window.end, claimed_until=None, reached=None)
    )
    return bool(connection.execute(moved).rowcount)


def was_observing(store: Store, moment: int) -> bool:
    """Whether anything at all was being observed just before that time."""
    covers = observed.c.since < moment, or_(observed.c.until.is_(None), observed.c.until >= moment)
    with store.reading() as connection:
        return connection.execute(select(observed).where(*covers).limit(1)).first() is not None


def is_watching(store: Store) -> bool:
    with store.reading() as connection:
        return (
            connection.execute(select(observed).where(observed.c.until.is_(None)).limit(1)).first()
            is not None
        )


def files_beyond(store: Store, name: str, keep: int, before: int) -> list[str]:
    """The paths of the schedule's files that begin before that time, except for the newest `keep`."""
    query = select(export_files.c.path).where(
        _is_done(name), export_files.c.since < before, export_files.c.path != _SKIPPED
    )
    with store.reading() as connection:
        return list(connection.scalars(query.order_by(export_files.c.since.desc()).offset(keep)))


def forget_file(store: Store, name: str, path: str) -> None:
    with store.writing() as connection:
        connection.execute(delete(export_files).filter_by(schedule=name, path=path))
