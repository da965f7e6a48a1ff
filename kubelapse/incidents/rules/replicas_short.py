"""A scalable workload has fewer working replicas than it asks for."""

from collections.abc import Iterator

from msgspec.structs import replace

from kubelapse.base.times import MINUTE
from kubelapse.collectors.builtin_scales import REPLICASETS
from kubelapse.derive.assessment import ASSESSMENTS, assessment_of
from kubelapse.derive.changes.rollouts import current_rollout
from kubelapse.derive.controllers import NEGLECTED
from kubelapse.derive.replica_faults import REPLICA_FAULTS
from kubelapse.incidents.replica_causes import by_cause, what_holds_up
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.signal import Signal, group_suffix
from kubelapse.model.causes.causes import TooFewReplicas
from kubelapse.model.causes.cluster_messages import failure_message
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.datasets.scale import SCALES, ScaleValues
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.replicas import counts
from kubelapse.model.workload import Workload


def _short(record: Record[ScaleValues], workload: Workload, state: ClusterView) -> Iterator[Signal]:
    values, found = record.values, assessment_of(state, record.uid)
    if not (found and found.is_short):
        return
    is_part = workload.kind == REPLICASETS.kind and _has_recorded_owner(record, state)
    if is_part and (found.stands_for or (values.owner or "").startswith("Deployment/")):
        # Its owner is judged, with all its ReplicaSets together.
        return
    rollout = current_rollout(state, record.uid)
    cause = TooFewReplicas(
        found.working,
        found.wanted,
        knows_availability=found.is_from_pods or values.availableReplicas is not None,
        message=failure_message(values),
        behind=what_holds_up(values, workload, rollout),
    )
    # A bare pod is often someone's experiment. A static one can be the control plane.
    is_minor = is_part or (workload.is_pod and not (values.owner or "").startswith("Node/"))
    is_down, reported = found.is_down and not is_minor, counts(values)
    signal = Signal(
        cause,
        workload,
        values.labels,
        group=_group(found.stands_for or record.uid, state),
        is_critical=is_down,
        is_outage=is_down and found.has_worked,
        progress=found.turnover + found.working,
        line_up=found.line_up,
        # During a rollout, it is for stuck_rollout to say that something is wrong.
        can_open=not (found.working and (rollout or current_rollout(state, found.stands_for))),
        # Its last row dates the shortage only if the counters show it.
        since=None if reported and reported.working < reported.wanted else state.now,
    )
    for told in by_cause(record, state, signal, cause):
        # node_unhealthy tells of its node, as it does for the pods there that never failed.
        yield replace(told, can_open=False) if workload.is_pod and told.node else told


def _has_recorded_owner(record: Record[ScaleValues], state: ClusterView) -> bool:
    kind, _, name = (record.values.owner or "").partition("/")
    owners = (resource for resource in state.resources(SCALES) if resource.kind == kind)
    return kind == "Deployment" or any(state.named(resource, record.namespace, name) for resource in owners)


def _group(uid: str, state: ClusterView) -> str | None:
    """An operator's resource and the Deployment that it owns are short for one reason."""
    for resource in state.resources(SCALES):
        if record := state.records(resource).get(uid):
            workload = state.workload(resource, record)
            own = f"{workload.kind}/{workload.name}{group_suffix(workload, state)}"
            return f"{workload.namespace}/{record.values.owner or own}"
    return None


RULE = Rule(
    type="replicas_short",
    hold=10 * MINUTE,
    severity=Severity.WARNING,
    predicate="{is} short",
    brief="too few pods, for another or unknown reason",
    is_shortage=True,
    raised_when="Fewer replicas work than are wanted, and no more are coming. Critical if none does",
    one_for_each="Shared cause. Otherwise, each workload, together with the resource that owns it",
    checks=(check(SCALES, _short, follows=[ASSESSMENTS, REPLICA_FAULTS, NEGLECTED]),),
    allows_breaks=True,
    mentions_rollouts=True,
)
