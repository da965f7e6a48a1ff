"""What is recorded of a HorizontalPodAutoscaler."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated as A
from typing import NamedTuple

from msgspec import Struct

from kubelapse.base.json_text import from_json
from kubelapse.model.datasets.fields import About, Dataset
from kubelapse.model.records import Resource
from kubelapse.model.workload import Workload, default_group


class Scaling(StrEnum):
    OK = "ok"
    PINNED = "pinned"
    HELD = "held"
    UNABLE = "unable"
    DISABLED = "disabled"


class Reading(Struct, frozen=True):
    """One member of `metrics`."""

    name: str
    # None while the autoscaler cannot read it.
    current: str | None
    target: str


class AutoscalerValues(NamedTuple):
    targetApiGroup: A[str, About("Target group", "From scaleTargetRef. Joins to `apiGroup` in scales.")]
    targetKind: A[str, About("Target kind", "Joins to `kind` in scales.")]
    targetName: A[str, About("Target", "Joins to `name` in scales.")]
    minReplicas: A[int, About("Minimum", "Its lower bound.")]
    maxReplicas: A[int, About("Maximum", "Its upper bound.")]
    currentReplicas: A[int, About("Current", "Replicas when it last looked.")]
    desiredReplicas: A[int, About("Desired", "Replicas that it last asked for.")]
    state: A[
        str,
        About(
            "State",
            "ok, held (by its maximum), pinned (minimum = maximum), unable, or disabled (target at 0).",
        ),
    ]
    reason: A[str | None, About("Reason", "Of the condition behind the state.")]
    message: A[str | None, About("Message", "Of the same condition.")]
    conditions: A[str, About("Conditions", "JSON array of each condition's type, status and reason.")]
    labels: A[str, About("Labels", "JSON object of the autoscaler's own labels.")]
    metrics: A[
        str | None,
        About(
            "Metrics",
            "JSON array of each metric's name, current value and target, at the row's time.",
            is_drifting=True,
        ),
    ] = None
    targets: A[str | None, About("Targets", "The metrics' targets alone.", is_internal=True)] = None
    owner: A[str | None, About("Owner", "The controlling owner, as Kind/name.")] = None

    @property
    def is_left_off(self) -> bool:
        """Whether its target is at zero with nothing to wake it. KEDA does that for its own."""
        is_of_keda = (self.owner or "").startswith("ScaledObject/") or "scaledobject.keda.sh/" in self.labels
        return self.state == Scaling.DISABLED and not is_of_keda

    @property
    def readings(self) -> tuple[Reading, ...]:
        return from_json(self.metrics or "[]", tuple[Reading, ...])

    def target(self, cluster: str, namespace: str, known: Iterable[Resource]) -> Workload:
        """The workload that it scales."""
        return scale_target(
            Workload(cluster, namespace, self.targetApiGroup, self.targetKind, self.targetName), known
        )


def scale_target(named: Workload, known: Iterable[Resource]) -> Workload:
    """The workload that a scaleTargetRef means. Old manifests give the group `extensions`, or none."""
    is_vague = named.apiGroup in ("", "extensions")
    return named._replace(apiGroup=default_group(named.kind, known)) if is_vague else named


AUTOSCALERS = Dataset(
    "autoscalers",
    "Each HorizontalPodAutoscaler's bounds and what it is doing.",
    AutoscalerValues,
    identity=("cluster", "namespace", "name", "uid"),
)
