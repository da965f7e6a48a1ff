"""Signals about a DaemonSet, for the rules that read its diagnosis."""

from kubelapse.derive.diagnoses import Diagnosis
from kubelapse.derive.faults import Fault
from kubelapse.incidents.signal import Signal
from kubelapse.model.causes.causes import Barrier, Cause, NodeNotReady
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.placement import PLACEMENTS
from kubelapse.model.workload import Workload


def daemonset_signal(
    workload: Workload, diagnosis: Diagnosis, cause: Cause, group: str | None = None
) -> Signal:
    """About the DaemonSet as a whole."""
    basis = PLACEMENTS if diagnosis.computed else DAEMONSETS
    return Signal(
        cause, workload, diagnosis.reported.labels, group=group, basis=basis.name, since=diagnosis.since
    )


def node_signal(
    workload: Workload,
    node: str,
    fault: Fault,
    cause: Cause,
    group: str | None = None,
    is_critical: bool = False,
) -> Signal:
    """About the DaemonSet on one node."""
    return Signal(
        cause,
        workload,
        fault.placement.labels,
        node,
        group,
        is_critical,
        restarts=fault.restarts,
        pod="" if isinstance(fault.cause, NodeNotReady | Barrier) else fault.placement.pod or "",
        basis=PLACEMENTS.name,
        since=fault.since,
    )
