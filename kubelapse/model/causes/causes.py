"""Why something is wrong, as data. `sentences.py` puts each cause into words."""

from enum import Enum, auto

from msgspec import Struct

from kubelapse.model.causes.root_causes import RootCause
from kubelapse.model.datasets.autoscaler import Reading
from kubelapse.model.scheduling import Taint


class Cause(Struct, frozen=True, gc=False):
    """The base of every cause."""


class PlacementCause(Cause, frozen=True):
    """Why a pod, or a DaemonSet on one node, is as it is. `reason` goes in the column of that name."""

    reason: str


class Stated(PlacementCause, frozen=True):
    """A reason and a message as the cluster gave them. Any rule may use it."""

    message: str | None = None
    # Its words in a title, where the reason does not give them.
    brief: str = ""


class Blocked(PlacementCause, frozen=True):
    """The pod has no node, and nodes or claims show why."""

    root: RootCause
    names: tuple[str, ...]
    # The kind and name of the object that tells more, if that is not the pod.
    about: tuple[str, ...] = ()


class Refused(PlacementCause, frozen=True):
    """The API server would not create the pod, and said this."""

    message: str


class Rejected(PlacementCause, frozen=True):
    """The kubelet would not admit the pod, and said this."""

    message: str


class Awaiting(PlacementCause, frozen=True):
    """The next step in a pod's life has not happened, and the cluster has not said why."""


NOT_CREATED = Awaiting("NotCreated")
NOT_SCHEDULED = Awaiting("NotScheduled")
NOT_STARTED = Awaiting("NotStarted")
TERMINATING = Awaiting("Terminating")
STUCK_TERMINATING = Awaiting("StuckTerminating")
NOT_TAKEN_UP = Awaiting("NotTakenUp")
NOT_COUNTED = Awaiting("NotCounted")
BEFORE_ADMISSION = (NOT_SCHEDULED, NOT_STARTED)
# Every pod passes through these.
ROUTINE_REASONS = ("NotScheduled", "NotStarted", "ContainerCreating", "PodInitializing", "Terminating")
# A pod that is only being moved to another node can have these.
WAITING_REASONS = (*ROUTINE_REASONS, "Unschedulable", "FailedAttachVolume", "StuckTerminating", "Evicted")
# And then these, for a while.
STARTING_REASONS = ("NotReady", "ProbeFailed")
_PULL_REASONS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
# These follow from what a pod asks for, whichever node it is on.
TEMPLATE_REASONS = (
    *_PULL_REASONS,
    "CreateContainerConfigError",
    "AdmissionDenied",
    "QuotaExceeded",
    "FailedCreate",
)
# A container that ends for one of these has written no log.
NEVER_RAN = ("StartError", "ContainerCannotRun")
# No waiting mends these.
_FAILURE_REASONS = (
    *TEMPLATE_REASONS,
    *("CrashLoopBackOff", "Error", "OOMKilled", "Completed", "StartError", "ContainerCannotRun"),
    *("RunContainerError", "CreateContainerError", "PostStartHookError"),
)


class ContainerExited(PlacementCause, frozen=True):
    container: str
    exit_code: int
    exit_reason: str
    is_init: bool = False
    # If it ran out of memory.
    memory_limit: str | None = None
    # The liveness or startup probe that had been failing.
    probe: str | None = None
    # If it never ran.
    root: RootCause | None = None


class ContainerWaiting(PlacementCause, frozen=True):
    container: str
    image: str
    message: str
    is_init: bool = False
    root: RootCause | None = None

    @property
    def cannot_pull(self) -> bool:
        return self.reason in _PULL_REASONS


class ContainerNotReady(PlacementCause, frozen=True):
    container: str
    is_init: bool = False


class ProbeFailing(PlacementCause, frozen=True):
    container: str
    # liveness, readiness or startup.
    probe: str
    http_status: int | None = None


class WaitingForOrdinal(PlacementCause, frozen=True):
    """A StatefulSet creates no pod until this earlier one works."""

    pod: str


class Surging(PlacementCause, frozen=True):
    """The old pod still works, and the one that a rollout made to replace it does not."""

    replacement: PlacementCause


