"""The causes that workloads of any kind can share. Only what the pods say counts, never their timing."""

from kubelapse.base.sharing import intern
from kubelapse.model.causes.causes import (
    Blocked,
    ContainerWaiting,
    FailingOnUnreadyNode,
    NodeNotReady,
    Obstacle,
    PlacementCause,
    Refused,
    Stated,
)
from kubelapse.model.causes.refusals import refuser
from kubelapse.model.causes.start_failures import absent_source

# Open incidents are stored under their keys, so this must stay as it is.
_PREFIX = "nodes_lacking placements "
CONTROLLERS_DOWN = "controller_down"
_OF_THE_CLUSTER: dict[Obstacle | None, str] = {Obstacle.ROOM: "pending", Obstacle.NO_ANSWER: "not scheduled"}
_OF_A_RELEASE = ("image ", "configmap ", "secret ", "selector ", "claim ")


def shared_key(cause: PlacementCause, obstacle: Obstacle | None, namespace: str) -> str:
    """The key of the incident for this cause. Empty if the cause is the workload's own."""
    match cause:
        case FailingOnUnreadyNode(node=down) | (NodeNotReady() as down):
            group = "nodes" if down.message is None else f"nodes reporting {down.message}"
        case Refused("QuotaExceeded"):
            group = f"refused {refuser(cause)} in {namespace}"
        case Refused():
            group = f"refused {refuser(cause)}"
        case Blocked(root=root, names=names):
            group = root.shared_by.format(*names, namespace=namespace)
        case ContainerWaiting(image=image, root=root) if root and root.shared_by:
            group = root.shared_by.format(registry=_registry(image))
        case ContainerWaiting(image=image) if cause.cannot_pull:
            group = f"image {image}"
        case ContainerWaiting(message=message) | Stated("FailedMount", str(message)) if (
            source := absent_source(message)
        ):
            group = f"{source} in {namespace}"
        case Stated("FailedCreatePodSandBox", str(message)) if ": " in message:
            group = f"sandbox {message}"
        case _:
            group = _OF_THE_CLUSTER.get(obstacle, "")
    return group and intern(_PREFIX + group)


def vaguer_keys(cause: PlacementCause) -> list[str]:
    """The keys that the cause has where less is known of it. The empty one stands for the workload's own."""
    if isinstance(cause, ContainerWaiting) and cause.cannot_pull:
        return [f"{_PREFIX}image {cause.image}", ""]
    return [""]


def can_come_with_a_release(key: str) -> bool:
    """Whether the cause behind a shared key lies in what a release brings, and not in the cluster."""
    return not key or key.removeprefix(_PREFIX).startswith(_OF_A_RELEASE)


def _registry(image: str) -> str:
    host, has_path, _ = image.partition("/")
    return host if has_path and ("." in host or ":" in host or host == "localhost") else "docker.io"
