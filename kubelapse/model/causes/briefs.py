"""Each cause in a few words that have no tense, for titles and for counting incidents by cause."""

from collections.abc import Sequence
from functools import lru_cache

from kubelapse.base.json_text import from_json
from kubelapse.base.words import printable, shortened
from kubelapse.model.causes import causes
from kubelapse.model.causes.causes import NEVER_RAN
from kubelapse.model.datasets.incident import ListedCause

_BRIEFS = {
    reason: brief
    for brief, reasons in {
        "out of memory": "OOMKilled",
        "crash loop": "CrashLoopBackOff Error Completed",
        "container start failure": "StartError ContainerCannotRun RunContainerError CreateContainerError "
        "PostStartHookError",
        "image pull failure": "ErrImagePull ImagePullBackOff InvalidImageName ErrImageNeverPull",
        "missing configuration": "CreateContainerConfigError",
        "no suitable node": "Unschedulable",
        "restarts": "Restarted",
        "scheduling gate": "SchedulingGated",
        "no answer from the scheduler": "NotScheduled",
        "volume failure": "FailedMount FailedAttachVolume",
        "pod sandbox failure": "FailedCreatePodSandBox",
        "failing probe": "ProbeFailed",
        "pods not ready": "NotReady ReadinessGatesNotReady Surging",
        "pods not started": "NotStarted ContainerCreating PodInitializing",
        "pods not created": "NotCreated",
        "pods slow to stop": "Terminating StuckTerminating",
        "pods evicted": "Evicted",
        "pods preempted": "Preempted",
        "pods refused": "FailedCreate",
        "pods refused by a policy": "AdmissionDenied",
        "quota exceeded": "QuotaExceeded",
        "node shut down": "NodeShutdown",
        "node not ready": "NodeNotReady",
        "node being removed": "NodeBeingRemoved",
        "taint not tolerated": "UntoleratedTaint",
        "node selector not matched": "NodeSelector",
        "node affinity not matched": "NodeAffinity",
        "controllers stopped": "NotTakenUp NotCounted",
        "blocked by a disruption budget": "BudgetHolds",
        "blocked by overlapping disruption budgets": "BudgetsOverlap",
        "blocked by a do-not-disrupt annotation": "AnnotationHolds",
        "blocked by a finalizer": "FinalizerHolds",
        "mass deletion": "MassDeletion",
        "required, but absent": "RequiredButAbsent RequiredButGone",
        "required, but at zero replicas": "RequiredButIdle",
        "autoscaler at its maximum": "AutoscalerAtMaximum",
        "autoscaler off at zero replicas": "AutoscalerOff",
        "no resource request": "RequestMissing",
        "no metrics": "FailedGetResourceMetric FailedGetExternalMetric FailedGetPodsMetric "
        "FailedGetObjectMetric FailedGetContainerResourceMetric",
        "conflicting writers": "ConflictingWriters",
    }.items()
    for reason in reasons.split()
}
_LONGEST = 60
NODE_NOT_READY = _BRIEFS["NodeNotReady"]


def exact_reason(reason: str, stored_detail: str | None) -> str:
    """In a crash loop, the kubelet's word for the exit is stored only in the detail."""
    exits = (word for word in ("OOMKilled", *NEVER_RAN) if word in (stored_detail or ""))
    return next(exits, reason) if reason == "CrashLoopBackOff" else reason


@lru_cache(maxsize=4096)
def briefs_of(listed_causes: str | None) -> Sequence[str]:
    """Commonest first. A reason of the cluster's that has none stands for itself, unlike our own names."""
    listed = from_json(listed_causes or "[]", list[ListedCause])
    return list(filter(None, (cause.get("brief") or _of_reason(cause) for cause in listed)))


def _of_reason(cause: ListedCause) -> str:
    reason = exact_reason(cause["reason"], cause["detail"])
    return _BRIEFS.get(reason) or ("" if hasattr(causes, reason) else shortened(printable(reason), _LONGEST))


def own_brief(cause: causes.PlacementCause) -> str:
    """Empty where its reason says as much."""
    if root := causes.root_cause_of(cause):
        return root.brief
    return cause.brief if isinstance(cause, causes.Stated) else ""


def brief_of(cause: causes.PlacementCause) -> str:
    exit = cause.exit_reason if isinstance(cause, causes.ContainerExited) else None
    return own_brief(cause) or _of_reason(ListedCause(reason=cause.reason, detail=exit))
