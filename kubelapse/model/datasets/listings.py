"""Datasets that hold the dashboard's lists. Like `summary`, they are worked out when asked for."""

from datetime import tzinfo
from typing import Annotated as A
from typing import NamedTuple

from kubelapse.base.times import MINUTE, SECOND, format_duration, to_datetime
from kubelapse.model.datasets.fields import About, Dataset
from kubelapse.model.workload import Workload

_CLUSTER = About("Cluster", "The cluster's name in the store.")
_NAMESPACE = About("Namespace", "Empty for a cluster-scoped object.")
_GROUP = About("API group", "Empty for the core group.")
_KIND = About("Kind", "The object's kind.")
_NAME = About("Name", "The object's name.")


class TimelineEntry(NamedTuple):
    time: A[int, About("Time", "When it was first seen.", is_time=True)]
    end: A[int | None, About("End", "Of a line that lasted, or that folds repeats.", is_time=True)]
    type: A[str, About("Type", "rollout, scaling, counts, change, config, node, run, pods, incident or gap.")]
    cluster: A[str, _CLUSTER]
    namespace: A[str, _NAMESPACE]
    apiGroup: A[str, _GROUP]
    kind: A[str, About("Kind", "A workload's kind, Node or Incident. Empty if the line is about several.")]
    name: A[str, About("Name", "The object's name, or the incident's id. Likewise.")]
    subject: A[str, About("Subject", "Whom the line is about, in words.")]
    text: A[str, About("Text", "What happened, for people to read. The wording may change.")]

    def sentence(self, zone: tzinfo | None) -> str:
        """The text, with how long it went on."""
        if self.end is None or self.end - self.time < SECOND:
            return self.text
        if self.end - self.time < MINUTE:
            # A gap's text has its length.
            return (
                self.text
                if self.type == "gap"
                else f"{self.text}, over {format_duration(self.end - self.time)}"
            )
        start, end = (to_datetime(moment, zone) for moment in (self.time, self.end))
        return (
            f"{self.text}, {start:%H:%M} to {end:{'%H:%M' if start.date() == end.date() else '%b %d %H:%M'}}"
        )

    @property
    def about(self) -> Workload:
        return Workload(self.cluster, self.namespace, self.apiGroup, self.kind, self.name)


class Difference(NamedTuple):
    before: A[int, About("Before", "The first moment, which `--since` gives.", is_time=True)]
    after: A[int, About("After", "The second moment, which `--until` gives.", is_time=True)]
    cluster: A[str, _CLUSTER]
    namespace: A[str, _NAMESPACE]
    apiGroup: A[str, _GROUP]
    kind: A[str, _KIND]
    name: A[str, _NAME]
    text: A[str, About("Difference", "What differs, for people to read. The wording may change.")]
    known: A[bool, About("Known", "False if it was not observed at both moments, and so may not differ.")]

    @property
    def about(self) -> Workload:
        return Workload(self.cluster, self.namespace, self.apiGroup, self.kind, self.name)


class ObservedInterval(NamedTuple):
    cluster: A[str, _CLUSTER]
    resource: A[str, About("Resource", "Such as `deployments.apps`.")]
    namespace: A[str, About("Namespace", "Empty for all. It can be the patterns that were recorded by.")]
    start: A[int, About("Start", "Included, and never before the range.", is_time=True)]
    end: A[int, About("End", "Excluded, and never after the range or in the future.", is_time=True)]


class ListedResource(NamedTuple):
    cluster: A[str, _CLUSTER]
    resource: A[str, About("Resource", "Such as `deployments.apps`.")]
    observed: A[bool, About("Observed", "Whether it was being observed.")]
    namespaces: A[str, About("Namespaces", "JSON array. Empty for all, or for none.", in_json=list[str])]
    since: A[int | None, About("Since", "When that began. Empty if it was never observed.", is_time=True)]


