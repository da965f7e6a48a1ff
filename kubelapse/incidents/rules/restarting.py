"""A pod's containers keep being killed or exiting, and come back too quickly to make a shortage."""

from collections.abc import Iterator

from kubelapse.base.times import MINUTE
from kubelapse.derive.assessment import ASSESSMENTS, Assessment, assessment_of
from kubelapse.derive.diagnoses import DIAGNOSES, Diagnosis
from kubelapse.incidents.rule import Rule, check
from kubelapse.incidents.rules import nodes_lacking, replicas_short, stuck_rollout
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.causes import PodFault, Stated
from kubelapse.model.causes.restarts import REPEATED
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.datasets.scale import SCALES, ScaleValues
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Record
from kubelapse.model.workload import Workload


def _restarting(found: Assessment | None, workload: Workload, labels: str, now: int) -> Iterator[Signal]:
    """Each pod has a hold of its own, so a rollout whose pods all stumble as they start raises nothing."""
    for name, _, restarts in found.restarted if found and not found.stands_for else ():
        # The restart that meets the hold is one more.
        if restarts.count >= REPEATED - 1:
            yield Signal(
                PodFault(restarts.last or Stated("Restarted", restarts.recalled), replicas=0),
                workload,
                labels,
                slot=name,
                pod=name,
                restarts=restarts.rounded(),
                occurrence=restarts.count,
                basis=SCALES.name,
                since=now,
            )


def _daemonset(record: Record[Diagnosis], workload: Workload, state: ClusterView) -> Iterator[Signal]:
    return _restarting(record.values.assessment, workload, record.values.reported.labels, state.now)


def _scalable(record: Record[ScaleValues], workload: Workload, state: ClusterView) -> Iterator[Signal]:
    return _restarting(assessment_of(state, record.uid), workload, record.values.labels, state.now)


RULE = Rule(
    type="restarting",
    hold=15 * MINUTE,
    severity=Severity.WARNING,
    predicate="{keeps} restarting",
    brief="restarts",
    raised_when="One pod keeps restarting, and does so again after the hold. It gives way to the incident "
    "of a shortage",
    one_for_each="Workload",
    checks=(check(DIAGNOSES, _daemonset), check(SCALES, _scalable, follows=[ASSESSMENTS])),
    gives_way_to=(nodes_lacking.RULE.type, replicas_short.RULE.type, stuck_rollout.RULE.type),
    mentions_rollouts=True,
)
