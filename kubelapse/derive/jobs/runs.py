"""One run: its state, and what its pods say about it."""

from collections.abc import Sequence
from typing import NamedTuple

from kubelapse.base.times import MINUTE
from kubelapse.collectors.events import START_FAILURES, FailedCreate
from kubelapse.collectors.jobs import Job
from kubelapse.collectors.pods import Pod
from kubelapse.model.causes.causes import (
    NOT_CREATED,
    ROUTINE_REASONS,
    Awaiting,
    ContainerExited,
    ContainerWaiting,
    PlacementCause,
    Stated,
)
from kubelapse.model.causes.cluster_messages import REFUSAL_REASONS
from kubelapse.model.causes.jobs import pods_in_words
from kubelapse.model.causes.sentences import detail
from kubelapse.model.datasets.job import RunState, RunValues
from kubelapse.model.records import Record

# Every pod waits for a moment. Storing that would add two rows to each run.
_USUAL_START = MINUTE
_MOST_CAUSES = 2
_NO_POD = (*REFUSAL_REASONS, NOT_CREATED.reason)


class Run(NamedTuple):
    name: str
    job: Job
    # Without its workload's name and labels.
    values: RunValues
    # Newest first. They outlast the pods, which the controller deletes as it gives up.
    causes: tuple[PlacementCause, ...] = ()
    # A pod that has the first of them, and is still there.
    pod: str = ""
    # Since when its pods have waited, and when the passing of time alone will change it.
    waiting_since: int = 0
    due: int | None = None


def judge(
    record: Record[Job],
    pods: Sequence[Record[Pod]],
    refused: FailedCreate | None,
    before: Run | None,
    stored: RunValues | None,
    now: int,
) -> Run:
    """`now` is the latest time for which the Job is known to be as it is."""
    job = record.values
    run = Run(record.name, job, RunValues(None, job.state.value, job.started, job.finished, None, None, "{}"))
    if job.state in (RunState.SUCCEEDED, RunState.SUSPENDED):
        return run
    pods = sorted(pods, key=lambda pod: (pod.values.created, pod.name), reverse=True)
    live = [
        pod for pod in pods if not (pod.values.status.ending.is_finished or pod.values.status.ending.deadline)
    ]
    failed = {pod.name: cause for pod in pods if (cause := _failure(pod.values))}
    waiting = {
        pod.name: pod.values.status.cause for pod in live if pod.values.status.cause and _waits(pod.values)
    }
    if len(waiting) < len(live):
        waiting = {}
    elif refused and not (live or job.is_active) and all(pod.values.created <= refused.time for pod in pods):
        waiting = {"": refused.cause}
    elif not (pods or job.has_had_pods or job.finished):
        # The event that said why may have expired.
        is_told = stored and stored.state == RunState.PENDING and stored.reason != NOT_CREATED.reason
        waiting = {"": next(iter(_recalled(before, stored)), NOT_CREATED) if is_told else NOT_CREATED}
    was_pending = bool(stored and stored.state == RunState.PENDING)
    # A pod can start and end between two sights of it, or never be seen.
    has_started = bool(live or failed or (job.is_active and stored and stored.reason in _NO_POD))
    if before and job.succeeded > before.job.succeeded:
        before, has_started = before._replace(waiting_since=0), True
    stays_pending = was_pending and not has_started
    since = _waiting_since(job, live, before, now) if waiting or stays_pending else 0
    is_routine = all(cause.reason in (*ROUTINE_REASONS, NOT_CREATED.reason) for cause in waiting.values())
    if waiting and is_routine and now < since + _USUAL_START:
        waiting, run = {}, run._replace(due=since + _USUAL_START)
    found = waiting or failed
    causes = tuple(dict.fromkeys(found.values()))[:_MOST_CAUSES]
    # What once kept it from starting is no cause now that a pod runs.
    if not (found or (was_pending and has_started)):
        causes = _recalled(before, stored)
    run = run._replace(causes=causes, pod=next(iter(found), ""), waiting_since=since)
    if job.finished:
        said = stored.detail if stored and stored.finished and not found else pods_in_words(causes)
        return run._replace(values=run.values._replace(reason=job.reason, detail=said or None))
    is_pending = waiting or (stays_pending and causes)
    values = run.values._replace(state=(RunState.PENDING if is_pending else job.state).value)
    return run._replace(
        values=values._replace(reason=causes[0].reason, detail=detail(causes[0])) if causes else values
    )


def _waiting_since(job: Job, live: Sequence[Record[Pod]], before: Run | None, now: int) -> int:
    """A wait is dated back only where nothing can have run since. A long run's next pod is not late."""
    if before:
        return before.waiting_since or now
    if any(
        pod.values.restarts
        or (pod.values.status.cause and pod.values.status.cause.reason == "PodInitializing")
        for pod in live
    ):
        return now
    return max((pod.values.created for pod in live), default=now if job.has_had_pods else job.started)


def _recalled(before: Run | None, stored: RunValues | None) -> tuple[PlacementCause, ...]:
    if before:
        return before.causes
    return (Stated(stored.reason, stored.detail),) if stored and stored.reason and not stored.finished else ()


def _failure(pod: Pod) -> PlacementCause | None:
    """How a container ends when its pod is deleted says nothing."""
    if pod.status.ending.deadline:
        return pod.status.ending.disruption
    if isinstance(pod.status.cause, ContainerExited):
        return pod.status.cause if pod.status.cause.exit_code else None
    if pod.status.ending.is_finished:
        return pod.status.cause
    last = pod.restarts and pod.restarts.last
    return last if last and last.exit_code else None


def _waits(pod: Pod) -> bool:
    is_held = pod.status.cause and pod.status.cause.reason in START_FAILURES
    return bool(
        not pod.status.is_bound or is_held or isinstance(pod.status.cause, Awaiting | ContainerWaiting)
    )