class WorkloadStatus(NamedTuple):
    cluster: A[str, _CLUSTER]
    namespace: A[str, _NAMESPACE]
    apiGroup: A[str, _GROUP]
    kind: A[str, _KIND]
    name: A[str, _NAME]
    state: A[str, About("State", "Its health in one word, as in `kubelapse status`.")]
    detail: A[str, About("Detail", "For people to read. The wording may change.")]
    changed: A[int, About("Changed", "When its status last changed, or a gap began or ended.", is_time=True)]
    muted: A[bool, About("Muted", "Whether a mute covers it.")]
    dataset: A[str, About("Dataset", "daemonsets or scales: the one that has its reported values.")]
    wanted: A[int | None, About("Wanted", "The replicas or nodes that it asks for.")]
    available: A[int | None, About("Available", "Those of them that work, by its pods where they are known.")]
    updated: A[int | None, About("Updated", "Of a DaemonSet: its `updatedNumberScheduled`.")]
    misscheduled: A[int | None, About("Misscheduled", "Of a DaemonSet: its `numberMisscheduled`.")]
    meantFor: A[int | None, About("Meant for", "Of a DaemonSet: the nodes that its rules allow.")]
    nodes: A[int | None, About("Nodes", "Of a DaemonSet: all of the cluster's nodes.")]
    actual: A[int | None, About("Actual", "Of a scalable workload: its `statusReplicas`.")]
    scaledBy: A[str | None, About("Scaled by", "Of a scalable workload: as in scales.")]
    autoscalerMin: A[int | None, About("Minimum", "Of its autoscaler. Empty if none was seen.")]
    autoscalerMax: A[int | None, About("Maximum", "Likewise.")]
    autoscalerState: A[str | None, About("Autoscaler", "Its `state` in autoscalers.")]


class NodeStatus(NamedTuple):
    cluster: A[str, _CLUSTER]
    name: A[str, About("Name", "The node's name.")]
    condition: A[str, About("Condition", "In words, such as `not ready`. The wording may change.")]
    problem: A[bool | None, About("Problem", "Whether its condition is bad, or it has a fault.")]
    faults: A[
        str | None,
        About(
            "Faults",
            "JSON object: the state of each DaemonSet that is neither ready nor excluded here.",
            in_json=dict[str, str],
        ),
    ]
    labels: A[str, About("Labels", "JSON object of the node's labels.", in_json=dict[str, str])]
    state: A[str | None, About("State", "With `--workload`: that DaemonSet's state here, or uncovered.")]
    reason: A[str | None, About("Reason", "Of that state, as in placements.")]
    detail: A[str | None, About("Detail", "Of that reason.")]
    restarted: A[bool | None, About("Restarted", "Whether that DaemonSet's pod has restarted.")]


class ListedMute(NamedTuple):
    number: A[int, About("Number", "What `kubelapse mute --lift` takes.")]
    since: A[int, About("Since", "Included.", is_time=True)]
    until: A[int, About("Until", "Excluded.", is_time=True)]
    covers: A[str, About("Covers", "An incident's id, or the patterns in words.")]
    reason: A[str, About("Reason", "As it was given.")]
    author: A[str | None, About("By", "Who made it. Empty for a maintenance.")]
    liftedBy: A[str | None, About("Lifted by", "Who ended it early.")]


class Problem(NamedTuple):
    cluster: A[str, About("Cluster", "Empty for a job that belongs to none, such as an export.")]
    subject: A[str, About("Subject", "The resource or the job.")]
    state: A[str, About("State", "failing, not permitted, polling only or at its limit.")]
    since: A[int, About("Since", "When it began.", is_time=True)]
    message: A[str, About("Message", "For people to read. The wording may change.")]
    needs: A[str, About("Needs", "JSON array of the RBAC rules that would mend it.", in_json=list[str])]


