"""Why a run failed or is late: the words, the advice and the command."""

from collections.abc import Sequence

from kubelapse.base.times import format_duration, to_datetime
from kubelapse.base.words import counted, joined
from kubelapse.model.causes.advice import advise
from kubelapse.model.causes.briefs import brief_of
from kubelapse.model.causes.causes import (
    NEVER_RAN,
    NOT_CREATED,
    ContainerExited,
    Obstacle,
    PlacementCause,
    PodFault,
    Refused,
    Stated,
    Worded,
)
from kubelapse.model.causes.commands import CONTROLLERS, Arguments, for_pod
from kubelapse.model.causes.sentences import describe, detail
from kubelapse.model.causes.verdicts import obstacle
from kubelapse.model.datasets.job import BatchValues
from kubelapse.model.records import Record

MISSED, CANNOT_START, OVERRUN = "Missed", "CannotStart", "Overrun"

# By the reason of a Job's Failed condition, whose message can quote the pod.
_ENDINGS = {
    "BackoffLimitExceeded": "it has no retry left",
    "DeadlineExceeded": "it ran past its activeDeadlineSeconds",
    "PodFailurePolicy": "its podFailurePolicy allows no retry",
    "MaxFailedIndexesExceeded": "too many of its indexes failed",
    "FailedIndexes": "some of its indexes failed",
}
_STRETCH = "Find what made it slow, or raise activeDeadlineSeconds."


def pods_in_words(causes: Sequence[PlacementCause]) -> str:
    """The `detail` of a run that has failed."""
    return "; ".join(
        str(detail(cause)) if isinstance(cause, ContainerExited) else describe(cause) for cause in causes
    )


def why_failed(reason: str | None, stored_detail: str | None) -> str:
    ending = _ENDINGS.get(reason or "")
    return joined(
        ", and ", stored_detail, f"{ending} ({reason})" if ending else reason and f"it ended as {reason}"
    )


def in_utc(moment: int) -> str:
    return f"{to_datetime(moment):%Y-%m-%d %H:%M} UTC"


def gist_of(causes: Sequence[PlacementCause]) -> tuple[str, str] | None:
    """The advice, and the words for a title."""
    return (_advice(causes[0]), _brief(causes[0])) if causes else None


def failure(
    workload: Record[BatchValues],
    job: str,
    pod: str,
    causes: Sequence[PlacementCause],
    gist: tuple[str, str] | None,
) -> Worded:
    """`job` is empty once it has been cleaned up, and `pod` once that has. `gist` is of its stored detail."""
    values, first = workload.values, next(iter(causes), None)
    is_slow = values.reason == "DeadlineExceeded"
    advice, brief = (_STRETCH, "deadline exceeded") if is_slow else ("See the logs of its last run.", "")
    advice, brief = gist if gist and values.detail else (advice, brief)
    success = values.lastSuccess and f"The last success was on {in_utc(values.lastSuccess)}"
    words = joined(
        ". ", why_failed(values.reason, values.detail) or "the cluster does not say why", success or ""
    )
    root = Stated(values.reason or "Failed", values.detail, brief or "failed run")
    return Worded(words, advice, "", (root,), arguments=_command(workload, job, pod, first))


def cannot_start(workload: Record[BatchValues], job: str, pod: str, cause: PlacementCause) -> Worded:
    """Without a `job`, it is the Job that cannot be made."""
    words = f"{'its pods cannot start' if job else 'its Job cannot be created'}: {describe(cause)}"
    root = Stated(cause.reason, detail(cause), _brief(cause))
    return Worded(words, _advice(cause), CANNOT_START, (root,), arguments=_command(workload, job, pod, cause))


def missed(due: int) -> Worded:
    words = f"the run that was due by {in_utc(due)} has not started"
    advice = "Check kube-controller-manager, and whether startingDeadlineSeconds leaves it enough time."
    return Worded(words, advice, MISSED, (Stated(MISSED, words, "missed schedule"),), arguments=CONTROLLERS)


def overrun(
    workload: Record[BatchValues],
    job: str,
    began: int,
    is_replacement: bool,
    usual: Sequence[int],
    causes: Sequence[PlacementCause],
) -> Worded:
    """`usual` has the lengths of the last runs that succeeded, if there were enough."""
    run = f"the run {job}" if workload.values.schedule else "it"
    words = (
        f"no run has finished since one began on {in_utc(began)}"
        if is_replacement
        else f"{run} began on {in_utc(began)}, and has not finished"
    )
    if usual:
        words += (
            f", though the last {counted(len(usual), 'good run')} took {format_duration(max(usual))} at most"
        )
    if causes:
        words += f". A pod has failed: {pods_in_words(causes)}"
    advice = "See what the run is doing, and delete its Job if it hangs."
    arguments = ("-n", workload.namespace, "logs", f"job/{job}", "--all-containers", "--tail=50")
    return Worded(words, advice, OVERRUN, (Stated(OVERRUN, words, "run far too long"),), arguments=arguments)


def obstacle_of(cause: PlacementCause) -> Obstacle | None:
    return obstacle(cause) if cause.reason in ("Unschedulable", "SchedulingGated", "NotScheduled") else None


def _advice(cause: PlacementCause) -> str:
    if cause == NOT_CREATED:
        return "See the Job's events, and check kube-controller-manager."
    return advise(PodFault(cause, obstacle=obstacle_of(cause)), None)


def _brief(cause: PlacementCause) -> str:
    """A Job's container is meant to end, so one that does is in no crash loop."""
    if isinstance(cause, ContainerExited) and cause.exit_reason not in ("OOMKilled", *NEVER_RAN):
        return f"exit code {cause.exit_code}"
    return brief_of(cause)


def _command(workload: Record[BatchValues], job: str, pod: str, cause: PlacementCause | None) -> Arguments:
    found = for_pod(cause, pod) if cause and (pod or isinstance(cause, Refused)) else ()
    # A Job's pod is not restarted once it has failed, so its log is the present one.
    found = tuple(argument for argument in found if argument != "--previous")
    whole = f"job/{job}" if job else f"{'cronjob' if workload.values.schedule else 'job'}/{workload.name}"
    return "-n", workload.namespace, *(found or ("describe", whole))
