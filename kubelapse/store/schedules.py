"""How far each schedule has come, and which files are its own."""

from collections.abc import Callable
from pathlib import Path

from sqlalchemy import delete, insert, select, update

from kubelapse.model.rows import Span
from kubelapse.store.database import Store
from kubelapse.store.schema import export_files, schedules


def watermark(store: Store, name: str, first: Callable[[], int]) -> int:
    """The start of the schedule's next window. A schedule not seen before starts at `first()`."""
    query = select(schedules.c.watermark).filter_by(name=name)
    with store.reading() as connection:
        known: int | None = connection.scalar(query)
    if known is not None:
        return known
    with store.writing() as connection:
        if connection.scalar(query) is None:
            connection.execute(insert(schedules).values(name=name, watermark=first()))
        return int(connection.execute(query).scalar_one())


def complete_window(
    store: Store, name: str, window: Span, path: Path, rows: int, now: int, publish: Callable[[], None]
) -> bool:
    """Publishes the file and moves the watermark as one step, unless another process got there first."""
    with store.writing() as connection:
        moved = update(schedules).filter_by(name=name, watermark=window.start).values(watermark=window.end)
        if not connection.execute(moved).rowcount:
            return False
        connection.execute(
            insert(export_files).values(
                schedule=name, since=window.start, until=window.end, path=str(path), rows=rows, written=now
            )
        )
        publish()
        return True


def files_beyond(store: Store, name: str, keep: int) -> list[Path]:
    """The schedule's files but for the newest `keep`."""
    query = select(export_files.c.path).filter_by(schedule=name).order_by(export_files.c.since.desc())
    with store.reading() as connection:
        return [Path(path) for path in connection.scalars(query.offset(keep))]


def forget_file(store: Store, name: str, path: Path) -> None:
    with store.writing() as connection:
        connection.execute(delete(export_files).filter_by(schedule=name, path=str(path)))
