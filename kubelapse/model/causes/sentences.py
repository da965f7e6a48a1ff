"""Where causes become words, with `advice.py`. Nothing reads these words back, so they can change freely."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from kubelapse.base.labels import format_selector
from kubelapse.base.times import to_datetime
from kubelapse.base.words import counted, joined, listed, shortened
from kubelapse.model.causes import causes
from kubelapse.model.causes.briefs import exact_reason
from kubelapse.model.causes.causes import Barrier, Cause, PlacementCause
from kubelapse.model.causes.restarts import Restarts
from kubelapse.model.datasets.autoscaler import Reading
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.placement import LostTo
from kubelapse.model.scheduling import SchedulingRules
from kubelapse.model.workload import Workload

_AWAITED: dict[Cause, str] = {
    causes.NOT_CREATED: "the controller has not created a pod",
    causes.NOT_SCHEDULED: "the scheduler has not answered yet",
    causes.NOT_STARTED: "the kubelet has not started it",
    causes.TERMINATING: "the pod is being deleted",
    causes.STUCK_TERMINATING: "the pod has outlasted its grace period",
    causes.NOT_TAKEN_UP: "a change of the spec has not been taken up",
    causes.NOT_COUNTED: "a change of the pods has not been counted",
}
_LOSSES: dict[str | None, str] = {
    LostTo.TEMPLATE: "ruled out by a template change",
    LostTo.LABEL: "ruled out by a change of the node's labels",
    LostTo.ROLLOUT: "lost its pod, probably to a rollout (inferred from the pod's old revision)",
    LostTo.DELETION: "its pod was deleted, and no new one may start",
}
AUTOSCALER_WRITER = "kube-controller-manager"
_FAILURES = {
    reason: phrase
    for phrase, reasons in {
        "ran out of memory": "OOMKilled",
        "crashed": "CrashLoopBackOff Error",
        "could not start": "StartError ContainerCannotRun",
        "could not pull an image": "ErrImagePull ImagePullBackOff InvalidImageName ErrImageNeverPull",
        "could not be configured": "CreateContainerConfigError",
        "could not be scheduled": "Unschedulable",
        "waited at a scheduling gate": "SchedulingGated",
        "could not mount a volume": "FailedMount FailedAttachVolume",
        "failed a probe": "ProbeFailed",
        "got evicted": "Evicted",
        "got preempted": "Preempted",
        "stopped as the node shut down": "NodeShutdown",
        "sat on a node that was not ready": "NodeNotReady",
        "sat on a node that was being removed": "NodeBeingRemoved",
        "took long to stop": "Terminating StuckTerminating",
    }.items()
    for reason in reasons.split()
}
_MOST_COUNTERS = 3
_MOST_FAULTS = 2
_CACHED = 4096


@lru_cache(maxsize=_CACHED)
def detail(cause: PlacementCause) -> str | None:
    """What the `detail` column of a placement says beside the cause's reason."""
    match cause:
        case causes.Stated(_, message) | causes.Refused(_, message):
            # The cluster's own words. Add none: a stored refusal is read back once its event has expired.
            return message
        case causes.Rejected(_, message):
            return joined(": ", "the kubelet rejected the pod", message)
        case causes.Barrier(_, rule, unmet):
            return f"{rule} {unmet}"
        case causes.ContainerExited(_, name, code, reason, is_init, limit, probe, root):
            return (
                f"{_container(name, is_init)} exited with code {code}{_in_brackets(reason)}"
                + (f", at its memory limit of {limit}" if limit else "")
                + (f", after its {probe} probe failed" if probe else "")
                + (f": {root.words}" if root else "")
            )
        case causes.ContainerWaiting(_, name, image, message, is_init, root):
            return joined(
                ": ", f"{_container(name, is_init)}, image {image}", root.words if root else message
            )
        case causes.Blocked(_, root, names):
            return shortened(root.words.format(*names))
        case causes.ContainerNotReady(_, name, is_init):
            return f"{_container(name, is_init)} {'has not finished' if is_init else 'is not ready'}"
        case causes.ProbeFailing(_, name, probe, status):
            return f"the {probe} probe of container {name} fails" + (f" with HTTP {status}" if status else "")
        case causes.WaitingForOrdinal(_, pod):
            return f"the StatefulSet waits for {pod} to be available"
        case causes.Surging(_, replacement):
            return f"its replacement is not ready: {describe(replacement)}"
        case causes.NodeNotReady(_, reason, message):
            return "the node is not ready" + _in_brackets(joined(": ", reason, message))
        case causes.FailingOnUnreadyNode(_, failure, node):
            return joined("; ", detail(failure), detail(node))
        case causes.NodeBeingRemoved():
            return "the node is being removed"
    return _AWAITED[cause]


