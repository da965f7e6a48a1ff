"""What a pod that has no node asks for, and what the scheduler made of it."""

from typing import NamedTuple

from msgspec import Raw, Struct

from kubelapse.base.sharing import Sharing
from kubelapse.base.words import joined, listed
from kubelapse.collectors.pod_status import PodStatus
from kubelapse.kube.api import decode
from kubelapse.kube.objects.requests import all_requests
from kubelapse.kube.objects.scheduling import SchedulingSpec
from kubelapse.model.causes.causes import NOT_SCHEDULED, Obstacle, PlacementCause, Stated
from kubelapse.model.causes.verdicts import Verdict, obstacle, verdicts_in, verdicts_in_words
from kubelapse.model.scheduling import SchedulingRules


class Needs(NamedTuple):
    reason: str
    verdicts: tuple[Verdict, ...]
    rules: SchedulingRules
    # Each resource, in thousandths.
    requests: tuple[tuple[str, int], ...]
    claims: tuple[str, ...]
    # The node that a DaemonSet's pod is made for.
    node: str


class _Gate(Struct):
    name: str = ""


class _Claim(Struct):
    claimName: str = ""


class _Volume(Struct):
    name: str = ""
    persistentVolumeClaim: _Claim | None = None
    ephemeral: _Claim | None = None


class _Spec(SchedulingSpec):
    schedulingGates: tuple[_Gate, ...] = ()
    volumes: tuple[_Volume, ...] = ()


class _Pod(Struct):
    spec: _Spec


_shared = Sharing[Needs]()


def why_unbound(raw: Raw, name: str, node: str, status: PodStatus) -> tuple[PlacementCause, Needs | None]:
    """The cause by the pod's own account. It has needs if nodes or claims could tell more."""
    spec, scheduled = decode(raw, _Pod).spec, status.condition("PodScheduled")
    claims = tuple(
        volume.persistentVolumeClaim.claimName if volume.persistentVolumeClaim else f"{name}-{volume.name}"
        for volume in spec.volumes
        if volume.persistentVolumeClaim or volume.ephemeral
    )
    if not (scheduled.reason or claims):
        return NOT_SCHEDULED, None
    verdicts = verdicts_in(scheduled.message)
    cause: PlacementCause = NOT_SCHEDULED
    if scheduled.reason:
        words = verdicts_in_words(verdicts)
        gates = tuple(gate.name for gate in spec.schedulingGates)
        by_obstacle = {Obstacle.GATE: gates, Obstacle.VOLUME: claims, Obstacle.VOLUME_ZONE: claims}
        named = by_obstacle.get(obstacle(Stated(scheduled.reason, words)))
        cause = Stated(scheduled.reason, joined(" ", words, f"({listed(named)})" if named else ""))
    if spec.schedulingGates:
        return cause, None
    return cause, _shared(Needs(cause.reason, verdicts, spec.rules, all_requests(raw), claims, node))
