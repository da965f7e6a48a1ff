"""Finds the module that reads a family's pods."""

from typing import Protocol

from kubelapse.history.workloads import daemonsets, jobs, replicas
from kubelapse.history.workloads.explanation import Explanation, Readiness
from kubelapse.history.workloads.health import Status
from kubelapse.model.families import DAEMONSET_FAMILY, JOB_FAMILY, SCALABLE_FAMILY, Family, family_of
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


class PodReading(Protocol):
    """What such a module has."""

    def explain(self, reader: Reader, workload: Workload, moment: int) -> Explanation:
        """The answer of `kubelapse why`."""

    def faults(self, reader: Reader, status: Status, moment: int) -> str:
        """What is wrong with its pods, in a few words. `kubelapse status` asks this of every workload."""

    def readiness(self, found: Explanation, status: Status) -> Readiness:
        """What `kubelapse wait` goes by."""


POD_READERS: dict[Family, PodReading] = {
    DAEMONSET_FAMILY: daemonsets,
    SCALABLE_FAMILY: replicas,
    JOB_FAMILY: jobs,
}


def explain(reader: Reader, workload: Workload, moment: int) -> Explanation:
    return POD_READERS[family_of(workload)].explain(reader, workload, moment)
