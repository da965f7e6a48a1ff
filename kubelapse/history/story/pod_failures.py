"""Finds the stretches of time in which a pod did not work."""

from collections.abc import Iterable, Iterator

from kubelapse.base.times import MINUTE
from kubelapse.history.story.folding import Happening, Topic
from kubelapse.model.causes.causes import ROUTINE_REASONS
from kubelapse.model.causes.sentences import failure_phrase
from kubelapse.model.datasets.placement import FINE, UNCOVERED, PlacementState, PlacementValues
from kubelapse.model.datasets.pod import PodState, PodValues, pod_name
from kubelapse.model.rows import Row

# A new pod has these too, for a moment.
_WHILE_STARTING = (
    *ROUTINE_REASONS,
    "NotCreated",
    "NotReady",
    "ProbeFailed",
    "WaitingForOrdinal",
    "ContainerStatusUnknown",
)
_OF_NODES: dict[str, str] = {PlacementState.MISSING: "had no pod", UNCOVERED: "stayed without the pod"}


def pod_failures(rows: Iterable[Row[PodValues | PlacementValues]], end: int) -> Iterator[Happening]:
    """The rows are those of a range, with its baseline."""
    failing: dict[int, tuple[Happening, bool]] = {}

    def ended(object_id: int, time: int, is_ongoing: bool) -> Iterator[Happening]:
        failure, is_routine = failing.pop(object_id)
        if not is_routine or time - failure.time >= MINUTE:
            yield failure._replace(end=time, is_ongoing=is_ongoing)

    for row in rows:
        failure, before = _failure(row), failing.get(row.object_id)
        if before and failure and failure._replace(time=before[0].time) == before[0]:
            continue
        if before:
            yield from ended(row.object_id, row.time, is_ongoing=False)
        if failure and row.values:
            failing[row.object_id] = failure, row.values.reason in _WHILE_STARTING
    for object_id in list(failing):
        yield from ended(object_id, end, is_ongoing=True)


def _failure(row: Row[PodValues | PlacementValues]) -> Happening | None:
    if not (values := row.values) or not values.reason:
        return None
    state = values.shown_state if isinstance(values, PlacementValues) else values.state
    if state in FINE:
        return None
    noun, text = "pod", failure_phrase(values.reason, values.detail)
    if isinstance(values, PodValues):
        member = pod_name(row.uid)
        if state == PodState.MISSING:
            noun, text = "replica", "had no pod"
    else:
        member = values.pod or row.node
        if state in _OF_NODES:
            noun, text = "node", _OF_NODES[state]
        elif state == PlacementState.MISSCHEDULED:
            text = "ran on a node that was ruled out"
    return Happening(
        row.time,
        row.workload,
        Topic.PODS,
        text,
        shared=text,
        noun=noun,
        member=member,
        node=row.node,
        detail=values.detail,
    )
