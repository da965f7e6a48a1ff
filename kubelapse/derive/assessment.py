"""What every family of workload answers: how many are wanted, how many work, and whether the rest fail."""

import zlib
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from kubelapse.model.causes.restarts import Restarts
from kubelapse.model.datasets.finding import FINDINGS, FindingValues
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.records import Resource


class RestartedPod(NamedTuple):
    name: str
    node: str
    restarts: Restarts


class Assessment(Struct, frozen=True, gc=False):
    wanted: int
    working: int
    ready: int = 0
    # False if the controller's counters are all there is.
    is_from_pods: bool = True
    # The pods that show a failure, unlike those that start or wait for a node.
    failing: int = 0
    # Those that have restarted lately.
    restarted: tuple[RestartedPod, ...] = ()
    has_worked: bool = True
    # Whether the pods have changed in a way that a running controller would have counted at once.
    is_miscounted: bool = False
    # Rises as the pods that a shortage is about start to work, even if others take their place.
    turnover: int = 0
    # Stands for the pods that do not work, and for how many are wanted. Zero if a pod fails.
    line_up: int = 0
    # The uid of the workload whose pods these are, if that is another one.
    stands_for: str = ""

    @property
    def is_short(self) -> bool:
        return self.working < self.wanted

    @property
    def is_down(self) -> bool:
        return self.is_short and not self.working


# Both are under the workload's uid. Each family writes the first, from the pods that it last saw.
POD_COUNTS: Resource[Assessment] = Resource("pod counts", "", "", "")
# The same where pods are observed, and from the counters elsewhere. There is none for an unreadable scale.
ASSESSMENTS: Resource[Assessment] = Resource("assessments", "", "", "")


def line_up(wanted: int, names: Iterable[str]) -> int:
    """The same in every process, and never zero."""
    return 1 + wanted + sum(zlib.crc32(name.encode()) for name in names)


def assessment_of(state: ClusterView, uid: str) -> Assessment | None:
    record = state.records(ASSESSMENTS).get(uid)
    return record.values if record else None


@cache
def findings_of(workloads: Resource) -> Resource[FindingValues]:
    """Findings are kept under their workload's kind and uid."""
    return Resource(FINDINGS.name, *workloads[1:])
