"""The causes that workloads of any kind can share. Only what the pods say counts, never their timing."""

from kubelapse.model.causes.causes import (
    ContainerWaiting,
    FailingOnUnreadyNode,
    NodeNotReady,
    Obstacle,
    PlacementCause,
    Refused,
)
from kubelapse.model.causes.refusals import refuser

# Open incidents are stored under their keys, so this must stay as it is.
_PREFIX = "nodes_lacking placements "
CONTROLLERS_DOWN = "controller_down"
_OF_THE_CLUSTER: dict[Obstacle | None, str] = {Obstacle.ROOM: "pending", Obstacle.NO_ANSWER: "not scheduled"}


def shared_key(cause: PlacementCause, obstacle: Obstacle | None, namespace: str) -> str:
    """The key of the incident for this cause. Empty if the cause is the workload's own."""
    match cause:
        case FailingOnUnreadyNode(node=down) | (NodeNotReady() as down):
            group = "nodes" if down.message is None else f"nodes reporting {down.message}"
        case Refused("QuotaExceeded"):
            group = f"refused {refuser(cause)} in {namespace}"
        case Refused():
            group = f"refused {refuser(cause)}"
        case ContainerWaiting(image=image) if cause.cannot_pull:
            group = f"image {image}"
        case _:
            group = _OF_THE_CLUSTER.get(obstacle, "")
    return group and _PREFIX + group