class NodeNotReady(PlacementCause, frozen=True):
    # Of the node's Ready condition.
    node_reason: str | None
    # What a kubelet that is alive says is wrong. None if it has gone silent, and its pods' statuses are old.
    message: str | None = None
    # The node's zone and pool, as pairs such as ("zone", "eu-west-1a").
    places: tuple[tuple[str, str], ...] = ()


class FailingOnUnreadyNode(PlacementCause, frozen=True):
    """The pod fails by itself, on a node whose kubelet is alive but not ready. It may well be the reason."""

    failure: PlacementCause
    node: NodeNotReady


class NodeBeingRemoved(PlacementCause, frozen=True):
    # None if it is only tainted for removal.
    terminating_since: int | None


class Barrier(PlacementCause, frozen=True):
    """The scheduling rule that keeps a DaemonSet off a node."""

    # nodeName, nodeSelector, nodeAffinity or taint.
    rule: str
    # The part of it that the node fails, as kubectl would write it.
    unmet: str
    taint: Taint | None = None

    @property
    def key(self) -> str:
        """The same for every node and DaemonSet that this barrier separates."""
        return f"{self.rule} {self.unmet}"


def is_failure(cause: PlacementCause) -> bool:
    """Whether it is a crash, a bad image, bad configuration or a refusal, and not just a wait."""
    lacks_source = (
        isinstance(cause, Stated) and cause.reason == "FailedMount" and '" not found' in (cause.message or "")
    )
    return cause.reason in _FAILURE_REASONS or isinstance(cause, Rejected) or lacks_source


def root_cause_of(cause: Cause) -> RootCause | None:
    if isinstance(cause, FailingOnUnreadyNode | Surging):
        return root_cause_of(cause.failure if isinstance(cause, FailingOnUnreadyNode) else cause.replacement)
    return cause.root if isinstance(cause, Blocked | ContainerExited | ContainerWaiting) else None


def is_silent(cause: PlacementCause | None) -> bool:
    """Whether the pod's kubelet has gone silent, so that the pod may only seem to be Ready."""
    return isinstance(cause, NodeNotReady) and cause.message is None


class Obstacle(Enum):
    """What keeps the scheduler from binding a pod."""

    ROOM = auto()
    HOST_PORT = auto()
    GATE = auto()
    VOLUME = auto()
    VOLUME_ZONE = auto()
    POD_AFFINITY = auto()
    SPREAD = auto()
    CORDON = auto()
    TAINT = auto()
    SELECTOR = auto()
    NO_ANSWER = auto()
    OTHER = auto()


class PodLacking(Cause, frozen=True):
    """A node has no working pod of a DaemonSet."""

    cause: PlacementCause
    # If the pod is pending.
    obstacle: Obstacle | None = None
    # Whether the DaemonSet's rollout cannot go on until this node is back.
    blocks_rollout: bool = False


class NewPodFailing(Cause, frozen=True):
    """A pod that a rollout made does not work."""

    cause: PlacementCause


class BudgetHolds(Cause, frozen=True):
    """A PodDisruptionBudget allows no disruption, so this pod cannot be evicted."""

    budget: str
    pod: str
    # None if its owner is not a recorded workload.
    workload: str | None


class BudgetsOverlap(Cause, frozen=True):
    """The eviction API refuses a pod that several budgets select, whatever they allow."""

    budgets: tuple[str, ...]
    pod: str
    workload: str | None


class AnnotationHolds(Cause, frozen=True):
    """The pod carries `karpenter.sh/do-not-disrupt`."""

    pod: str


class FinalizerHolds(Cause, frozen=True):
    finalizer: str
    # None if it is the node's own.
    pod: str | None = None


Hold = BudgetHolds | BudgetsOverlap | AnnotationHolds | FinalizerHolds


def path_of(hold: Hold) -> str | None:
    """The namespace and name of the budget or pod that holds the node. None for the node's own finalizer."""
    if isinstance(hold, BudgetsOverlap):
        return hold.budgets[0]
    return hold.budget if isinstance(hold, BudgetHolds) else hold.pod


class DrainUnfinished(Cause, frozen=True):
    # None if the node is only cordoned, as by `kubectl drain`.
    removal: NodeBeingRemoved | None
    has_lost_pod: bool = False
    # None if the signal is a DaemonSet's, which leaves this to the node's own.
    holds: tuple[Hold, ...] | None = None
    knows_budgets: bool = True


