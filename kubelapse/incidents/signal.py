"""One thing that is wrong right now. If it lasts, it opens an incident or joins one."""

from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from kubelapse.base.sharing import intern
from kubelapse.model.causes.causes import Cause
from kubelapse.model.causes.restarts import Restarts
from kubelapse.model.datasets.incident import INCIDENT_RESOURCE
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.families import FAMILIES, family_of
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.workload import Workload, default_group

# A record's dataset and uid.
RecordId = tuple[str, str]


class Signal(Struct, frozen=True, gc=False, omit_defaults=True):
    cause: Cause
    # None if it is only about a node.
    workload: Workload | None
    # The workload's labels as JSON, for selectors.
    labels: str = "{}"
    node: str = ""
    # Signals of one type with the same group are one incident. By default each object is its own group.
    group: str | None = None
    is_critical: bool = False
    # Whether a workload that worked has nothing available, and this is a failure. `down_after` then applies.
    is_outage: bool = False
    # Of the pod that it is about, rounded.
    restarts: Restarts | None = None
    # A new highest value starts the hold again: something that is getting better is not stuck.
    progress: int = 0
    # Progress is compared only among signals of the same attempt, such as one rollout.
    attempt: int = 0
    # If this differs after a break, it is about other pods. Its hold then starts again, unless it is
    # critical. Zero never differs.
    line_up: int = 0
    # If given, it fires only when this changes after the hold. So what has happened for the last time cannot.
    occurrence: int | None = None
    # Whether it is one of the causes of a single shortage, whose hold goes on from one cause to the next.
    shares_hold: bool = False
    # If not, it counts only while its shortage is already firing.
    can_open: bool = True
    # Tells apart two signals of one type that one record gives about the same node.
    slot: str = ""
    # The key of an incident that signals of any type share. It takes the place of `group`.
    shared: str = ""
    # The pod to look at, if one is to blame.
    pod: str = ""
    # When the pod's own condition says that it began, if that was before it was observed.
    unready_since: int | None = None
    # The evaluator fills in the rest, where the rule leaves it out.
    # The dataset that must be observed for this to be known. By default, the one that the check reads.
    basis: str = ""
    type: str = ""
    # When it began. By default, when the record last changed.
    since: int | None = None
    # The key of the incident for the release that came just before. It takes the place of `shared`.
    release: str = ""
    # From its workload's annotations. A hold of zero leaves that of its type.
    hold: int = 0
    runbook: str = ""

    @property
    def identity(self) -> str:
        """Which of its record's signals this is. It stays the same while the cause or the group changes."""
        return intern(f"{self.type} {self.node} {self.slot}")

    @property
    def key(self) -> str:
        """Names the signal's incident. Open incidents are stored under it, so its form must not change."""
        return self.release or self.shared or f"{self.type} {self.basis} {self.group}"


def group_suffix(workload: Workload, state: ClusterView) -> str:
    """What tells the workload's incidents from those of a kind with the same name in another API group."""
    is_usual = workload.apiGroup in ("apps", "batch", "") or workload.apiGroup == default_group(
        workload.kind, state.resources(SCALES)
    )
    return "" if is_usual else f" in {workload.apiGroup}"


def own_group(workload: Workload, state: ClusterView) -> str:
    """The group of a signal that is about this workload alone."""
    return f"{workload}{group_suffix(workload, state)}"


def is_open(key: str, state: ClusterView) -> bool:
    """Whether an incident with this key is."""
    return state.named(INCIDENT_RESOURCE, "", key) is not None


class Dependency(NamedTuple):
    """What must be observed for a signal to be known: a dataset, for one kind and namespace."""

    dataset: str
    api_group: str = ""
    kind: str = ""
    namespace: str = ""

    @staticmethod
    def of(basis: str, workload: Workload | None) -> "Dependency":
        return _dependency(basis, *workload[1:4]) if workload else Dependency(basis)


@lru_cache(maxsize=4096)
def _dependency(basis: str, namespace: str, api_group: str, kind: str) -> Dependency:
    # One incident can have workloads of several families, and each is observed in its own way.
    family = family_of(Workload("", namespace, api_group, kind, ""))
    if any(basis == other.basis.name for other in FAMILIES if other is not family):
        basis = family.dataset.name
    return Dependency(basis, api_group, kind, namespace)
