"""Reads the runs behind the state of a Job or CronJob."""

from kubelapse.base.times import format_duration
from kubelapse.base.words import joined
from kubelapse.collectors.events import WARNINGS
from kubelapse.collectors.pods import POD_OBJECTS
from kubelapse.history.rows.observed import Observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.workloads.explanation import Explanation, Readiness, missing_benefits
from kubelapse.history.workloads.health import State, Status
from kubelapse.history.workloads.runs import latest_runs
from kubelapse.model.datasets.job import BATCH, BatchValues, RunState
from kubelapse.model.records import Resource
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

_MOST_RUNS = 10
_HELPFUL: dict[Resource, str] = {
    POD_OBJECTS: "why a run fails, or whether it has started",
    WARNINGS: "which volume, quota or policy holds a run up",
}


def explain(reader: Reader, workload: Workload, moment: int) -> Explanation:
    filter = Filter(workload=workload)
    reported = next((row.values for row in RowHistory(reader, BATCH, filter).state_at(moment)), None)
    notes = [] if reported else [f"The {workload.kind} was not being observed."]
    return Explanation(
        workload,
        moment,
        Observed(reader, [BATCH], filter, moment),
        reported,
        [*notes, *missing_benefits(reader, workload, _HELPFUL)],
        runs=latest_runs(reader, workload, moment, _MOST_RUNS),
    )


def faults(_: Reader, status: Status, moment: int) -> str:
    """For how long it has been failing. Its health has the cause."""
    values = status.row.values
    if not (isinstance(values, BatchValues) and values.schedule and values.outcome == RunState.FAILED):
        return ""
    if not values.lastSuccess:
        return "no success is on record"
    return f"the last success was {format_duration(moment - values.lastSuccess)} ago"


def readiness(found: Explanation, status: Status) -> Readiness:
    """A Job must have succeeded. A CronJob must be neither failing nor late, and a later run may mend it."""
    assert isinstance(found.reported, BatchValues)
    state, words = status.health
    active = [run for run in found.runs if run.end is None]
    if not found.reported.schedule:
        retrying = active[0].why if active and state is State.RUNNING else ""
        return Readiness(state is State.OK, joined(" — ", words, retrying), has_failed=state is State.FAILED)
    return Readiness(state is State.OK or (state is State.IDLE and not active), words)


def schedule_in_words(values: BatchValues) -> str:
    return joined(" ", values.schedule, values.timeZone and f"in {values.timeZone}")
