"""Picks the rows that a reader needs from a workload that changes all the time."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import compress, count, pairwise
from operator import ne

from kubelapse.base.intervals import Interval
from kubelapse.model.rows import Event
from kubelapse.store.bulk import RawRow
from kubelapse.store.schema import STORED_EVENTS

# Thinning would leave this many of a bucket's rows anyway.
_FEW = 6
_RESUMED = STORED_EVENTS.index(Event.RESUMED)

# The rows' events, and then some of their fields.
Columns = Sequence[list[int | None]]


def changing_rows(columns: Columns) -> list[int]:
    """The positions at which the event or a field is not as in the row before."""
    return _changes(_states(columns), _gap_ends(columns))


def _states(columns: Columns) -> list[RawRow]:
    """Without the fields that never change, which are most of them."""
    events, *fields = columns
    return list(zip(events, *(field for field in fields if field.count(field[0]) < len(field)), strict=True))


def _changes(states: Sequence[RawRow], gap_ends: list[int]) -> list[int]:
    changes = compress(count(), map(ne, states, (None, *states)))
    return sorted({*changes, *gap_ends}) if gap_ends else list(changes)


def _gap_ends(columns: Columns) -> list[int]:
    """The positions of the rows that end a gap. Those are needed even if they change nothing."""
    events = columns[0]
    return [at for at, event in enumerate(events) if event == _RESUMED] if _RESUMED in events else []


def rows_for_chart(times: Sequence[int], columns: Columns, span: Interval, buckets: int) -> Sequence[int]:
    """The positions that a chart of so many equal buckets can show. No state is lost, however brief.

    In each bucket those are the start and end of each state's first stretch, and the start of the last one.
    """
    if len(times) <= _FEW * buckets:
        return range(len(times))
    states, gap_ends = _states(columns), _gap_ends(columns)
    changes = _changes(states, gap_ends)
    times, states = list(map(times.__getitem__, changes)), list(map(states.__getitem__, changes))
    length = span.end - span.start
    edges = [
        0,
        *(bisect_left(times, span.start - (-length * at // buckets)) for at in range(buckets)),
        len(times),
    ]
    kept = {bisect_left(changes, at) for at in gap_ends}
    for low, high in pairwise(edges):
        firsts = dict(zip(reversed(states[low:high]), range(high - 1, low - 1, -1), strict=True)).values()
        kept.update(firsts, (at + 1 for at in firsts), range(max(high - 2, low), high))
    return [changes[at] for at in sorted(kept) if at < len(changes)]
