"""Looks up the settings that the rules go by. They are kept by name, and so can outlast their object."""

from kubelapse.model.datasets.team_settings import (
    ALL_TYPES,
    ANNOTATIONS,
    NO_SETTINGS,
    TeamSettings,
    namespace_of,
)
from kubelapse.model.pipeline.cluster_view import ClusterView
from kubelapse.model.pipeline.policy import IncidentPolicy
from kubelapse.model.records import Resource
from kubelapse.model.workload import Workload


def settings_resource(about: Workload) -> Resource[TeamSettings]:
    return Resource(ANNOTATIONS.name, about.apiGroup, about.kind, "")


def own_settings(state: ClusterView, about: Workload) -> TeamSettings:
    record = state.records(settings_resource(about)).get(about.path)
    return record.values if record else NO_SETTINGS


def settings_of(state: ClusterView, workload: Workload) -> TeamSettings:
    own, inherited = own_settings(state, workload), own_settings(state, namespace_of(workload))
    return own if inherited is NO_SETTINGS else own.over(inherited)


def is_ignored(
    state: ClusterView, policy: IncidentPolicy, type: str, workload: Workload | None, node: str | None
) -> bool:
    """By a rule in the settings file, or by an annotation that `require` does not override."""
    if any(pattern.matches(state.cluster, type, workload, node) for pattern in policy.ignore):
        return True
    if not workload:
        return False
    types = settings_of(state, workload).ignored_types
    return (type in types or ALL_TYPES in types) and not policy.requires(workload)
