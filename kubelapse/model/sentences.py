"""The one place where causes become words. Nothing reads these words back, so they can change freely."""

from collections.abc import Iterable
from functools import lru_cache

from kubelapse.model import causes
from kubelapse.model.causes import Barrier, Cause, PlacementCause
from kubelapse.model.daemonset import DAEMONSETS
from kubelapse.model.labels import format_selector
from kubelapse.model.placement import LostTo
from kubelapse.model.scheduling import SchedulingRules
from kubelapse.model.times import to_datetime
from kubelapse.model.words import counted, listed
from kubelapse.model.workload import Workload

_AWAITED: dict[Cause, str] = {
    causes.NOT_CREATED: "the controller has not created a pod",
    causes.NOT_SCHEDULED: "the scheduler has not answered yet",
    causes.NOT_STARTED: "the kubelet has not started it",
    causes.TERMINATING: "the pod is being deleted",
    causes.STUCK_TERMINATING: "the pod has outlasted its grace period",
}
_LOSSES: dict[str | None, str] = {
    LostTo.TEMPLATE: "ruled out by a template change",
    LostTo.LABEL: "ruled out by a change of the node's labels",
    LostTo.ROLLOUT: "lost its pod, probably to a rollout (inferred from the pod's old revision)",
    LostTo.DELETION: "its pod was deleted, and no new one may start",
}
_FOR_OBSTACLE = {
    causes.Obstacle.ROOM: "Make room, or give the pod a higher priority.",
    causes.Obstacle.HOST_PORT: "Change the hostPort, or remove the pod that already uses it.",
    causes.Obstacle.GATE: "Check the controller that should remove the scheduling gate.",
    causes.Obstacle.VOLUME: "Check the pod's volumes and their claims.",
    causes.Obstacle.NO_ANSWER: "Check that the pod's scheduler is running.",
    causes.Obstacle.OTHER: "See the pod's events.",
}
_FOR_REFUSAL = {
    "QuotaExceeded": "Raise the quota, or make the pod fit it.",
    "AdmissionDenied": "Make the pod comply, or exempt it.",
    "FailedCreate": "Mend what the API server objects to.",
}
_AUTOSCALER_WRITER = "kube-controller-manager"
_MOST_COUNTERS = 3
_CACHED = 4096


@lru_cache(maxsize=_CACHED)
def detail(cause: PlacementCause) -> str | None:
    """What the `detail` column of a placement says beside the cause's reason."""
    match cause:
        case causes.Stated(_, message) | causes.Refused(_, message):
            # The cluster's own words. Add none: a stored refusal is read back once its event has expired.
            return message
        case causes.Barrier(_, rule, unmet):
            return f"{rule} {unmet}"
        case causes.ContainerExited(_, container, code, reason):
            return f"container {container} exited with code {code}" + (f" ({reason})" if reason else "")
        case causes.ContainerWaiting(_, container, image, message):
            return f"container {container}, image {image}" + (f": {message}" if message else "")
        case causes.ContainerNotReady(_, container):
            return f"container {container} is not ready"
        case causes.Surging(_, replacement):
            return f"its replacement is not ready: {describe(replacement)}"
        case causes.NodeNotReady(_, reason, message):
            return "the node is not ready" + _in_brackets(": ".join(filter(None, (reason, message))))
        case causes.FailingOnUnreadyNode(_, failure, node):
            return "; ".join(filter(None, (detail(failure), detail(node))))
        case causes.NodeBeingRemoved():
            return "the node is being removed"
    return _AWAITED[cause]


@lru_cache(maxsize=_CACHED)
def barrier_detail(barrier: Barrier, node: PlacementCause | None, lost_to: str | None) -> str:
    """The `detail` of a placement that is ruled out, with the node's own state and how the pod was lost."""
    return "; ".join(filter(None, (detail(barrier), detail(node) if node else None, _LOSSES.get(lost_to))))


