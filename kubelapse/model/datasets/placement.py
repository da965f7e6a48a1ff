"""What kubelapse derives from pods and nodes: each DaemonSet's placements, and their counts."""

from enum import StrEnum
from typing import Annotated as A
from typing import NamedTuple

from kubelapse.model.datasets.daemonset import DaemonSetValues
from kubelapse.model.datasets.fields import About, Dataset


class PlacementState(StrEnum):
    """A DaemonSet's state on one node, from worst to best."""

    MISSING = "missing"
    PENDING = "pending"
    UNREADY = "unready"
    MISSCHEDULED = "misscheduled"
    EXCLUDED = "excluded"
    READY = "ready"


# What is shown for a placement that has no state at the moment.
UNOBSERVED = "unobserved"
WORST_FIRST = (*(state.value for state in PlacementState), UNOBSERVED)
UNCOVERED = "uncovered"
# The order in which states are listed. A node that is not meant to have the pod must hide no other.
SHOWN_ORDER = ("missing", "pending", "unready", UNCOVERED, "misscheduled", UNOBSERVED, "ready", "excluded")
FINE = (PlacementState.READY, PlacementState.EXCLUDED)
SHOULD_RUN = frozenset(
    {PlacementState.READY, PlacementState.UNREADY, PlacementState.PENDING, PlacementState.MISSING}
)


class LostTo(StrEnum):
    """What took the pod from a node where no new one may start."""

    TEMPLATE = "template"
    LABEL = "label"
    ROLLOUT = "rollout"
    DELETION = "deletion"


# A pod that someone deleted was meant to go.
COUNTS_AS_LOST = (LostTo.TEMPLATE, LostTo.LABEL, LostTo.ROLLOUT)


def shown_state(state: str, lost_to: str | None) -> str:
    """The state as readers show it. A node that has lost its pod is not just excluded."""
    return UNCOVERED if state == PlacementState.EXCLUDED and lost_to in COUNTS_AS_LOST else state


class PlacementValues(NamedTuple):
    state: A[str, About("State", "ready, unready, pending, missing, misscheduled or excluded.")]
    updated: A[bool | None, About("Updated", "Whether the pod has the current template.")]
    reason: A[str | None, About("Reason", "One word, such as UntoleratedTaint or CrashLoopBackOff.")]
    detail: A[str | None, About("Detail", "The very taint, label, policy or scheduler message.")]
    pod: A[str | None, About("Pod", "The pod that stands for the node: of several, the bound, then oldest.")]
    available: A[bool, About("Available", "Whether it is `ready`, and has been for minReadySeconds.")]
    lostTo: A[
        str | None,
        About(
            "Lost to",
            "Why a node where the pod worked is now without it: template, label (of the node), "
            "rollout (inferred) or deletion.",
        ),
    ]
    lostAt: A[int | None, About("Lost at", "When. Both are emptied after `accept_after`.", is_time=True)]
    labels: A[str, About("Labels", "JSON object of the DaemonSet's labels.")]
    workedBefore: A[
        bool | None,
        About("Worked before", "True if no pod is ready here now, but one was.", is_internal=True),
    ] = None
    images: A[
        str | None, About("Images", "JSON array of the images that the pod runs.", in_json=list[str])
    ] = None
    misscheduledReady: A[bool | None, About("Ready", "Whether a pod that is misscheduled is Ready.")] = None
    rules: A[
        str | None,
        About(
            "Rules",
            "JSON. Only in the row with no node, which stands for the unselected ones.",
            is_internal=True,
        ),
    ] = None
    restarts: A[int | None, About("Restarts", "Of all the pod's containers together.")] = None
    lastExit: A[str | None, About("Last exit", "How the container that restarted last had ended.")] = None
    lastExitAt: A[int | None, About("Last exit at", "When, by its node's clock.", is_time=True)] = None
    unreadySince: A[
        int | None,
        About(
            "Unready since", "By its own condition, if it was not ready when it was first seen.", is_time=True
        ),
    ] = None

    @property
    def shown_state(self) -> str:
        return shown_state(self.state, self.lostTo)

    @property
    def has_worked(self) -> bool:
        """Whether a pod has been seen ready here, since the node was last ruled out."""
        return self.state == PlacementState.READY or bool(self.workedBefore)


PLACEMENTS = Dataset(
    "placements",
    "The state of each DaemonSet on each node, and the reason for it.",
    PlacementValues,
    identity=("cluster", "namespace", "daemonset", "uid", "node", "nodeUid"),
)


class CoverageValues(NamedTuple):
    desiredNumberScheduled: A[int, About("Desired", "Nodes that are ready, unready, pending or missing.")]
    currentNumberScheduled: A[int, About("Current", "Nodes that are ready, unready or pending.")]
    numberMisscheduled: A[int, About("Misscheduled", "Nodes that are misscheduled.")]
    numberReady: A[int, About("Ready", "Nodes that are ready.")]
    numberAvailable: A[int, About("Available", "Nodes that have been ready for minReadySeconds.")]
    numberUnavailable: A[int, About("Unavailable", "Desired minus available.")]
    updatedNumberScheduled: A[int | None, About("Updated", "Desired nodes whose pod is updated.")]
    nodes: A[int, About("Nodes", "All of the cluster's nodes.")]
    lost: A[int, About("Lost", "Nodes that lately lost the pod to a template, a label or a rollout.")]
    stale: A[bool, About("Stale", "Whether the reported counters have differed from these for a while.")]
    lastRefusal: A[
        int | None, About("Last refusal", "When a missing pod was last refused.", is_time=True, in_json=int)
    ]
    rules: A[str, About("Rules", "The template's node name, selector, affinity and tolerations.")]
    labels: A[str, About("Labels", "JSON object of the DaemonSet's labels.")]
    rulesDigest: A[
        str | None, About("Rules digest", "Changes when the scheduling rules do.", is_internal=True)
    ] = None


# The fields that both the controller reports and kubelapse computes.
COUNTERS = CoverageValues._fields[:7]

COVERAGE = Dataset(
    "coverage",
    "Each DaemonSet's counters as kubelapse computes them from the placements.",
    CoverageValues,
    identity=("cluster", "namespace", "name", "uid"),
)


def disagreements(reported: DaemonSetValues, other: DaemonSetValues | CoverageValues) -> list[str]:
    """The names of the counters that differ. One that could not be computed does not count."""
    return [name for name in COUNTERS if getattr(other, name) not in (None, getattr(reported, name))]
