"""How a workload's last run ended. That outlasts the run's Job."""

from collections.abc import Sequence

from kubelapse.collectors.jobs import CronJob
from kubelapse.derive.jobs.runs import Run
from kubelapse.model.datasets.job import UNKNOWN_OUTCOME, BatchValues, RunState


def of_job(own: BatchValues, run: Run) -> BatchValues:
    values = own._replace(outcome=run.values.state, since=run.values.finished)
    return _with_cause(values, run) if run.job.state is RunState.FAILED else values


def of_cron_job(
    cron_job: CronJob, runs: Sequence[Run], before: BatchValues, seen_success: int
) -> BatchValues:
    """`seen_success` is the last that kubelapse saw. The controller misses one that is cleaned up at once."""
    has_succeeded, has_failed = (before.outcome == state for state in (RunState.SUCCEEDED, RunState.FAILED))
    known = before.since if has_succeeded else before.lastSuccess
    success = max(cron_job.last_success, seen_success, known or 0)
    failure = before.since if has_failed and (before.since or 0) > success else None
    own = cron_job.own
    failures = [run for run in runs if run.job.state is RunState.FAILED and _end(run) > success]
    if failure or failures:
        failing = own._replace(
            outcome=RunState.FAILED.value,
            since=failure or min(map(_end, failures)),
            reason=before.reason,
            detail=before.detail,
            lastSuccess=success or None,
        )
        return _with_cause(failing, max(failures, key=_end)) if failures else failing
    if cron_job.last_schedule > success and not has_last_run(cron_job, runs):
        return own._replace(outcome=UNKNOWN_OUTCOME, lastSuccess=success or None)
    if before.outcome == UNKNOWN_OUTCOME and success == (before.lastSuccess or 0):
        return own._replace(outcome=UNKNOWN_OUTCOME, lastSuccess=before.lastSuccess)
    if not success:
        return own
    return own._replace(outcome=RunState.SUCCEEDED.value, since=before.since if has_succeeded else success)


def has_last_run(cron_job: CronJob, runs: Sequence[Run]) -> bool:
    """Whether the Job of its last schedule is still there."""
    return cron_job.is_active or any(run.job.started >= cron_job.last_schedule for run in runs)


def last_failure(runs: Sequence[Run], values: BatchValues) -> Run | None:
    failures = (run for run in runs if run.job.state is RunState.FAILED and _end(run) >= (values.since or 0))
    return max(failures, key=_end, default=None)


def _with_cause(values: BatchValues, run: Run) -> BatchValues:
    return values._replace(reason=run.values.reason, detail=run.values.detail)


def _end(run: Run) -> int:
    return run.job.finished or 0
