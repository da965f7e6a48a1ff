"""What shows of a rollout only afterwards: that it was undone, or that it never really stalled."""

from collections.abc import Iterable, Iterator, Sequence

from kubelapse.base.intervals import Interval
from kubelapse.base.times import DAY, MINUTE, SECOND
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.datasets.rollout import ROLLOUTS, Outcome, RolloutValues
from kubelapse.model.families import family_of
from kubelapse.model.replicas import ReplicatedValues
from kubelapse.model.rows import Event, Filter, Row
from kubelapse.store.reader import Reader

RolloutRow = Row[RolloutValues]

# A later return to the template before is a change like any other.
_UNDONE_WITHIN = DAY
_AT_ONCE, _SHORTEST_STALL = 2 * SECOND, MINUTE
_MOST_NAMES = 200


def in_hindsight(reader: Reader, rows: Iterable[RolloutRow], since: int) -> Iterator[RolloutRow]:
    """The rows, which are all from `since` on, with one more for each finished rollout that was undone."""
    rows = list(rows)
    # By the workload's cluster and uid: the last row of its latest rollout, and whether that is a rollback.
    latest: dict[tuple[str, str], tuple[RolloutRow, bool]] = {}
    for row in (*_day_before(reader, rows, since), *rows):
        if not (values := row.values):
            continue
        if values.outcome == Outcome.UNKNOWN:
            yield from [row] if row.time >= since else []
            continue
        key = row.workload.cluster, row.uid.partition("/")[0]
        last, is_rollback = latest.get(key, (None, False))
        if not last or _generation(last) < _generation(row):
            # To undo a rollback is to try again.
            is_rollback = bool(last and not is_rollback and _undoes(reader, row, last))
            if is_rollback and last and last.values and row.time >= since:
                undone = last.values._replace(outcome=Outcome.ROLLED_BACK.value)
                yield last._replace(time=row.time, event=Event.CHANGED, values=undone)
        if not last or _generation(last) <= _generation(row):
            latest[key] = row, is_rollback or bool(values.isRollback)
            values = values._replace(isRollback=True) if is_rollback else values
        if row.time >= since:
            is_false = values.outcome == Outcome.STALLED and _is_passing_stall(reader, row, values)
            yield row._replace(
                values=values._replace(outcome=Outcome.PROGRESSING.value) if is_false else values
            )


def _generation(row: RolloutRow) -> int:
    return int(row.uid.partition("/")[2])


def _day_before(reader: Reader, rows: Sequence[RolloutRow], since: int) -> Iterable[RolloutRow]:
    if not (names := {row.workload.name for row in rows}):
        return ()
    history = RowHistory(reader, ROLLOUTS, Filter(names=tuple(names) if len(names) <= _MOST_NAMES else ()))
    return history.changes(Interval(since - _UNDONE_WITHIN, since))


def _undoes(reader: Reader, row: RolloutRow, earlier: RolloutRow) -> bool:
    """Whether the rollout that begins with the row brings back the template that a finished one replaced."""
    new, old = row.values, earlier.values
    if not (new and old and old.outcome == Outcome.COMPLETE and row.time - earlier.time <= _UNDONE_WITHIN):
        return False
    if new.imagesAfter != old.imagesBefore:
        return False
    reverse = {(change.path, change.after, change.before) for change in old.field_changes}
    if reverse and any(
        (change.path, change.before, change.after) not in reverse for change in new.field_changes
    ):
        return False
    # A rollout names only the template before it, and its changes leave out what could be secret.
    history = RowHistory(reader, family_of(row.workload).dataset, Filter(workload=row.workload))
    return any(
        found.values.template == old.templateBefore
        for found in history.changes(Interval(row.time - SECOND, row.time + SECOND))
        if isinstance(found.values, ReplicatedValues) and found.values.generation == _generation(row)
    )


def _is_passing_stall(reader: Reader, row: RolloutRow, values: RolloutValues) -> bool:
    """A new rollout can look stalled for a moment, by what held up the one before it."""
    if not values.started or row.time - values.started >= _AT_ONCE:
        return False
    history = RowHistory(reader, ROLLOUTS, Filter(workload=row.workload))
    return any(
        later.object_id == row.object_id and later.values and later.values.outcome != Outcome.STALLED
        for later in history.changes(Interval(row.time + 1, row.time + _SHORTEST_STALL))
    )