@lru_cache(maxsize=_CACHED)
def describe(cause: Cause) -> str:
    """What is wrong, as a clause that follows an incident's headline and a colon."""
    match cause:
        case causes.NodeNotReady() | causes.Barrier():
            return str(detail(cause))
        case causes.PlacementCause():
            return ": ".join(filter(None, (cause.reason, detail(cause))))
        case causes.PodLacking(inner) | causes.NewPodFailing(inner):
            return describe(inner)
        case causes.RunsDespite(barrier) | causes.LostToRollout(barrier):
            return describe(barrier)
        case causes.DrainUnfinished(causes.NodeBeingRemoved(_, since)):
            return (
                f"terminating since {to_datetime(since):%Y-%m-%d %H:%M} UTC"
                if since
                else "tainted for removal"
            )
        case causes.RuledOutByTemplate(barrier):
            return f"a template change rules them out by {describe(barrier)}"
        case causes.RuledOutByLabel(barrier):
            return f"after a change of node labels, {describe(barrier)} no longer matches"
        case causes.RequiredButRuledOut(barrier):
            return f"the settings require it there, but {describe(barrier)} rules it out"
        case causes.RequiredButAbsent():
            return "the settings require it there, but there is no such DaemonSet"
        case causes.ReportedUnavailable(available, desired):
            return f"{available} of {desired} available"
        case causes.ReportedMisscheduled(count):
            return f"{count} misscheduled"
        case causes.StaleCounters(differences):
            return ", ".join(
                f"{DAEMONSETS.fields[name].label.lower()} {reported} should be {computed}"
                for name, reported, computed in differences[:_MOST_COUNTERS]
            )
        case causes.DaemonSetRolloutStalled(updated, desired):
            return f"{updated} of {desired} updated, and no progress"
        case causes.ReplicaRolloutStalled(updated, wanted, available, message):
            return f"{updated} of {wanted} updated, {available} available" + _in_brackets(message)
        case causes.TooFewReplicas(working, wanted, knows_availability, message):
            return f"{working} of {wanted} {'available' if knows_availability else 'exist'}" + _in_brackets(
                message
            )
        case causes.AutoscalerAtMaximum(autoscaler, maximum):
            return f"its autoscaler {autoscaler} wants more than the maximum of {maximum}"
        case causes.AutoscalerFailing(_, condition):
            return describe(condition)
        case causes.RequestMissing(autoscaler, resource):
            return f"its pods have no {resource or 'resource'} request, which autoscaler {autoscaler} needs"
        case causes.ConflictingWriters(writers):
            named = (f"{name} (an autoscaler)" if name == _AUTOSCALER_WRITER else name for name in writers)
            return f"{listed(named)} keep undoing each other"
        case causes.NothingRecorded(cluster):
            return f"Nothing of {cluster} is being recorded"
    raise NotImplementedError(f"{type(cause).__name__} needs a case in describe()")


@lru_cache(maxsize=_CACHED)
def advise(cause: Cause, workload: Workload | None) -> str:
    """What to do about it, as whole sentences. Empty if there is nothing to suggest."""
    path = workload.path if workload else ""
    match cause:
        case causes.PodLacking(causes.NodeNotReady(message=None)):
            return "Check the kubelet, or replace the node."
        case causes.PodLacking(causes.NodeNotReady()):
            return "Mend what the node reports."
        case causes.PodLacking(causes.FailingOnUnreadyNode()):
            return f"See the events and logs of the pod of {path}: the node may be waiting for it."
        case causes.PodLacking(causes.Refused(reason)) | causes.Refused(reason):
            return _FOR_REFUSAL[reason]
        case causes.PodLacking(obstacle=causes.Obstacle() as obstacle):
            return _FOR_OBSTACLE[obstacle]
        case causes.PodLacking(causes.NOT_CREATED):
            return "See the DaemonSet's events, and check kube-controller-manager."
        case causes.PodLacking():
            return "See the pod's events and logs."
        case causes.NewPodFailing():
            return "Mend the template, or roll back."
        case causes.DrainUnfinished(has_lost_pod=True):
            return f"It has already lost the pod of {path}."
        case causes.DrainUnfinished():
            return "Look for a finalizer, or a pod that cannot be evicted."
        case causes.RuledOutByTemplate(_, before, left):
            dropped = f"Coverage dropped from {counted(before, 'node')} to {left or 'none'}."
            return f"{dropped} Roll back unless that was meant."
        case causes.RuledOutByLabel():
            return "Restore the label unless that was meant."
        case causes.RequiredButRuledOut():
            return "Mend the template or the node."
        case causes.RequiredButAbsent():
            return "Install it, or mend 'require'."
        case causes.RunsDespite(barrier) if barrier.taint:
            return (
                "The next rollout will remove these pods for good. "
                "Tolerate the taint, or finish with the nodes."
            )
        case causes.LostToRollout():
            return f"{path} has lost its pod there, probably to a rollout, and no new one may start."
        case causes.ReportedUnavailable() | causes.ReportedMisscheduled():
            return "Let kubelapse list nodes and pods to learn which."
        case causes.StaleCounters():
            return "Annotate the DaemonSet to force a recount; if that fails, check kube-controller-manager."
        case causes.DaemonSetRolloutStalled(has_misscheduled=True):
            return "An unavailable pod on a misscheduled node uses up maxUnavailable."
        case (
            causes.ReplicaRolloutStalled(behind=Cause() as behind)
            | causes.TooFewReplicas(behind=Cause() as behind)
        ):
            return advise(behind, workload)
        case causes.OutdatedPodBlocks(pod):
            which = f"that is not ready, probably {pod}" if pod else "that is not ready"
            return f"Delete the pod {which}. A StatefulSet does not replace a broken pod by itself."
        case causes.ReplicaRolloutStalled():
            return "See the new pods' events and logs, or roll back."
        case causes.TooFewReplicas():
            return "See its pods' events and logs."
        case causes.AutoscalerAtMaximum():
            return "Raise maxReplicas, or find what adds the load."
        case causes.AutoscalerFailing(is_about_metrics=True):
            return "Check the metrics source."
        case causes.AutoscalerFailing(autoscaler):
            return f"Check the autoscaler {autoscaler}."
        case causes.RequestMissing(_, resource):
            return f"Give every container a {resource or 'resource'} request."
        case causes.ConflictingWriters():
            return "Leave replicas to one of them."
        case causes.NothingRecorded():
            return "Start 'kubelapse collect', or run 'kubelapse doctor'."
    return ""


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


def _in_brackets(message: str | None) -> str:
    return f" ({message})" if message else ""
