"""What happened to Jobs and CronJobs, in words."""

from collections.abc import Iterator

from kubelapse.base.times import format_duration
from kubelapse.base.words import joined
from kubelapse.history.story.folding import Happening, Topic
from kubelapse.model.causes.jobs import in_utc, why_failed
from kubelapse.model.datasets.job import UNKNOWN_OUTCOME, BatchValues, RunState, RunValues
from kubelapse.model.datasets.pod import pod_name
from kubelapse.model.rows import Event, Row


def of_run(before: object, after: RunValues, row: Row) -> Iterator[Happening]:
    """Its end, and each failure on the way that the workload's own lines do not tell."""
    earlier = before if isinstance(before, RunValues) else None
    run = f"the run {pod_name(row.uid)}"
    if after.finished and not (earlier and earlier.finished):
        when = "" if row.event is Event.CHANGED else f" on {in_utc(after.finished)}"
        text = f"{run} {after.state}{when}, after {format_duration(after.length or 0)}"
        yield Happening(
            row.time,
            row.workload,
            Topic.RUN,
            joined(": ", text, why_failed(after.reason, after.detail)),
            after.state,
        )
    elif after.state == RunState.RUNNING and after.reason and after.reason != (earlier and earlier.reason):
        text = joined(": ", f"a pod of {run} failed", after.detail or after.reason)
        yield Happening(row.time, row.workload, Topic.RUN, text, "retry")


def of_outcome(
    before: object, after: BatchValues, row: Row, late: str, tells_runs: bool
) -> Iterator[Happening]:
    """With `tells_runs`, each run has a line of its own, so only what those leave out is told."""
    earlier = before if isinstance(before, BatchValues) else BatchValues()
    said = {}
    if after.late and after.late != earlier.late:
        said["were late"] = f"late: {after.lateDetail}"
    if after.outcome != earlier.outcome:
        run = "a run " if after.schedule else ""
        if after.outcome == UNKNOWN_OUTCOME:
            said["had a run whose end was not seen"] = "a run was cleaned up before it was seen to end"
        elif after.outcome == RunState.FAILED and not tells_runs:
            said["failed"] = joined(": ", f"{run}failed", why_failed(after.reason, after.detail))
        elif after.outcome == RunState.SUCCEEDED and earlier.outcome and not tells_runs:
            said["succeeded"] = "a run succeeded again" if after.schedule else "succeeded"
    for shared, text in said.items():
        yield Happening(row.time, row.workload, Topic.RUN, text + late, shared, shared)
