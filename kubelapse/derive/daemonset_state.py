"""What the placement tracker remembers about one DaemonSet."""

from collections.abc import Sequence
from operator import attrgetter

from kubelapse.collectors.daemonsets import DaemonSetRecord
from kubelapse.collectors.events import FailedCreate
from kubelapse.collectors.pods import Pod
from kubelapse.collectors.revisions import Revision
from kubelapse.derive.assessment import Assessment, RestartedPod
from kubelapse.derive.coverage import PlacementCounts, was_counted_by
from kubelapse.derive.faults import Fault, is_stranded
from kubelapse.derive.placement import Placement, PlacementInputs
from kubelapse.model.causes.causes import Rejected, is_silent
from kubelapse.model.causes.cluster_messages import REFUSAL_REASONS
from kubelapse.model.datasets.placement import CoverageValues, disagreements
from kubelapse.model.records import Record


class DaemonSetState:
    """Its pods, revisions and events may be seen before the DaemonSet itself, and after it is gone."""

    def __init__(self) -> None:
        self.daemonset: DaemonSetRecord | None = None
        # By node name. Nearly every node has one, which a tuple would make a tenth larger.
        self.pods: dict[str, Record[Pod] | tuple[Record[Pod], ...]] = {}
        # The names of the nodes whose placements are kept. None means all.
        self.kept: set[str] | None = None
        self.revisions: dict[str, Revision] = {}
        # What the placements were last worked out from, and what came of it.
        self.inputs: PlacementInputs | None = None
        self.counts = PlacementCounts()
        self.faults: dict[str, Fault] = {}
        self._restarted: dict[str, RestartedPod] = {}
        # When the reported counters began to differ from ours, or last moved while they did.
        self.differs_since: int | None = None
        self._failed_create: FailedCreate | None = None
        self._newest_pod = 0
        self._outdated_revision: str | None = None
        self._recounted = 0

    @property
    def is_empty(self) -> bool:
        return not (self.daemonset or self.pods or self.revisions)

    def set_daemonset(self, before: DaemonSetRecord | None, after: DaemonSetRecord | None, now: int) -> None:
        self.daemonset = after
        if before and after:
            if before.values.template != after.values.template and self.inputs:
                self._outdated_revision = self.inputs.revision or self._outdated_revision
            if disagreements(before.values, after.values):
                self.differs_since, self._recounted = None, now

    def pods_on(self, node: str) -> Sequence[Record[Pod]]:
        found = self.pods.get(node, ())
        return found if isinstance(found, tuple) else (found,)

    def _set_pods(self, node: str, *pods: Record[Pod]) -> None:
        if pods:
            self.pods[node] = pods if len(pods) > 1 else pods[0]
        else:
            self.pods.pop(node, None)

    def remove_pod(self, pod: Record[Pod]) -> None:
        node = pod.values.node
        self._set_pods(node, *(other for other in self.pods_on(node) if other.uid != pod.uid))

    def add_pod(self, pod: Record[Pod]) -> None:
        self._set_pods(pod.values.node, *self.pods_on(pod.values.node), pod)
        self._newest_pod = max(self._newest_pod, pod.values.created)

    def forget_node(self, name: str) -> None:
        self.faults.pop(name, None)
        self._restarted.pop(name, None)
        if self.kept:
            self.kept.discard(name)

    def rejection(self, node: str) -> Rejected | None:
        fault = self.faults.get(node)
        return fault.cause if fault and isinstance(fault.cause, Rejected) else None

    def note_restarts(self, node: str, placement: Placement, now: int) -> None:
        if placement.restarts and placement.restarts.recent_until > now:
            self._restarted[node] = RestartedPod(placement.values.pod or "", node, placement.restarts)
        else:
            self._restarted.pop(node, None)

    def assessment(self, daemonset: DaemonSetRecord, computed: CoverageValues) -> Assessment:
        faults, differing = self.faults.values(), set(disagreements(daemonset.values, computed))
        on_silent_nodes = sum(fault.placement.available and is_silent(fault.cause) for fault in faults)
        # The controller can miss a change of a node, but never one of a pod.
        is_of_nodes = (
            differing & {"desiredNumberScheduled", "numberMisscheduled"} or daemonset.facts.is_deleting
        )
        return Assessment(
            wanted=computed.desiredNumberScheduled + sum(map(is_stranded, faults)),
            working=computed.numberAvailable - on_silent_nodes,
            ready=computed.numberReady,
            failing=sum(fault.is_failure for fault in faults),
            restarted=tuple(self._restarted.values()),
            is_miscounted=bool(differing & {"currentNumberScheduled", "numberReady"} and not is_of_nodes),
        )

    def add_failed_create(self, event: FailedCreate) -> None:
        if self._failed_create is None or event.time >= self._failed_create.time:
            self._failed_create = event

    def current_inputs(
        self, daemonset: DaemonSetRecord, knows_revisions: bool, accept_after: int | None
    ) -> PlacementInputs:
        revision = max(self.revisions.values(), key=attrgetter("number")).hash if self.revisions else ""
        values, event = daemonset.values, self._failed_create
        if values.observedGeneration < values.generation and revision == self._outdated_revision:
            # The controller has yet to make a revision of the new template.
            revision = ""
        # A pod made since the last refusal shows that it no longer applies.
        refused = event.cause if event and event.time >= self._newest_pod else None
        return PlacementInputs(
            daemonset.facts._replace(template=None),
            values.labels,
            accept_after,
            revision if knows_revisions else None,
            refused,
        )

    def start_over(self, inputs: PlacementInputs, stored: CoverageValues | None) -> PlacementInputs:
        """Forgets the counts, so that every node can be placed again. Returns the inputs to place them by."""
        if self.inputs:
            has_new_rules = self.inputs.facts.rules != inputs.facts.rules
        else:
            has_new_rules = stored is not None and not was_counted_by(stored, inputs.facts.rules)
        self.inputs, self.counts = inputs, PlacementCounts()
        return inputs._replace(has_new_rules=has_new_rules)

    def coverage(
        self,
        daemonset: DaemonSetRecord,
        before: CoverageValues | None,
        before_since: int,
        stale_after: int,
        nodes: int,
        now: int,
    ) -> CoverageValues:
        """The counters now. `before` is the last recorded coverage, which has held since `before_since`."""
        last_refusal = None
        if any(fault.placement.reason in REFUSAL_REASONS for fault in self.faults.values()):
            last_refusal = (
                self._failed_create.time if self._failed_create else before.lastRefusal if before else None
            )
        values = self.counts.coverage(daemonset.facts.rules, daemonset.values.labels, nodes, last_refusal)
        # The controller does not count for a DaemonSet that is being deleted.
        if daemonset.facts.is_deleting or not disagreements(daemonset.values, values):
            self.differs_since = None
        else:
            if self.differs_since is None:
                self.differs_since = now
                # They already differed at the last row, which an earlier run may have written.
                if before and disagreements(daemonset.values, before):
                    self.differs_since = max(self._recounted, 0 if before.stale else before_since)
            values = values._replace(stale=now - self.differs_since >= stale_after)
        return values
