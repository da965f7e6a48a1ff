"""Says in plain words how one state differs from another."""

from collections.abc import Iterator

from kubelapse.model.daemonset import DAEMONSETS, DaemonSetValues
from kubelapse.model.fields import labels_from_json, names_from_json
from kubelapse.model.node import NodeValues
from kubelapse.model.placement import CoverageValues, PlacementValues
from kubelapse.model.replicas import WorkloadValues
from kubelapse.model.rows import Event, Row
from kubelapse.model.scale import SCALES, UNKNOWN_WRITER, ScaleValues
from kubelapse.model.times import format_duration
from kubelapse.model.words import counted, listed, shortened

_COUNTED = {
    DaemonSetValues: (
        "desiredNumberScheduled",
        "numberAvailable",
        "numberMisscheduled",
        "updatedNumberScheduled",
    ),
    ScaleValues: ("statusReplicas", "availableReplicas", "updatedReplicas"),
}


def difference(before: object, after: object) -> str:
    """How two values of one dataset differ. Empty if it is not worth saying."""
    match before, after:
        case NodeValues() as old_node, NodeValues() as node:
            return "; ".join(_of_node(old_node, node))
        case CoverageValues(lost=was_lost), CoverageValues(lost=lost) if lost > was_lost:
            return f"{counted(lost - was_lost, 'node')} lost the pod"
        case PlacementValues() as old, PlacementValues() as new:
            if placement(old) != placement(new):
                return placement(new)
            return f"a new pod, {new.pod}" if new.pod and new.pod != old.pod else ""
    if isinstance(before, WorkloadValues) and isinstance(after, WorkloadValues):
        return "; ".join(_of_workload(before, after))
    return ""


def last_change(row: Row, moment: int) -> str:
    """How long ago it changed. For a row that begins the record or ends a gap, it was at least that long."""
    age = f"{format_duration(moment - row.time)} ago"
    return age if row.event in (Event.CHANGED, Event.UNOBSERVED) else f"≥ {age}"


def placement(values: PlacementValues) -> str:
    return ": ".join(filter(None, (values.state, values.reason, values.detail)))


def _of_workload(before: WorkloadValues, after: WorkloadValues) -> Iterator[str]:
    if before.images != after.images and after.images:
        old, new = (set(names_from_json(values.images)) for values in (before, after))
        yield (
            f"new image {listed(new - old)}" + (f" (was {listed(old - new)})" if old - new else "")
            if new - old
            else "a container less"
        )
    elif before.template != after.template:
        yield "new template"
    dataset = DAEMONSETS if isinstance(after, DaemonSetValues) else SCALES
    said = set()
    if isinstance(before, ScaleValues) and isinstance(after, ScaleValues):
        if before.specReplicas != after.specReplicas and None not in (
            before.specReplicas,
            after.specReplicas,
        ):
            writer = "" if after.scaledBy == UNKNOWN_WRITER else f" by {after.scaledBy}"
            yield f"scaled from {before.specReplicas:,} to {after.specReplicas:,}{writer}"
            said.add((before.specReplicas, after.specReplicas))
        for name in ("error", "replicaFailureMessage"):
            if getattr(after, name) and getattr(after, name) != getattr(before, name):
                yield shortened(getattr(after, name))
    for name in _COUNTED[type(after)]:
        pair = getattr(before, name), getattr(after, name)
        # Counters that only follow the wanted number go without saying.
        if pair[0] != pair[1] and None not in pair and pair not in said:
            yield f"{dataset.fields[name].label.lower()} {pair[0]:,} → {pair[1]:,}"
            if name == "desiredNumberScheduled":
                said.add(pair)


def _of_node(before: NodeValues, after: NodeValues) -> Iterator[str]:
    if before.ready != after.ready:
        yield (
            "became ready"
            if after.ready
            else "stopped being ready" + (f" ({after.readyReason})" if after.readyReason else "")
        )
    if after.terminating and not before.terminating:
        yield "began terminating"
    for noun, old, new in zip(
        ("taint", "label", "certificate request"), _lists(before), _lists(after), strict=True
    ):
        for verb, items in (("gained", new - old), ("lost", old - new)):
            if items:
                yield f"{verb} {noun} {listed(items, 2)}"


def _lists(values: NodeValues) -> tuple[set[str], set[str], set[str]]:
    return (
        set(names_from_json(values.taints)),
        {f"{key}={value}" for key, value in labels_from_json(values.labels).items()},
        {f"{request['signer']} ({request['state']})" for request in values.waiting_certificates},
    )
