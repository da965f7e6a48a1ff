"""Says in plain words how one state differs from another."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from kubelapse.base.json_text import labels_from_json, names_from_json
from kubelapse.base.times import format_duration
from kubelapse.base.words import counted, joined, listed, shortened
from kubelapse.model.datasets.autoscaler import AutoscalerValues
from kubelapse.model.datasets.catalog import DATASETS
from kubelapse.model.datasets.daemonset import DaemonSetValues
from kubelapse.model.datasets.fields import Values
from kubelapse.model.datasets.job import BatchValues
from kubelapse.model.datasets.node import NodeValues
from kubelapse.model.datasets.placement import CoverageValues, PlacementValues
from kubelapse.model.datasets.scale import UNKNOWN_WRITER, ScaleValues
from kubelapse.model.replicas import ReplicatedValues, counts
from kubelapse.model.rows import Event, Row

_COUNTED = {
    DaemonSetValues: (
        "desiredNumberScheduled",
        "numberAvailable",
        "numberMisscheduled",
        "updatedNumberScheduled",
    ),
    ScaleValues: ("statusReplicas", "availableReplicas", "updatedReplicas"),
}
_SETTINGS = ("updateStrategy", "maxUnavailable", "maxSurge", "partition", "selector", "owner")
_AUTOSCALER_FIELDS = ("minReplicas", "maxReplicas", "targetKind", "targetName", "state", "targets")
_FIELDS = {dataset.values_type: dataset.fields for dataset in DATASETS.values()}
# These only repeat what other fields say.
_FOLLOWERS = (
    *("generation", "observedGeneration", "collisionCount", "numberUnavailable"),
    *("currentReplicas", "desiredReplicas", "metrics"),
    *("cpuRequest", "memoryRequest", "cordoned", "kubeletVersion", "since", "lastSuccess"),
)


def difference(before: object, after: object, rollout: str = "") -> str:
    """How two values of one dataset differ, if that is worth saying. `rollout` is how templates do."""
    match before, after:
        case NodeValues() as old_node, NodeValues() as node:
            return "; ".join(text for text, _ in node_changes(old_node, node))
        case BatchValues() as old_job, BatchValues() as job:
            return "; ".join((*job_changes(old_job, job), *_of_fields(old_job, job, ("outcome", "late"))))
        case CoverageValues(lost=was_lost), CoverageValues(lost=lost) if lost > was_lost:
            return f"{counted(lost - was_lost, 'node')} lost the pod"
        case AutoscalerValues() as old_scaler, AutoscalerValues() as scaler:
            bounds = _of_fields(old_scaler, scaler, _AUTOSCALER_FIELDS)
            return "; ".join((*bounds, *_gained_and_lost("label", _labels(old_scaler), _labels(scaler))))
    if isinstance(before, ReplicatedValues) and isinstance(after, ReplicatedValues):
        template = rollout or template_change(before, after)
        asked = template, scaling(before, after), *setting_changes(before, after)
        return joined("; ", *asked, counter_changes([before, after]))
    return ""


def any_difference(before: Values, after: Values, rollout: str = "") -> str:
    """Like `difference`, but where that is empty it names the lesser fields that differ."""
    names = (name for name in _FIELDS[type(after)] if name not in _FOLLOWERS)
    return difference(before, after, rollout) or "; ".join(_of_fields(before, after, names))


def first_sight(values: Values) -> str:
    if not isinstance(values, NodeValues):
        return "first seen"
    taints = names_from_json(values.taints)
    return (
        "first seen in the cluster"
        + ("" if values.ready else ", not ready")
        + (f", with taint {listed(taints)}" if taints else "")
    )


def last_change(row: Row, moment: int) -> str:
    """How long ago it changed. For a row that begins the record or ends a gap, it was at least that long."""
    if row.event is Event.UNOBSERVED:
        return "unknown"
    age = f"{format_duration(moment - row.time)} ago"
    return age if row.event is Event.CHANGED else f"≥ {age}"


def placement(values: PlacementValues) -> str:
    return joined(": ", values.shown_state, values.reason, values.detail)


def template_change(before: ReplicatedValues, after: ReplicatedValues) -> str:
    if before.images == after.images or not after.images:
        return "new template" if before.template != after.template else ""
    old, new = (set(names_from_json(values.images)) for values in (before, after))
    return _new_images(old, new) if new - old else "new template"


def job_changes(before: BatchValues, after: BatchValues) -> Iterator[str]:
    """What someone changed."""
    if before.suspend != after.suspend:
        yield "suspended" if after.suspend else "resumed"
    old, new = (set(names_from_json(values.images)) for values in (before, after))
    if new - old:
        yield _new_images(old, new)
    yield from _of_fields(
        before, after, ("schedule", "timeZone", "concurrencyPolicy", "startingDeadlineSeconds")
    )


def _new_images(old: set[str], new: set[str]) -> str:
    return f"new image {listed(new - old)}" + (f" (was {listed(old - new)})" if old - new else "")


def scaling(before: ReplicatedValues, after: ReplicatedValues) -> str:
    if not (isinstance(before, ScaleValues) and isinstance(after, ScaleValues)):
        return ""
    if before.specReplicas in (None, after.specReplicas) or after.specReplicas is None:
        return ""
    writer = "" if after.scaledBy in (None, UNKNOWN_WRITER) else f" by {after.scaledBy}"
    return f"scaled from {before.specReplicas:,} to {after.specReplicas:,}{writer}"


def setting_changes(before: ReplicatedValues, after: ReplicatedValues) -> Iterator[str]:
    """What else someone changed, and new errors."""
    if isinstance(before, ScaleValues) and isinstance(after, ScaleValues):
        if bool(before.paused) != bool(after.paused):
            yield "rollouts paused" if after.paused else "rollouts resumed"
        for name in ("error", "replicaFailureMessage"):
            if getattr(after, name) and getattr(after, name) != getattr(before, name):
                yield shortened(getattr(after, name))
        if before.error or after.error:
            # Its scale could not be read, so the other fields are empty and not changed.
            return
    yield from _of_fields(before, after, [name for name in _SETTINGS if hasattr(after, name)])
    if before.labels == after.labels:
        return
    # Each upgrade of a chart gives some labels a new value.
    old, new = ({label.partition("=")[0]: label for label in _labels(values)} for values in (before, after))
    for key in sorted(old.keys() & new.keys()):
        if (was := old.pop(key)) != (label := new.pop(key)):
            yield f"changed label {was} to {label.partition('=')[2]}"
    yield from _gained_and_lost("label", set(old.values()), set(new.values()))


def counter_changes(states: Sequence[ReplicatedValues]) -> str:
    """Each counter from the first state to the last, by way of any dip or peak: `available 5 → 0 → 5`."""
    fields, said = _FIELDS[type(states[0])], []
    # Counters that only follow the wanted number go without saying.
    wanted = _path([getattr(state, "specReplicas", None) for state in states])
    for name in _COUNTED[type(states[0])]:
        path = _path([getattr(state, name) for state in states])
        if len(path) > 1 and path != wanted:
            said.append(f"{fields[name].label.lower()} {' → '.join(f'{count:,}' for count in path)}")
        if name == "desiredNumberScheduled":
            wanted = path
    return "; ".join(said)


def count_story(states: Sequence[ReplicatedValues]) -> str:
    """Like `counter_changes`, as a sentence and for the counts that say whether it worked."""
    known = list(filter(None, map(counts, states)))
    if isinstance(last := states[-1], DaemonSetValues):
        paths = {
            "the nodes that it should run on": [counted.wanted for counted in known],
            "available pods": [counted.working for counted in known],
            "misscheduled pods": [counted.misscheduled or 0 for counted in known],
        }
    else:
        paths = {
            "replicas" if last.availableReplicas is None else "available replicas": [
                counted.working for counted in known
            ]
        }
    said: dict[tuple[int, ...], str] = {}
    for noun, values in paths.items():
        if len(path := _path(values)) > 1:
            *moves, final = (f"{'up' if new > old else 'down'} to {new:,}" for old, new in pairwise(path))
            way = joined(" and ", ", ".join(moves), final)
            said.setdefault(tuple(path), f"{noun} went from {path[0]:,} {way}")
    return "; ".join(said.values())


def _path(values: Sequence[int | None]) -> list[int]:
    """The first and the last value, and between them the lowest and the highest at which it turned."""
    turns = _turns([count for count in values if count is not None])
    if len(turns) <= 2:
        return turns
    first, *inner, last = turns
    path = _turns([first, *sorted({min(inner), max(inner)}, key=inner.index), last])
    if len(path) > 2:
        return path
    # Those lie on its way, so it takes the largest step back to show that it turned at all.
    back = max(pairwise(turns), key=lambda step: (step[0] - step[1]) * (last - first))
    return _turns([first, *back, last])


def _turns(values: Sequence[int]) -> list[int]:
    """The ends, and each value at which the direction changes."""
    path: list[int] = []
    for count, _ in groupby(values):
        if len(path) > 1 and (path[-2] < path[-1]) == (path[-1] < count):
            path.pop()
        path.append(count)
    return path


def _of_fields(before: Values, after: Values, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        if (old := getattr(before, name)) != (new := getattr(after, name)):
            label = _FIELDS[type(after)][name].label.lower()
            old, new = (shortened("none" if value is None else str(value), 80) for value in (old, new))
            yield f"{label} changed" if name == "conditions" else f"{label} {old} → {new}"


def node_changes(before: NodeValues, after: NodeValues) -> Iterator[tuple[str, str]]:
    """Each change, and what it has in common with those of other nodes."""
    if before.ready != after.ready:
        text = "became ready" if after.ready else "stopped being ready"
        yield text + (f" ({after.readyReason})" if after.readyReason else ""), text
    if before.pressure != after.pressure:
        text = f"came under {after.pressure}" if after.pressure else f"was no longer under {before.pressure}"
        yield text, text
    if after.terminating and not before.terminating:
        yield "began terminating", "began terminating"
    if before.cordoned is not None and before.cordoned != after.cordoned:
        text = "was cordoned" if after.cordoned else "was uncordoned"
        yield text, text
    if before.kubeletVersion and after.kubeletVersion not in (None, before.kubeletVersion):
        text = f"changed its kubelet from {before.kubeletVersion} to {after.kubeletVersion}"
        yield text, text
    for noun, field, members in (
        ("taint", "taints", lambda node: set(names_from_json(node.taints))),
        ("label", "labels", _labels),
        ("certificate request", "certificateRequests", _requests),
    ):
        if getattr(before, field) == getattr(after, field):
            continue
        old, new = members(before), members(after)
        yield from ((text, f"gained {noun}s") for text in _gained_and_lost(noun, old & new, new))
        yield from ((text, f"lost {noun}s") for text in _gained_and_lost(noun, old, old & new))


def _gained_and_lost(noun: str, old: set[str], new: set[str]) -> Iterator[str]:
    for verb, items in (("gained", new - old), ("lost", old - new)):
        if items:
            yield f"{verb} {noun} {listed(items, 2)}"


def _labels(values: ReplicatedValues | NodeValues | AutoscalerValues) -> set[str]:
    return {f"{key}={value}" for key, value in labels_from_json(values.labels).items()}


def _requests(values: NodeValues) -> set[str]:
    return {f"{request['signer']} ({request['state']})" for request in values.waiting_certificates}


def running_images(template: str | None, running: Counter[str] | None) -> str:
    """The template's images and, if some pods run others, how many run which. Each is a JSON list."""
    if not running or running.keys() <= {template}:
        return ", ".join(names_from_json(template))
    return "; ".join(
        f"{', '.join(names_from_json(images))} on {running[images]:,} of {counted(running.total(), 'pod')}"
        + (" (the template)" if images == template else "")
        for images in dict.fromkeys(filter(None, (template, *sorted(running))))
    )
