"""Whether one workload has rolled out and works. It asks more than `kubectl rollout status` does."""

from typing import NamedTuple

from kubelapse.base.words import listed
from kubelapse.collectors.builtin_scales import REPLICASETS
from kubelapse.derive.rollouts import is_done, is_seen
from kubelapse.history.rows.observed import Observed
from kubelapse.history.rows.row_history import Timeline
from kubelapse.history.workloads import pods, why
from kubelapse.history.workloads.health import State
from kubelapse.history.workloads.status import Status, dataset_of, statuses
from kubelapse.model.datasets.daemonset import DaemonSetValues
from kubelapse.model.datasets.fields import Values
from kubelapse.model.datasets.placement import SHOULD_RUN
from kubelapse.model.datasets.scale import ScaleValues
from kubelapse.model.replicas import WorkloadValues, counts, updated_replicas
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

_MOST_GROUPS = 3


class Readiness(NamedTuple):
    is_ready: bool
    words: str
    # Whether more waiting cannot help.
    has_failed: bool = False
    notes: tuple[str, ...] = ()


def readiness(reader: Reader, workload: Workload) -> Readiness:
    found = (
        why.explain(reader, workload, reader.now)
        if workload.is_daemonset
        else pods.explain(reader, workload, reader.now)
    )
    if not found.reported:
        is_gone = not Timeline[Values](reader, dataset_of(workload), Filter(workload=workload)).state_at(
            reader.now
        )
        return Readiness(False, "it has been deleted" if is_gone else "it is not being observed", is_gone)
    [status] = statuses(reader, reader.now, Filter(workload=workload), datasets=[dataset_of(workload)])
    judged = (
        _of_daemonset(found, found.reported, status)
        if isinstance(found, why.Explanation)
        else _of_replicas(found, found.reported, status)
    )
    if status.health.state in (State.DOWN, State.DEGRADED):
        judged = judged._replace(is_ready=False)
    if _is_awaited(reader, workload, found.observed) and (judged.is_ready or judged.has_failed):
        return Readiness(False, f"{judged.words}, but its pods are not being observed")
    return judged._replace(notes=tuple(found.notes))


def _is_awaited(reader: Reader, workload: Workload, observed: Observed) -> bool:
    """What may never be listed is not waited for. The notes name it."""
    if workload.kind == "Deployment" and REPLICASETS.group_and_plural in why.refused_resources(
        reader, workload
    ):
        return False
    return any(not resource.is_refused for resource in observed.missing)


def _of_daemonset(found: why.Explanation, reported: DaemonSetValues, status: Status) -> Readiness:
    computed, groups = found.computed, why.grouped(found.nodes)
    words = status.health.detail
    if is_seen(reported) and not (computed or reported).desiredNumberScheduled:
        reasons = [f"{group.reason}: {group.detail}" for group in groups if group.reason][:_MOST_GROUPS]
        among = f" of {computed.nodes:,}" if computed else ""
        because = "; ".join(reasons) or "check its node selector, affinity and tolerations"
        return Readiness(False, f"it should run on no node{among}: {because}", has_failed=True)
    failing = [
        f"{listed((placed.node for placed in group.nodes), 2)} {group.state}: "
        + ": ".join(filter(None, (group.reason, group.detail)))
        for group in groups
        if group.reason and group.state in SHOULD_RUN
    ]
    # The controller does not always count again, so its counters alone can read as done.
    is_counted = not computed or computed.numberAvailable == computed.desiredNumberScheduled
    is_ready = is_done("DaemonSet", reported) and is_counted and not failing
    return Readiness(
        is_ready, " — ".join(filter(None, (words, _held(reported), "; ".join(failing[:_MOST_GROUPS]))))
    )


def _of_replicas(found: pods.ReplicaExplanation, reported: ScaleValues, status: Status) -> Readiness:
    workload, wanted, replicas = found.workload, reported.specReplicas or 0, status.counts
    faults = pods.faults_in_words(found)
    words = " — ".join(filter(None, (status.health.detail, _held(reported), faults)))
    # The status can lag its pods by a moment, and counts one that is about to go.
    working = sum(pod.values.available and not pod.values.reason for pod in found.pods)
    is_ready = (
        is_seen(reported)
        and (working >= wanted if found.computed else bool(replicas and replicas.working >= wanted))
        and (reported.updatedReplicas is None or is_done(workload.kind, reported))
        and reported.specReplicas is not None
    )
    is_late = is_seen(reported) and reported.progressingReason == "ProgressDeadlineExceeded"
    return Readiness(
        is_ready,
        words + "; it is past its progress deadline" * (is_late and not is_ready),
        is_late and not is_ready,
    )


def _held(values: WorkloadValues) -> str:
    if updated_replicas(values) >= (replicas.wanted if (replicas := counts(values)) else 0):
        return ""
    if values.updateStrategy == "OnDelete":
        return "its strategy is OnDelete, so old pods stay until someone deletes them"
    return "its rollout is paused" * bool(isinstance(values, ScaleValues) and values.paused)
