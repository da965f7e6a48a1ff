"""One workload's rollouts, and how far each got."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, cast

from kubelapse.base.intervals import Interval
from kubelapse.base.times import FOREVER, SECOND, format_duration
from kubelapse.base.words import joined
from kubelapse.history.querying import rows_during, rows_of_note
from kubelapse.history.rows.observed import Answer
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.workloads.rollout_outcomes import in_hindsight
from kubelapse.model.causes.change_sentences import describe_rollout
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.rollout import ROLLOUTS, Outcome, RolloutValues
from kubelapse.model.families import family_of
from kubelapse.model.replicas import ReplicatedValues, counts, updated_replicas
from kubelapse.model.rows import Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

_MOST_CHANGES = 12
_PROGRESS = (
    "generation",
    "observedGeneration",
    "specReplicas",
    "statusReplicas",
    "updatedReplicas",
    "desiredNumberScheduled",
    "updatedNumberScheduled",
)
_time = attrgetter("time")


class Progress(NamedTuple):
    updated: int
    wanted: int


class Rollout(NamedTuple):
    values: RolloutValues
    # From when it was first seen to when it was seen to be over.
    seen: Interval
    # Its last counters. None if the controller was never seen to count them for this template.
    progress: Progress | None

    @property
    def change(self) -> str:
        change = describe_rollout(self.values, _MOST_CHANGES)
        return joined(": ", "rollback" if self.values.isRollback else "", change) + (
            " (reconstructed)" if self.values.reconstructed else ""
        )


def rollouts_during(reader: Reader, workload: Workload, span: Interval) -> Answer[Rollout]:
    """Those that were under way in the span, oldest first."""
    logged = rows_during(reader, ROLLOUTS, Filter(workload=workload), span)
    found = [
        Rollout(values, Interval(values.started or row.time, values.started or row.time), None)
        for row, values in earlier_rollouts(reader, Filter(workload=workload), span)
        if values.outcome == Outcome.UNKNOWN
    ]
    seen_rows = (row for row in logged if row.values and row.values.outcome != Outcome.UNKNOWN)
    if not (steps := sorted(in_hindsight(reader, seen_rows, span.start), key=attrgetter("object_id"))):
        return Answer(found, logged.observed)
    dataset = cast("Dataset[ReplicatedValues]", family_of(workload).dataset)
    fields = tuple(name for name in _PROGRESS if name in dataset.fields)
    rows, observed = rows_of_note(reader, dataset, workload, span, fields), []
    for _, group in groupby(steps, attrgetter("object_id")):
        own = list(group)
        # One that finished before the span can be undone in it.
        if (values := own[-1].values) and (values.ended or FOREVER) + SECOND > span.start:
            end = next((row.time for row in own if row.values and row.values.is_over), FOREVER)
            seen = Interval(values.started or own[0].time, end)
            during = rows[
                max(bisect_left(rows, seen.start, key=_time) - 1, 0) : bisect_right(rows, seen.end, key=_time)
            ]
            observed.append(Rollout(values, seen, _progress(own[-1].uid, during)))
    return Answer(found + sorted(observed, key=attrgetter("seen")), logged.observed)


def earlier_rollouts(reader: Reader, filter: Filter, span: Interval) -> Iterator[tuple[Row, RolloutValues]]:
    """The reconstructed ones that began in the span. Of one workload, also all that were found in it."""
    rows = RowHistory(reader, ROLLOUTS, filter).changes(
        Interval(span.start, FOREVER if filter.workload else span.end)
    )
    seen = set()
    for row in rows:
        if (values := row.values) and values.reconstructed and row.object_id not in seen:
            seen.add(row.object_id)
            if span.start <= (values.started or 0) < span.end or (filter.workload and row.time < span.end):
                yield row, values


def _progress(rollout_uid: str, rows: Sequence[Row[ReplicatedValues]]) -> Progress | None:
    uid, _, generation = rollout_uid.partition("/")
    states = [row.values for row in rows if row.uid == uid and row.values]
    states = [state for state in states if (state.generation or 0) >= int(generation)]
    for state in reversed(states):
        # Until the controller has seen a template, the counters are still those of the one before.
        is_counted = state.template == states[0].template and (state.observedGeneration or 0) >= int(
            generation
        )
        if is_counted and (replicas := counts(state)):
            return Progress(updated_replicas(state), replicas.wanted)
    return None


def time_waited(reader: Reader, workload: Workload, moment: int) -> str:
    """For how long its present rollout has gone on, in words. Empty if that is not known."""
    rows = RowHistory(reader, ROLLOUTS, Filter(workload=workload)).last_known(moment + 1)
    starts = (row.values.started for row in rows if row.values and not row.values.is_over)
    return (
        f"the update has waited for {format_duration(moment - began)}"
        if (began := max(filter(None, starts), default=0))
        else ""
    )
