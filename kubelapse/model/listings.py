"""Datasets that hold the dashboard's lists. Like `summary`, they are worked out when asked for."""

from typing import Annotated as A
from typing import NamedTuple

from kubelapse.model.fields import About, Dataset
from kubelapse.model.workload import Workload

_CLUSTER = About("Cluster", "The cluster's name in the store.")
_NAMESPACE = About("Namespace", "Empty for a cluster-scoped object.")
_GROUP = About("API group", "Empty for the core group.")
_KIND = About("Kind", "The object's kind.")
_NAME = About("Name", "The object's name.")


class DescribedChange(NamedTuple):
    time: A[int, About("Time", "When the change was first seen.", is_time=True)]
    cluster: A[str, _CLUSTER]
    namespace: A[str, _NAMESPACE]
    apiGroup: A[str, _GROUP]
    kind: A[str, _KIND]
    name: A[str, _NAME]
    text: A[str, About("Change", "What changed, for people to read. The wording may change.")]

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
    namespace: A[str, About("Namespace", "Empty for all namespaces.")]
    start: A[int, About("Start", "Included, and never before the range.", is_time=True)]
    end: A[int, About("End", "Excluded, and never after the range or in the future.", is_time=True)]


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


class ListedMute(NamedTuple):
    number: A[int, About("Number", "What `kubelapse mute --lift` takes.")]
    since: A[int, About("Since", "Included.", is_time=True)]
    until: A[int, About("Until", "Excluded.", is_time=True)]
    covers: A[str, About("Covers", "An incident's id, or the patterns in words.")]
    reason: A[str, About("Reason", "As it was given.")]


class Problem(NamedTuple):
    cluster: A[str, About("Cluster", "Empty for a job that belongs to none, such as an export.")]
    subject: A[str, About("Subject", "The resource or the job.")]
    state: A[str, About("State", "failing, not permitted, polling only or at its limit.")]
    since: A[int, About("Since", "When it began.", is_time=True)]
    message: A[str, About("Message", "For people to read. The wording may change.")]
    needs: A[str, About("Needs", "JSON array of the RBAC rules that would mend it.")]


class ListedMatch(NamedTuple):
    cluster: A[str, _CLUSTER]
    namespace: A[str, _NAMESPACE]
    apiGroup: A[str, _GROUP]
    kind: A[str, About("Kind", "A workload's kind, Node or Incident.")]
    name: A[str, About("Name", "The object's name, or the incident's id.")]
    time: A[int | None, About("Time", "When it went, the reason held or the incident began.", is_time=True)]
    text: A[str, About("Text", "The reason, the incident's cause, or that it is gone.")]


STATUSES = Dataset("statuses", "Each workload's health at one moment, worst first.", WorkloadStatus)
MUTES = Dataset("mutes", "The mutes in force at one moment.", ListedMute)
PROBLEMS = Dataset("problems", "What keeps kubelapse itself from its work at present.", Problem)
MATCHES = Dataset("matches", "What the words of `--search` find in the range, gone or not.", ListedMatch)
CHANGES = Dataset(
    "changes",
    "What happened to workloads and nodes, in words. With `--node`, to that node and the pods on it.",
    DescribedChange,
)
DIFFERENCES = Dataset(
    "differences", "Each workload and node that differs between the range's start and its end.", Difference
)
OBSERVED = Dataset("observed", "The times at which each resource was being observed.", ObservedInterval)
