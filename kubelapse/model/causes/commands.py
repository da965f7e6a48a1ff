"""The kubectl command that shows more about each cause. Each one only reads, and kubelapse never runs it."""

import shlex

from kubelapse.model.causes import causes
from kubelapse.model.causes.causes import NEVER_RAN, Cause
from kubelapse.model.causes.root_causes import CLAIM_REFUSED
from kubelapse.model.causes.sentences import roots
from kubelapse.model.workload import UNKNOWN_KIND, Workload

Arguments = tuple[str, ...]

CONTROLLERS = ("-n", "kube-system", "get", "lease", "kube-controller-manager", "-o", "yaml")


def kubectl(context: str, arguments: Arguments) -> str:
    """Quoted, so that every name stays text in a shell. An empty context is left out."""
    return shlex.join(("kubectl", *([f"--context={context}"] if context else []), *arguments))


def arguments_for(cause: Cause, workload: Workload | None, pod: str, node: str) -> Arguments:
    if isinstance(cause, causes.Worded) and cause.arguments:
        return cause.arguments
    if found := _for_node(cause, node):
        return found
    if cause in (causes.NOT_TAKEN_UP, causes.NOT_COUNTED) or not workload:
        return CONTROLLERS
    found = for_pod(cause, pod) or _for_workload(cause, workload)
    return ("-n", workload.namespace, *found) if workload.namespace else found


def _for_node(cause: Cause, node: str) -> Arguments:
    match cause:
        case causes.DrainUnfinished(holds=(hold, *_)) if path := causes.path_of(hold):
            namespace, _, name = path.partition("/")
            is_budget = isinstance(hold, causes.BudgetHolds | causes.BudgetsOverlap)
            return "-n", namespace, "describe", "poddisruptionbudget" if is_budget else "pod", name
        case causes.DrainUnfinished():
            return "describe", "node", node
        case causes.RuledOutByTemplate():
            return ()
    if isinstance(root := _root(cause), causes.Blocked) and "node" in root.about[:1]:
        return "describe", *root.about
    of_the_node = causes.NodeNotReady | causes.Barrier | causes.Rejected
    return ("describe", "node", node) if node and isinstance(root, of_the_node) else ()


def for_pod(cause: Cause, pod: str) -> Arguments:
    match _root(cause):
        case causes.Refused("QuotaExceeded"):
            return "describe", "resourcequota"
        case causes.Refused():
            return "get", "events", "--field-selector=reason=FailedCreate"
        case causes.Blocked(root=root, about=about) if about and root is not CLAIM_REFUSED:
            return "describe", *about
        case causes.Rejected():
            return "get", "pods", "--field-selector=status.phase=Failed", "-o", "wide"
        case causes.ContainerExited(container=name, exit_reason=reason) if pod and reason not in NEVER_RAN:
            return "logs", pod, "-c", name, "--previous"
        case causes.ContainerNotReady(container=name) | causes.ProbeFailing(container=name) if pod:
            return "logs", pod, "-c", name
    return ("describe", "pod", pod) if pod else ()


def _for_workload(cause: Cause, workload: Workload) -> Arguments:
    name = f"{workload.full_kind.lower()}/{workload.name}"
    match cause:
        case (
            causes.AutoscalerAtMaximum(autoscaler)
            | causes.AutoscalerFailing(autoscaler)
            | causes.AutoscalerOff(autoscaler)
            | causes.RequestMissing(autoscaler)
        ):
            return "describe", "hpa", autoscaler
        case causes.RuledOutByTemplate():
            return "rollout", "history", name
        case causes.ConflictingWriters():
            return "get", name, "--show-managed-fields", "-o", "yaml"
    is_gone = isinstance(cause, causes.RequiredButAbsent | causes.RequiredButGone | causes.MassDeletion)
    if is_gone or workload.kind == UNKNOWN_KIND:
        return "get", "events", "--sort-by=.lastTimestamp"
    return "describe", name


def _root(cause: Cause) -> causes.PlacementCause | None:
    match root := next(iter(roots(cause)), None):
        case causes.FailingOnUnreadyNode(failure=inner) | causes.Surging(replacement=inner):
            return inner
    return root
