"""Two writers, such as a GitOps tool and an autoscaler, keep undoing each other's replicas."""

from collections.abc import Iterator

from kubelapse.base.times import MINUTE
from kubelapse.derive.replica_conflicts import REPLICA_CONFLICTS, ReplicaConflict
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.causes import ConflictingWriters
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.workload import Workload


def _fighting(record: Record[ReplicaConflict], _: Workload, __: ClusterView) -> Iterator[Signal]:
    workload, labels, writers, since = record.values
    yield Signal(ConflictingWriters(writers), workload, labels, basis=SCALES.name, since=since)


RULE = Rule(
    type="writers_fighting",
    hold=10 * MINUTE,
    severity=Severity.WARNING,
    predicate="{is} being scaled back and forth",
    brief="conflicting writers",
    raised_when="Known writers undo each other's replicas `reversals` times within the hold time",
    one_for_each="Workload",
    checks=(check(REPLICA_CONFLICTS, _fighting),),
    hold_is_window=True,
)