@lru_cache(maxsize=_CACHED)
def barrier_detail(barrier: Barrier, node: PlacementCause | None, lost_to: str | None) -> str:
    """The `detail` of a placement that is ruled out, with the node's own state and how the pod was lost."""
    return joined("; ", detail(barrier), detail(node) if node else None, _LOSSES.get(lost_to))


@lru_cache(maxsize=_CACHED)
def describe(cause: Cause) -> str:
    """Why something is wrong, as a clause. It starts with no name, so it can be given a capital letter."""
    match cause:
        case causes.NodeNotReady() | causes.Barrier() | causes.NOT_TAKEN_UP | causes.NOT_COUNTED:
            return str(detail(cause))
        case causes.Worded(words):
            return words
        case causes.PodFault(inner, replicas=0):
            return str(detail(inner))
        case causes.PlacementCause():
            return joined(": ", cause.reason, detail(cause))
        case causes.PodLacking(inner) | causes.NewPodFailing(inner):
            return describe(inner)
        case causes.RunsDespite(barrier):
            return f"pods still run there, but {describe(barrier)} lets no new one start"
        case causes.LostToRollout(barrier):
            return f"a pod is lost, probably to a rollout, and {describe(barrier)} lets no new one start"
        case causes.PodFault(inner, replicas):
            return f"{counted(replicas, 'replica')}: {describe(inner)}"
        case causes.DrainUnfinished(has_lost_pod=True):
            return "a DaemonSet has already lost its pod there"
        case causes.DrainUnfinished(removal, _, holds):
            # The node's own signal says it, with what holds the node.
            return (
                ""
                if holds is None
                else ", and ".join((f"the node is {_leaving(removal)}", *map(describe, holds[:_MOST_FAULTS])))
            )
        case causes.BudgetHolds(budget, pod, workload):
            return f"the PodDisruptionBudget {budget} allows no disruption of {_pod_of(pod, workload)}"
        case causes.BudgetsOverlap(budgets, pod, workload):
            return (
                f"the PodDisruptionBudgets {listed(budgets)} each select {_pod_of(pod, workload)}, "
                "and a pod with more than one budget cannot be evicted"
            )
        case causes.AnnotationHolds(pod):
            return f"pod {pod} has the annotation karpenter.sh/do-not-disrupt"
        case causes.FinalizerHolds(finalizer, pod):
            return f"the finalizer {finalizer} holds {f'pod {pod}' if pod else 'the node'}"
        case causes.RuledOutByTemplate(barrier, before, left):
            dropped = f"coverage dropped from {counted(before, 'node')} to {left or 'none'}"
            return f"a template change rules nodes out by {describe(barrier)}, so {dropped}"
        case causes.RuledOutByLabel(barrier):
            return f"after a change of node labels, {describe(barrier)} no longer matches"
        case causes.RequiredButRuledOut(barrier):
            return f"the settings require it there, but {describe(barrier)} rules it out"
        case causes.RequiredButAbsent():
            return "the settings require it there, but there is no such DaemonSet"
        case causes.RequiredButGone(was_seen):
            why = "it has been deleted" if was_seen else "nothing that kubelapse may list has that name"
            return f"the settings require it, but {why}"
        case causes.RequiredButIdle():
            return "the settings require it, but it wants 0 pods"
        case causes.MassDeletion(deleted, candidates):
            return f"{deleted:,} of the cluster's {candidates:,} working workloads were deleted"
        case causes.AutoscalerOff(autoscaler, minimum):
            return (
                f"its autoscaler {autoscaler}, whose minimum is {minimum:,}, "
                "is off until someone scales it up from zero"
            )
        case causes.ReportedUnavailable():
            return "not known, since its pods are not observed"
        case causes.ReportedMisscheduled(count):
            return f"the controller reports {count} misscheduled"
        case causes.StaleCounters(differences):
            return ", ".join(
                f"{DAEMONSETS.fields[name].label.lower()} {reported} should be {computed}"
                for name, reported, computed in differences[:_MOST_COUNTERS]
            )
        case causes.DaemonSetRolloutStalled(updated, desired):
            return f"{updated} of {desired} updated, and no progress"
        case causes.ReplicaRolloutStalled(None, wanted, available, message, _, faults):
            stalled = f"{available} of {wanted} available, but its further pods are not"
            return joined("; ", stalled, _behind(message, faults))
        case causes.ReplicaRolloutStalled(updated, wanted, available, message, _, faults):
            return joined(
                "; ", f"{updated} of {wanted} updated, {available} available", _behind(message, faults)
            )
        case causes.TooFewReplicas(_, _, knows_availability, message, _, faults):
            what = "are not available" if knows_availability else "do not exist"
            return _behind(message, faults) or f"nothing that is observed says why some replicas {what}"
        case causes.AutoscalerAtMaximum(autoscaler, maximum, readings):
            wants = f"its autoscaler {autoscaler} wants more than the maximum of {maximum}"
            return wants + _in_brackets(describe_readings(readings))
        case causes.AutoscalerFailing(_, condition):
            return describe(condition)
        case causes.RequestMissing(autoscaler, resource):
            return f"its pods have no {resource or 'resource'} request, which autoscaler {autoscaler} needs"
        case causes.ConflictingWriters(writers):
            named = (f"{name} (an autoscaler)" if name == AUTOSCALER_WRITER else name for name in writers)
            return f"the writers {listed(named)} keep undoing each other"
    raise NotImplementedError(f"{type(cause).__name__} needs a case in describe()")