class ListedMatch(NamedTuple):
    cluster: A[str, _CLUSTER]
    namespace: A[str, _NAMESPACE]
    apiGroup: A[str, _GROUP]
    kind: A[str, About("Kind", "A workload's kind, Node or Incident.")]
    name: A[str, About("Name", "The object's name, or the incident's id.")]
    time: A[int | None, About("Time", "When it went, the reason held or the incident began.", is_time=True)]
    text: A[str, About("Text", "The reason, the incident's cause, or that it is gone.")]


class CoverageGap(NamedTuple):
    node: A[str, About("Node", "The node's name.")]
    start: A[int, About("Start", "Included, and never before the range.", is_time=True)]
    end: A[
        int,
        About(
            "End", "When it had the pod, left or stopped being observed, or the range ended.", is_time=True
        ),
    ]
    reason: A[
        str, About("Reason", "As in placements, or NoDaemonSet. Of several, the one that held longest.")
    ]
    detail: A[str | None, About("Detail", "Of that reason.")]
    minutes: A[float, About("Minutes", "Its length.")]


class Attainment(NamedTuple):
    name: A[str, About("Target", "The target's name.")]
    workload: A[str, About("Workload", "NAMESPACE/NAME.")]
    target: A[float, About("Wanted", "The `capacityShare` to reach, from 0 to 1.")]
    low: A[float, About("Low", "Its share of the whole window, if it was down whenever it was not observed.")]
    high: A[float, About("High", "The same, if it was whole then.")]
    met: A[
        bool | None,
        About("Met", "Empty if the target lies between the two, or if it was deleted and had not missed it."),
    ]
    attained: A[
        float | None, About("Attained", "The share in the time that was observed, since it was made.")
    ]
    budgetLeftLow: A[
        float | None,
        About("Budget, low", "The share of the allowed loss that `low` leaves. Negative if overspent."),
    ]
    budgetLeftHigh: A[
        float | None, About("Budget, high", "Likewise for `high`. Both are empty for a target of 100.")
    ]
    cluster: A[str, _CLUSTER]
    apiGroup: A[str, _GROUP]
    kind: A[str, _KIND]
    start: A[int, About("Start", "Of the target's window.", is_time=True)]
    end: A[int, About("End", "Excluded.", is_time=True)]
    attainedWithoutPlanned: A[
        float | None, About("Without planned work", "`attained`, with the time of planned work left out.")
    ]
    lowWithoutPlanned: A[float, About("Low, without planned work", "Likewise for `low`.")]
    highWithoutPlanned: A[float, About("High, without planned work", "Likewise for `high`.")]
    metWithoutPlanned: A[bool | None, About("Met, without planned work", "Likewise for `met`.")]
    deleted: A[int | None, About("Deleted", "When, if it no longer existed at the end.", is_time=True)]

    @property
    def about(self) -> Workload:
        namespace, _, name = self.workload.rpartition("/")
        return Workload(self.cluster, namespace, self.apiGroup, self.kind, name)


STATUSES = Dataset("statuses", "Each workload's health at one moment, worst first.", WorkloadStatus)
NODE_STATUSES = Dataset(
    "node_statuses", "Each node's condition and faults at one moment, those with a problem first.", NodeStatus
)
MUTES = Dataset(
    "mutes", "The mutes in force at one moment. For the present, also those that start later.", ListedMute
)
PROBLEMS = Dataset("problems", "What keeps kubelapse itself from its work at present.", Problem)
MATCHES = Dataset("matches", "What the words of `--search` find in the range, gone or not.", ListedMatch)
TIMELINE = Dataset("timeline", "What happened, in words, with repeats folded.", TimelineEntry)
AUDIT = Dataset("audit", "Each time that a node was without one DaemonSet's pod.", CoverageGap)
TARGETS = Dataset(
    "targets", "How each workload stands against each target in the settings, or against its own.", Attainment
)
DIFFERENCES = Dataset(
    "differences", "Each workload and node that differs between the range's start and its end.", Difference
)
OBSERVED = Dataset("observed", "The times at which each resource was being observed.", ObservedInterval)
RESOURCES = Dataset("resources", "Whether each resource was being observed at one moment.", ListedResource)
