"""The runs of a Job or CronJob."""

from collections.abc import Iterable
from typing import NamedTuple

from kubelapse.base.intervals import Interval
from kubelapse.base.times import DAY, HOUR
from kubelapse.base.words import joined
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.causes.jobs import why_failed
from kubelapse.model.datasets.job import BATCH, JOBS, RunState, RunValues
from kubelapse.model.datasets.pod import pod_name
from kubelapse.model.rows import Event, Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

# Of a run that had not finished when it was last seen.
DELETED, UNKNOWN = "deleted", "unknown"


class Run(NamedTuple):
    name: str
    # As last seen, but for the two states above.
    values: RunValues
    # When it finished, or was last seen.
    end: int | None

    @property
    def why(self) -> str:
        values = self.values
        if values.state == RunState.FAILED:
            return why_failed(values.reason, values.detail)
        lead = {DELETED: "deleted before it finished", UNKNOWN: "its end was not observed"}.get(values.state)
        return joined("; ", lead, joined(": ", values.reason, values.detail))


def runs_during(reader: Reader, workload: Workload, span: Interval) -> Answer[Run]:
    """Those whose Job existed in the span, newest first."""
    filter, only = Filter(workload=workload), ""
    if workload.kind == "Job" and (cron_job := _cron_job_of(reader, workload, span)):
        filter, only = Filter(workload=cron_job), workload.name
    history = RowHistory(reader, JOBS, filter)
    rows = (*history.last_known(span.start), *history.rows(*span))
    runs = (run for run in _folded(rows) if only in ("", run.name))
    newest_first = sorted(runs, key=lambda run: (run.values.started, run.name), reverse=True)
    return Answer(newest_first, Observed(reader, [BATCH], filter, span))


def latest_runs(reader: Reader, workload: Workload, moment: int, count: int) -> list[Run]:
    """A CronJob can have had a hundred thousand, so it looks no further back than it has to."""
    found: list[Run] = []
    for start in (moment - HOUR, moment - DAY, moment - 31 * DAY, 0):
        if len(found := runs_during(reader, workload, Interval(start, moment + 1))) >= count:
            break
    return found[:count]


def _cron_job_of(reader: Reader, job: Workload, span: Interval) -> Workload | None:
    """A run that was started by hand is kept with its CronJob's others."""
    for row in RowHistory(reader, BATCH, Filter(workload=job)).rows(*span):
        kind, _, name = ((row.values and row.values.owner) or "").partition("/")
        if kind == "CronJob":
            return job._replace(kind=kind, name=name)
    return None


def _folded(rows: Iterable[Row[RunValues]]) -> Iterable[Run]:
    runs: dict[int, Run] = {}
    for row in rows:
        if row.values:
            runs[row.object_id] = Run(pod_name(row.uid), row.values, row.values.finished)
        elif (run := runs.get(row.object_id)) and run.end is None:
            state = DELETED if row.event is Event.DELETED else UNKNOWN
            runs[row.object_id] = Run(run.name, run.values._replace(state=state), row.time)
    return runs.values()
