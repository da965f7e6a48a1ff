"""Whether a run is late: it cannot start, goes on for far too long, or was never started."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubelapse.base.times import HOUR, MINUTE, SECOND
from kubelapse.collectors.events import FailedCreate
from kubelapse.collectors.jobs import CronJob
from kubelapse.derive.jobs.outcomes import has_last_run
from kubelapse.derive.jobs.runs import Run
from kubelapse.derive.jobs.schedule import next_due, surely_due
from kubelapse.derive.notes import Pace
from kubelapse.model.causes import jobs as words
from kubelapse.model.causes.causes import PlacementCause, Worded
from kubelapse.model.datasets.job import BatchValues, RunState
from kubelapse.model.records import Record

# For a busy controller, and for its clock.
_SLACK = 30 * SECOND
_FEWEST_RUNS, _MOST_RUNS, _FAR_BEYOND = 3, 5, 3
_LEAST_OVERRUN = MINUTE
# For a run whose usual time is not known.
_LONGEST = 12 * HOUR


class Lateness(NamedTuple):
    # It may lie ahead.
    since: int
    cause: Worded | None = None
    # What keeps its pods from starting.
    obstacle: PlacementCause | None = None


def note_runs(pace: Pace, runs: Sequence[Run], is_replacing: bool) -> None:
    for run in sorted(runs, key=lambda run: run.job.finished or 0):
        if (finished := run.job.finished) and finished >= pace.unfinished_since:
            pace.unfinished_since = 0
        if run.job.state is RunState.SUCCEEDED and finished and finished > pace.last_success:
            pace.last_success = finished
            pace.seconds = [*pace.seconds, (run.values.length or 0) // SECOND][-_MOST_RUNS:]
    active = [run.job.started for run in runs if run.job.state is RunState.RUNNING]
    # One that has never finished may be meant to run until it is replaced.
    pace.unfinished_since = (
        (pace.unfinished_since or min(active, default=0)) if is_replacing and pace.last_success else 0
    )


def of_runs(workload: Record[BatchValues], runs: Sequence[Run], pace: Pace) -> Iterator[Lateness]:
    """The oldest run of each sort speaks for the others."""
    active = sorted(
        (run for run in runs if run.job.state is RunState.RUNNING), key=lambda run: run.job.started
    )
    if held := next((run for run in active if run.values.state == RunState.PENDING), None):
        cause = words.cannot_start(workload, held.name, held.pod, held.causes[0])
        yield Lateness(held.waiting_since, cause, held.causes[0])
    for run in active[:1]:
        usual = [length * SECOND for length in pace.seconds] if len(pace.seconds) >= _FEWEST_RUNS else []
        limit = max(_FAR_BEYOND * max(usual), _LEAST_OVERRUN) if usual else max(_LONGEST, run.job.deadline)
        began = pace.unfinished_since or run.job.started
        cause = words.overrun(workload, run.name, began, began < run.job.started, usual, run.causes)
        yield Lateness(began + limit, cause)


def of_schedule(
    workload: Record[BatchValues],
    cron_job: CronJob,
    runs: Sequence[Run],
    refused: FailedCreate | None,
    idle_since: int,
    now: int,
) -> Iterator[Lateness]:
    """The evidence is the controller's own lastScheduleTime. `idle_since` is when no run was first seen."""
    own, after = cron_job.own, max(cron_job.last_schedule, cron_job.edited)
    if own.concurrencyPolicy == "Forbid":
        # It skips what falls due during a run.
        if cron_job.is_active or any(not run.job.finished for run in runs):
            return
        has_end = has_last_run(cron_job, runs) or cron_job.last_success >= cron_job.last_schedule
        ends = (run.job.finished or 0 for run in runs)
        after = max(after, cron_job.last_success, *ends, 0 if has_end else idle_since)
    allowed = max((own.startingDeadlineSeconds or 0) * SECOND, _SLACK)
    due = next_due(own.schedule or "", own.timeZone, after)
    if refused and due <= refused.time + _SLACK:
        yield Lateness(due, words.cannot_start(workload, "", "", refused.cause), refused.cause)
    elif due + allowed > now:
        yield Lateness(due + allowed)
    else:
        due = surely_due(own.schedule or "", own.timeZone, after, cron_job.last_schedule)
        yield Lateness(due + allowed, words.missed(due) if due + allowed <= now else None)
