"""Tells an incident that was mended from one that closes for another reason."""

from collections.abc import Iterable

from kubelapse.collectors.daemonsets import DAEMONSET_RESOURCE
from kubelapse.collectors.nodes import NODE_OBJECTS
from kubelapse.derive.eligibility import find_barrier
from kubelapse.derive.teams.in_force import is_ignored
from kubelapse.incidents.rules import (
    RULES_BY_TYPE,
    coverage_dropped,
    job_failed,
    misscheduled,
    workloads_gone,
)
from kubelapse.model.datasets.incident import Ending, IncidentValues
from kubelapse.model.datasets.incident_parts import Origin, Part
from kubelapse.model.datasets.job import BATCH, RunState
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.pipeline.policy import IncidentPolicy
from kubelapse.model.workload import Workload

_SENTENCES: dict[str, str] = {
    Ending.ACCEPTED: "It was not mended, but is now taken as intended.",
    Ending.IGNORED: "It was not mended, but an ignore rule now covers it.",
    Ending.SUPERSEDED: "It was not mended, and goes on in another incident of the same workload.",
}


def with_ending(cause: str, ending: str | None) -> str:
    """The ending comes first, because a long message is cut at its end."""
    return f"{_SENTENCES[ending]} {cause.removeprefix(_SENTENCES[ending]).lstrip()}" if ending else cause


def short_workloads(incidents: Iterable[IncidentValues]) -> set[Workload]:
    """Those that lack pods in any of these."""
    parts = (part for values in incidents for part in values.all_parts)
    return {part.workload for part in parts if part.workload and RULES_BY_TYPE[part.type].is_shortage}


def ending_of(
    closing: IncidentValues,
    state: ClusterView,
    policy: IncidentPolicy,
    others: Iterable[IncidentValues],
    has_given_way: bool,
) -> Ending | None:
    """It goes by the cluster as it is now, so it holds across restarts and polls."""
    if has_given_way:
        return Ending.SUPERSEDED
    if any(_is_ignored(part, state, policy) for part in closing.all_parts):
        return Ending.IGNORED
    if any(_is_still_lost(part, state) for part in closing.all_parts):
        return Ending.ACCEPTED
    going_on = (values for values in others if not values.is_over)
    if (short := short_workloads([closing])) and short <= short_workloads(going_on):
        return Ending.SUPERSEDED
    return None


def _is_ignored(part: Part, state: ClusterView, policy: IncidentPolicy) -> bool:
    return any(is_ignored(state, policy, part.type, part.workload, node) for node in part.nodes or (None,))


def _is_still_lost(part: Part, state: ClusterView) -> bool:
    if not (workload := part.workload):
        return False
    if part.type == workloads_gone.RULE.type:
        resources = (resource for dataset in WORKLOAD_DATASETS for resource in state.resources(dataset))
        return not any(state.named(resource, workload.namespace, workload.name) for resource in resources)
    if part.type == job_failed.RULE.type:
        kinds = (resource for resource in state.resources(BATCH) if resource.kind == workload.kind)
        found = filter(None, (state.named(resource, workload.namespace, workload.name) for resource in kinds))
        return not any(record.values.outcome == RunState.SUCCEEDED for record in found)
    was_lost_to_rollout = part.type == misscheduled.RULE.type and part.origin is Origin.WORKLOAD
    if not (was_lost_to_rollout or part.type == coverage_dropped.RULE.type):
        return False
    daemonset = state.named(DAEMONSET_RESOURCE, workload.namespace, workload.name)
    nodes = filter(None, (state.named(NODE_OBJECTS, "", name) for name in part.nodes))
    return any(not daemonset or find_barrier(daemonset.facts.rules, node.name, node.facts) for node in nodes)
