"""A scalable workload has fewer working replicas than it asks for."""

from collections.abc import Iterator

from kubelapse.derive.replica_faults import REPLICA_FAULTS
from kubelapse.derive.rollouts import current_rollout
from kubelapse.incidents.replica_causes import by_cause, what_holds_up
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.signal import Signal, group_suffix
from kubelapse.model.causes import TooFewReplicas
from kubelapse.model.cluster_messages import failure_message
from kubelapse.model.cluster_view import ClusterView
from kubelapse.model.incident import Severity
from kubelapse.model.records import Record
from kubelapse.model.replicas import counts
from kubelapse.model.scale import SCALES, ScaleValues
from kubelapse.model.times import MINUTE
from kubelapse.model.workload import Workload


def _short(record: Record[ScaleValues], workload: Workload, state: ClusterView) -> Iterator[Signal]:
    values, replicas = record.values, counts(record.values)
    if not replicas or replicas.working >= replicas.wanted:
        return
    if workload.kind == "ReplicaSet" and (values.owner or "").startswith("Deployment/"):
        # Its Deployment is judged, with all its ReplicaSets together.
        return
    rollout = current_rollout(state, record.uid)
    if replicas.working and rollout:
        # That is for stuck_rollout to judge.
        return
    # An operator's resource and the Deployment that it owns are short for one reason.
    family = values.owner or f"{workload.kind}/{workload.name}{group_suffix(workload, state)}"
    cause = TooFewReplicas(
        replicas.working,
        replicas.wanted,
        knows_availability=values.availableReplicas is not None,
        message=failure_message(values),
        behind=what_holds_up(values, workload, rollout),
    )
    signal = Signal(
        cause,
        workload,
        values.labels,
        group=f"{workload.namespace}/{family}",
        is_critical=not replicas.working,
        progress=replicas.working,
    )
    yield from by_cause(record, state, signal, cause)


RULE = Rule(
    type="replicas_short",
    hold=10 * MINUTE,
    severity=Severity.WARNING,
    headline="Too few replicas of {workloads}{on_nodes}",
    raised_when="Fewer replicas are available than wanted, and no more are coming. Critical if none is",
    one_for_each="Shared cause. Otherwise, each workload, together with the resource that owns it",
    checks=(check(SCALES, _short, follows=REPLICA_FAULTS),),
    mentions_rollouts=True,
)
