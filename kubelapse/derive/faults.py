"""Gives each node on which a DaemonSet is not fine exactly one fault, so that it raises one incident."""

import math
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from kubelapse.collectors.nodes import NodeRecord
from kubelapse.derive.nodes import node_cause
from kubelapse.derive.placement import Placement
from kubelapse.model.causes.causes import (
    Barrier,
    FailingOnUnreadyNode,
    NodeBeingRemoved,
    NodeNotReady,
    PlacementCause,
    Refused,
    Surging,
    is_silent,
)
from kubelapse.model.causes.restarts import Restarts
from kubelapse.model.datasets.daemonset import DaemonSetValues
from kubelapse.model.datasets.placement import SHOULD_RUN, LostTo, PlacementState, PlacementValues
from kubelapse.model.records import Resource


class FaultKind(Enum):
    """In order of precedence: a crashing pod on a dead node is the node's fault."""

    NODE_BEING_REMOVED = auto()
    NODE_NOT_READY = auto()
    RULED_OUT_BY_TEMPLATE = auto()
    RULED_OUT_BY_LABEL = auto()
    REQUIRED_BUT_RULED_OUT = auto()
    MISSCHEDULED = auto()
    LOST_TO_ROLLOUT = auto()
    REFUSED = auto()
    PENDING = auto()
    REPLACEMENT_FAILING = auto()
    POD_FAILING = auto()


class Fault(NamedTuple):
    kind: FaultKind
    cause: PlacementCause
    placement: PlacementValues
    since: int
    is_unavailable: bool
    is_failure: bool
    # Rounded, and only of a pod that shows a failure.
    restarts: Restarts | None


# For each DaemonSet, under its uid: its faults by node name.
FAULTS: Resource[Mapping[str, Fault]] = Resource("faults", "apps", "DaemonSet", "daemonsets")


def classify(
    placement: Placement, node: NodeRecord, is_required: bool
) -> tuple[FaultKind, PlacementCause] | None:
    """`is_required` says whether the settings require the DaemonSet on this node."""
    values, cause = placement.values, placement.cause
    if cause is None:
        return None
    is_excluded = values.state == PlacementState.EXCLUDED
    if is_excluded and not (values.lostTo or is_required):
        return None
    match node_cause(node):
        case NodeBeingRemoved() as removal:
            return None if is_excluded and not values.lostTo else (FaultKind.NODE_BEING_REMOVED, removal)
        case NodeNotReady() as not_ready:
            # A kubelet that is alive can be believed when it says that the pod works.
            if is_excluded or (not_ready.message is not None and values.state == PlacementState.READY):
                return None
            return FaultKind.NODE_NOT_READY, cause if isinstance(cause, FailingOnUnreadyNode) else not_ready
    kind = _of_ruled_out(values, is_required) if isinstance(cause, Barrier) else _of_pod(values, cause)
    return (kind, cause) if kind else None


def _of_ruled_out(values: PlacementValues, is_required: bool) -> FaultKind | None:
    if values.lostTo == LostTo.TEMPLATE:
        return FaultKind.RULED_OUT_BY_TEMPLATE
    if values.lostTo == LostTo.LABEL:
        return FaultKind.RULED_OUT_BY_LABEL
    if values.state == PlacementState.MISSCHEDULED:
        return FaultKind.MISSCHEDULED
    if is_required:
        return FaultKind.REQUIRED_BUT_RULED_OUT
    return FaultKind.LOST_TO_ROLLOUT if values.lostTo == LostTo.ROLLOUT else None


def _of_pod(values: PlacementValues, cause: PlacementCause) -> FaultKind | None:
    if values.state == PlacementState.READY:
        return FaultKind.REPLACEMENT_FAILING if isinstance(cause, Surging) else None
    if isinstance(cause, Refused):
        return FaultKind.REFUSED
    return FaultKind.PENDING if values.state == PlacementState.PENDING else FaultKind.POD_FAILING


def is_stranded(fault: Fault) -> bool:
    """Whether the node lacks a working pod, but is no longer desired because it is tainted as not ready."""
    values = fault.placement
    is_misscheduled = values.state == PlacementState.MISSCHEDULED and not values.lostTo
    works = values.misscheduledReady and not is_silent(fault.cause)
    return fault.kind is FaultKind.NODE_NOT_READY and is_misscheduled and not works


def nodes_blocking_rollout(reported: DaemonSetValues, faults: Mapping[str, Fault]) -> set[str]:
    """The nodes that are not ready, if a rollout cannot go on until they are back.

    That is so when they use up maxUnavailable or maxSurge, or when they are all that is left to do.
    """
    down = {
        node: fault
        for node, fault in faults.items()
        if fault.kind is FaultKind.NODE_NOT_READY and fault.is_unavailable
    }
    desired = reported.desiredNumberScheduled
    at_once = _amount(reported.maxSurge, desired) or _amount(reported.maxUnavailable, desired) or 1
    desired_down = [fault.placement for fault in down.values() if fault.placement.state in SHOULD_RUN]
    updated_elsewhere = reported.updatedNumberScheduled - sum(
        bool(placement.updated) for placement in desired_down
    )
    is_all_that_is_left = bool(desired_down) and updated_elsewhere + len(desired_down) >= desired
    return set(down) if len(down) >= at_once or is_all_that_is_left else set()


def _amount(count_or_percentage: str | None, total: int) -> int:
    text = count_or_percentage or "0"
    return math.ceil(total * int(text[:-1]) / 100) if text.endswith("%") else int(text)