def holds_of(cause: Cause) -> tuple[Hold, ...]:
    return (cause.holds or ()) if isinstance(cause, DrainUnfinished) else ()


class RuledOutByTemplate(Cause, frozen=True):
    barrier: Barrier
    nodes_before: int
    nodes_left: int


class RuledOutByLabel(Cause, frozen=True):
    """The node's labels have changed, and the DaemonSet's template has not."""

    barrier: Barrier


class RequiredButRuledOut(Cause, frozen=True):
    barrier: Barrier


class RequiredButAbsent(Cause, frozen=True):
    pass


class RequiredButGone(Cause, frozen=True):
    was_seen: bool


class RequiredButIdle(Cause, frozen=True):
    pass


class MassDeletion(Cause, frozen=True):
    deleted: int
    had_worked: int


class RunsDespite(Cause, frozen=True):
    """A pod runs on a node where no new one may start."""

    barrier: Barrier


class LostToRollout(Cause, frozen=True):
    barrier: Barrier


class ReportedUnavailable(Cause, frozen=True):
    """All that is known of a short DaemonSet without permission to list nodes and pods."""

    available: int
    desired: int


class ReportedMisscheduled(Cause, frozen=True):
    """All that is known of misscheduled pods without permission to list nodes and pods."""

    count: int


class StaleCounters(Cause, frozen=True):
    # Each counter that differs: its field's name, the reported value and the computed one.
    differences: tuple[tuple[str, int, int], ...]


class DaemonSetRolloutStalled(Cause, frozen=True):
    updated: int
    desired: int
    has_misscheduled: bool


class OutdatedPodBlocks(Cause, frozen=True):
    """A StatefulSet waits for a broken pod of an earlier template to be ready, before it will replace it."""

    pod: str | None
    # Whether that is inferred from the counters, because pods are not observed.
    is_inferred: bool = True


class PodFault(Cause, frozen=True):
    """Why some of a scalable workload's replicas do not work."""

    cause: PlacementCause
    # Zero if they are not counted.
    replicas: int = 1
    # If they are pending.
    obstacle: Obstacle | None = None
    # If a node is to blame.
    node: str = ""
    is_failure: bool = False
    # One of the pods, to look at.
    pod: str = ""
    # The earliest `unreadySince` of the pods.
    since: int | None = None


class ReplicaRolloutStalled(Cause, frozen=True):
    # None for a custom resource, which does not say.
    updated: int | None
    wanted: int
    available: int
    # From the workload's conditions.
    message: str | None
    behind: Refused | OutdatedPodBlocks | None
    faults: tuple[PodFault, ...] = ()


class TooFewReplicas(Cause, frozen=True):
    working: int
    wanted: int
    # False for a custom resource, whose working replicas are those that exist.
    knows_availability: bool
    message: str | None
    behind: Refused | OutdatedPodBlocks | None
    faults: tuple[PodFault, ...] = ()


class AutoscalerAtMaximum(Cause, frozen=True):
    autoscaler: str
    maximum: int
    readings: tuple[Reading, ...] = ()


class AutoscalerFailing(Cause, frozen=True):
    autoscaler: str
    condition: Stated
    is_about_metrics: bool


class AutoscalerOff(Cause, frozen=True):
    """An autoscaler leaves a workload that is at zero alone, whatever its own minimum."""

    autoscaler: str
    minimum: int


class RequestMissing(Cause, frozen=True):
    """An autoscaler aims at a share of a request that its workload's pods do not make."""

    autoscaler: str
    # cpu or memory.
    resource: str | None


class ConflictingWriters(Cause, frozen=True):
    writers: frozenset[str]


class Worded(Cause, frozen=True):
    """A cause that comes with its words: from an earlier run, or from a module such as `jobs.py`."""

    words: str
    advice: str
    # Stands for it in the list of causes, if it has no roots.
    name: str
    roots: tuple[Stated, ...]
    count: tuple[int, int] | None = None
    # Those of its kubectl command.
    arguments: tuple[str, ...] = ()


def count_of(cause: Cause) -> tuple[int, int] | None:
    """How many pods work and how many are wanted, if the cause is a shortage that is counted."""
    match cause:
        case TooFewReplicas(working, wanted) | ReportedUnavailable(working, wanted):
            return working, wanted
        case Worded(count=count):
            return count
    return None
