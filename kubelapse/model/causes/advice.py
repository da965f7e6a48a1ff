"""What to do about each cause, as sentences."""

from functools import lru_cache

from kubelapse.model.causes import causes
from kubelapse.model.causes.causes import Cause, PlacementCause
from kubelapse.model.workload import Workload

_FOR_OBSTACLE = {
    causes.Obstacle.ROOM: "Make room, or give the pod a higher priority.",
    causes.Obstacle.HOST_PORT: "Change the hostPort, or remove the pod that already uses it.",
    causes.Obstacle.GATE: "Check the controller that should remove the scheduling gate.",
    causes.Obstacle.VOLUME: "Check the pod's volumes and their claims.",
    causes.Obstacle.VOLUME_ZONE: "Add or free a node where the pod's volume is.",
    causes.Obstacle.POD_AFFINITY: "Start the pod that it must run beside, or relax its affinity.",
    causes.Obstacle.SPREAD: "Add a node where the pod may go, or relax its anti-affinity or spread.",
    causes.Obstacle.CORDON: "Uncordon a node, or add one.",
    causes.Obstacle.TAINT: "Check the pod's tolerations and selector against the nodes.",
    causes.Obstacle.SELECTOR: "Mend the pod's nodeSelector or affinity, or add such a node.",
    causes.Obstacle.NO_ANSWER: "Check that the pod's scheduler is running.",
    causes.Obstacle.OTHER: "See the pod's events.",
}
_FOR_REFUSAL = {
    "QuotaExceeded": "Raise the quota, or make the pod fit it.",
    "AdmissionDenied": "Make the pod comply, or exempt it. The workload's events have the policy's words.",
    "FailedCreate": "Mend what the API server objects to. The workload's events have its own words.",
}
_FOR_REASON = {
    "CreateContainerConfigError": "Create what the pod refers to, or mend the reference.",
    "FailedMount": "Check the volume, or create the ConfigMap or Secret that it names.",
    "FailedAttachVolume": "Check the volume, and whether another node still holds it.",
    "FailedCreatePodSandBox": "Check the node's network plugin and container runtime.",
    "ProbeFailed": "See why the probe fails, or relax it.",
    "ReadinessGatesNotReady": "Check the controller that should set the readiness gate.",
}
_FOR_ANY_POD = "See the pod's events and logs."
_CACHED = 4096


@lru_cache(maxsize=_CACHED)
def advise(cause: Cause, workload: Workload | None) -> str:
    """What to do about it, as whole sentences. Empty if there is nothing to suggest."""
    path = workload.path if workload else ""
    match cause:
        case causes.Worded(_, advice):
            return advice
        case causes.NOT_TAKEN_UP | causes.NOT_COUNTED:
            return "Check kube-controller-manager: until it runs, no pod is replaced and no change rolls out."
        case causes.PodLacking(causes.FailingOnUnreadyNode()):
            return f"See the events and logs of the pod of {path}: the node may be waiting for it."
        case causes.Refused():
            return _for_pod(cause, None)
        case causes.PodLacking(causes.NOT_CREATED):
            return "See the DaemonSet's events, and check kube-controller-manager."
        case causes.PodLacking(inner, obstacle) | causes.PodFault(inner, _, obstacle):
            return _for_pod(inner, obstacle)
        case causes.NewPodFailing(inner) if root := causes.root_cause_of(inner):
            return f"{root.advice} Or roll back."
        case causes.NewPodFailing():
            return "Mend the template, or roll back."
        case causes.DrainUnfinished(has_lost_pod=True):
            return f"Do not keep the node in use: it has already lost the pod of {path}."
        case causes.DrainUnfinished(holds=(causes.BudgetHolds(), *_)):
            return "Add a replica that works, or relax the budget."
        case causes.DrainUnfinished(holds=(causes.BudgetsOverlap(), *_)):
            return "Change the budgets' selectors so that only one has the pod."
        case causes.DrainUnfinished(holds=(causes.AnnotationHolds(), *_)):
            return "Wait for the pod to finish, or remove the annotation."
        case causes.DrainUnfinished(holds=(causes.FinalizerHolds(), *_)):
            unseen = (
                ""
                if cause.knows_budgets
                else " Let kubelapse list poddisruptionbudgets to see if one holds it."
            )
            return f"Check the controller that should remove the finalizer.{unseen}"
        case causes.DrainUnfinished(knows_budgets=False):
            return "Let kubelapse list poddisruptionbudgets to see if one holds it."
        case causes.DrainUnfinished(holds=()):
            return "Look for a pod that cannot be evicted, and check what removes the node."
        case causes.RuledOutByTemplate():
            return "Roll back unless that was meant."
        case causes.RuledOutByLabel():
            return "Restore the label unless that was meant."
        case causes.RequiredButRuledOut():
            return "Mend the template or the node."
        case causes.RequiredButAbsent() | causes.RequiredButGone():
            return "Install it, or mend 'require'."
        case causes.RequiredButIdle():
            return "Scale it up, or mend 'require'."
        case causes.MassDeletion():
            return "Unless that was meant, stop the tool that deleted them, and apply them again."
        case causes.AutoscalerOff():
            return "Scale it to one replica or more, and the autoscaler takes over."
        case causes.RunsDespite(barrier) if barrier.taint:
            return (
                "The next rollout will remove these pods for good. "
                "Tolerate the taint, or finish with the nodes."
            )
        case causes.LostToRollout():
            return "Let the pod start there again, or finish with the nodes."
        case causes.ReportedUnavailable() | causes.ReportedMisscheduled():
            return "Let kubelapse list nodes and pods, to learn which nodes are hit and why."
        case causes.StaleCounters():
            return "Annotate the DaemonSet to force a recount; if that fails, check kube-controller-manager."
        case causes.DaemonSetRolloutStalled(has_misscheduled=True):
            return "Look for an unavailable pod on a misscheduled node: it uses up maxUnavailable."
        case (
            causes.ReplicaRolloutStalled(behind=Cause() as behind)
            | causes.TooFewReplicas(behind=Cause() as behind)
        ):
            return advise(behind, workload)
        case causes.OutdatedPodBlocks(pod, is_inferred):
            which = (
                f"that is not ready, {'probably ' if is_inferred else ''}{pod}"
                if pod
                else "that is not ready"
            )
            return f"Delete the pod {which}. A StatefulSet does not replace a broken pod by itself."
        case causes.ReplicaRolloutStalled(faults=(fault, *_)) if not fault.node:
            return f"{advise(fault, workload)} Or roll back."
        case causes.ReplicaRolloutStalled(faults=(fault, *_)) | causes.TooFewReplicas(faults=(fault, *_)):
            return advise(fault, workload)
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
    return ""


def _for_pod(cause: PlacementCause, obstacle: causes.Obstacle | None) -> str:
    if root := causes.root_cause_of(cause):
        return root.advice
    match cause:
        case causes.NodeNotReady(message=None):
            return "Check the kubelet, or replace the node."
        case causes.NodeNotReady():
            return "Mend what the node reports."
        case causes.Refused(reason):
            return _FOR_REFUSAL[reason]
        case causes.Rejected():
            return "Mend what the kubelet objects to, or keep the pod off that node."
        case causes.ContainerExited(exit_reason="OOMKilled"):
            return "Raise the memory limit, or find what uses the memory."
        case causes.ContainerWaiting() if cause.cannot_pull:
            return "Check the image's name and tag, and the pull secret."
    return _FOR_OBSTACLE[obstacle] if obstacle else _FOR_REASON.get(cause.reason, _FOR_ANY_POD)