def failure_phrase(reason: str, stored_detail: str | None = None) -> str:
    """What pods with this reason did, to follow their count."""
    return _FAILURES.get(exact_reason(reason, stored_detail), f"did not work ({reason})")


def roots(cause: Cause) -> tuple[PlacementCause, ...]:
    """What the pods or nodes behind a cause say, where that is known."""
    match cause:
        case causes.PlacementCause():
            return (cause,)
        case causes.ReplicaRolloutStalled(faults=faults) | causes.TooFewReplicas(faults=faults) if faults:
            return tuple(fault.cause for fault in faults)
        case (
            causes.ReplicaRolloutStalled(behind=causes.Refused() as inner)
            | causes.TooFewReplicas(behind=causes.Refused() as inner)
        ):
            return (inner,)
        case causes.Worded(roots=recalled):
            return recalled
        case (
            causes.PodLacking(root)
            | causes.NewPodFailing(root)
            | causes.PodFault(root)
            | causes.AutoscalerFailing(_, root)
        ):
            return (root,)
    barrier = getattr(cause, "barrier", None)
    return (barrier,) if barrier else ()


def describe_readings(readings: Iterable[Reading]) -> str:
    """`CPU 240% of a 70% target`."""
    return ", ".join(
        f"{'CPU' if reading.name == 'cpu' else reading.name} {reading.current} of "
        f"{'an' if re.match(r'8|1[18](?![0-9])', reading.target) else 'a'} {reading.target} target"
        for reading in readings
        if reading.current
    )


def last_exit(restarts: Restarts) -> str | None:
    return detail(restarts.last) if restarts.last else restarts.recalled


def describe_restarts(restarts: Restarts, already_said: str) -> str:
    """The sentences for an incident whose pod has these restarts, which are rounded."""
    times = "once" if restarts.count == 1 else f"{restarts.count:,} times"
    last = last_exit(restarts) or ""
    sentence = f"A pod has restarted {'at least ' if restarts.count > 9 else ''}{times}."
    return sentence if last.lower() in already_said.lower() else f"{sentence} The last time, {last}."


def shared_places(found: Sequence[causes.NodeNotReady]) -> str:
    """The sentence for failed nodes that are all of one zone or pool."""
    places = [place for place in found[0].places if all(place in other.places for other in found)]
    return (
        f"The nodes are all in {' and '.join(f'{kind} {name}' for kind, name in places)}." if places else ""
    )


def blocked_rollouts(workloads: Iterable[Workload], nodes: int) -> str:
    """The sentence for an incident whose nodes hold up these DaemonSets' rollouts."""
    paths = {workload.path for workload in workloads}
    rollouts = f"rollouts of {listed(paths)} wait" if len(paths) > 1 else f"rollout of {listed(paths)} waits"
    return f"The {rollouts} behind {'these nodes' if nodes > 1 else 'this node'}."


@lru_cache(maxsize=_CACHED)
def describe_rules(rules: SchedulingRules) -> str:
    """The `rules` column of a DaemonSet's coverage."""
    terms = (format_selector((*term.labels, *term.fields)) for term in rules.affinity or ())
    parts = {
        "nodeName": rules.node_name,
        "nodeSelector": format_selector(rules.node_selector),
        "nodeAffinity": "" if rules.affinity is None else " or ".join(terms) or "with no terms",
        "tolerates": ", ".join(map(str, rules.tolerations)),
        "hostNetwork": "true" if rules.host_network else "",
    }
    return "; ".join(f"{name} {text}" for name, text in parts.items() if text) or "every untainted node"


def _behind(message: str | None, faults: Sequence[causes.PodFault]) -> str:
    if len(faults) == 1:
        return describe(faults[0].cause)
    return "; ".join(map(describe, faults[:_MOST_FAULTS])) or (
        f"the controller says: {message}" if message else ""
    )


def _leaving(removal: causes.NodeBeingRemoved | None) -> str:
    if not removal:
        return "cordoned, with only pods left that cannot be evicted"
    since = removal.terminating_since
    return f"terminating since {to_datetime(since):%Y-%m-%d %H:%M} UTC" if since else "tainted for removal"


def _pod_of(pod: str, workload: str | None) -> str:
    return f"pod {pod} of {workload}" if workload else f"pod {pod}"


def _container(name: str, is_init: bool) -> str:
    return f"init container {name}" if is_init else f"container {name}"


def _in_brackets(message: str | None) -> str:
    return f" ({message})" if message else ""
