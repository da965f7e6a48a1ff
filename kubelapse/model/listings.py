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


CHANGES = Dataset(
    "changes",
    "What happened to workloads and nodes, in words. With `--node`, to that node and the pods on it.",
    DescribedChange,
)
DIFFERENCES = Dataset(
    "differences", "Each workload and node that differs between the range's start and its end.", Difference
)
OBSERVED = Dataset("observed", "The times at which each resource was being observed.", ObservedInterval)
