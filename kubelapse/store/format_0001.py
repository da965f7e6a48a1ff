"""Recovers the facts that rows of store format 0001 hold only inside text.

That text is frozen, which makes it safe to parse. No other code may parse text that kubelapse wrote.
"""

from functools import lru_cache

from kubelapse.base.json_text import names_from_json, to_json
from kubelapse.collectors.custom_scales import scale_permissions
from kubelapse.model.conditions import CollectorCondition, ConditionState, Job, JobKind, PolicyRule
from kubelapse.model.datasets.incident import IncidentValues
from kubelapse.model.records import Resource, Scope
from kubelapse.model.workload import Workload, default_group

_BUILT_IN_GROUPS = ("", "apps", "autoscaling", "certificates.k8s.io")


def schedule_dataset(about: str) -> str:
    """From `scales, every 1d`."""
    return about.partition(",")[0]


def condition(subject: str, state: ConditionState, message: str) -> CollectorCondition:
    """From a subject such as `export daily`, or `pods in shop` with the message `pods outside a, b`."""
    for kind in JobKind:
        if subject == kind or (kind in (JobKind.EXPORT, JobKind.ROUTE) and subject.startswith(f"{kind} ")):
            return CollectorCondition(Job(kind, subject[len(kind) + 1 :]), state, message)
    name, _, namespace = subject.partition(" in ")
    plural, _, group = name.partition(".")
    scope = Scope(Resource("", group, "", plural), namespace)
    if state is ConditionState.FAILING:
        return CollectorCondition(scope, state, message)
    needs = (
        (PolicyRule(group, (plural,)),) if group in _BUILT_IN_GROUPS else scale_permissions(scope.resource)
    )
    permitted_in = tuple(filter(None, message.partition(" outside ")[2].split(", ")))
    return CollectorCondition(scope, state, message, needs, permitted_in)


def incident(values: IncidentValues, cluster: str, key: str, known: tuple[Resource, ...]) -> IncidentValues:
    """From workloads written as `Deployment shop/web`, and a key of the form `TYPE BASIS GROUP`."""
    refs, groups = _workloads(values.workloads, cluster, known)
    return values._replace(
        workloadRefs=refs, apiGroups=groups, basis=values.basis or "".join(key.split()[1:2])
    )


@lru_cache(maxsize=4096)
def _workloads(workloads: str, cluster: str, known: tuple[Resource, ...]) -> tuple[str, str]:
    found = []
    for text in names_from_json(workloads):
        kind, _, path = text.partition(" ")
        namespace, _, name = path.rpartition("/")
        found.append(Workload(cluster, namespace, default_group(kind, known), kind, name))
    return to_json(found), to_json([workload.apiGroup for workload in found])
