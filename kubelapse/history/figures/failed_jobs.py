"""The Jobs and CronJobs that failed or were late in a period."""

from typing import NamedTuple

from kubelapse.base.intervals import Interval
from kubelapse.base.words import joined
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.workloads.health import Health, State, health_of
from kubelapse.history.workloads.runs import runs_during
from kubelapse.model.causes.jobs import why_failed
from kubelapse.model.datasets.job import BATCH, JOBS, RunState
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


class FailedJob(NamedTuple):
    # The last that was wrong with it.
    why: str
    # Of the runs that ended in the period.
    failed: int
    finished: int


def failed_jobs(reader: Reader, filter: Filter, span: Interval) -> dict[Workload, FailedJob] | None:
    """Most failures first. None if there was no Job or CronJob. It reads no healthy one's runs."""
    rows = list(RowHistory(reader, BATCH, filter).rows(*span))
    # A CronJob never shows a failure that was mended between two polls. Its last failed Job does.
    others = [state.value for state in RunState if state is not RunState.FAILED]
    troubles = {
        row.workload: Health(State.FAILED, why_failed(run.reason, run.detail))
        for row in RowHistory(reader, JOBS, filter, unless=("state", others)).last_known(span.end)
        if (run := row.values) and run.cronJob and (run.finished or 0) >= span.start
    }
    troubles |= {
        row.workload: Health(state, joined("; ", why_failed(values.reason, values.detail), values.lateDetail))
        for row in rows
        if (values := row.values) and (state := health_of(values).state) in (State.FAILED, State.LATE)
    }
    found = {}
    for workload, health in troubles.items():
        runs = runs_during(reader, workload, span)
        ends = [run.values.state for run in runs if span.start <= (run.values.finished or 0) < span.end]
        # A Job that failed before the period has had its line.
        if ends or health.state is State.LATE or workload.kind == "CronJob":
            found[workload] = FailedJob(health.detail, ends.count(RunState.FAILED), len(ends))
    return dict(sorted(found.items(), key=lambda item: (-item[1].failed, item[0]))) if rows else None
