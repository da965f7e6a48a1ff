"""What an `Access` allows of the store. `Reader` applies this to all that it gives out."""

from collections.abc import Iterable

from sqlalchemy import Connection, select, union

from kubelapse.base.patterns import is_named, is_pattern
from kubelapse.model.access import Access
from kubelapse.model.conditions import CollectorCondition
from kubelapse.model.datasets.incident import INCIDENTS, Pattern
from kubelapse.model.datasets.namespace import NAMESPACES
from kubelapse.model.datasets.node import NODES
from kubelapse.model.families import FAMILIES
from kubelapse.model.records import Resource, Scope
from kubelapse.store.decoding import Source
from kubelapse.store.schema import clusters, objects, observed, resources

# They belong to no namespace. An incident is narrowed when it is decoded.
_OF_THE_CLUSTER = (NODES.name, INCIDENTS.name)


def read_sources(connection: Connection, access: Access) -> dict[int, Source]:
    """By id, the resources of the allowed clusters, each with the namespaces that may be read of it."""
    namespaces: tuple[str, ...] | None = access.namespaces
    if access.has_all_namespaces:
        namespaces = None
    elif any(map(is_pattern, access.namespaces)):
        namespaces = tuple(allowed_namespaces(connection, access))
    return {
        row.id: Source(
            row.id,
            row.name,
            Resource(row.dataset, row.api_group, row.kind, row.plural),
            None if row.dataset in _OF_THE_CLUSTER else namespaces,
        )
        for row in connection.execute(select(resources, clusters.c.name).join(clusters))
        if access.allows_cluster(row.name)
    }


def allowed_namespaces(connection: Connection, access: Access) -> list[str]:
    """Of those on record."""
    sources = select(resources.c.id)
    # Pods and placements are many, and are in their workloads' namespaces.
    few = sources.where(resources.c.dataset.not_in([family.pods.name for family in FAMILIES]))
    known = union(
        select(objects.c.namespace).where(objects.c.resource_id.in_(few)),
        select(objects.c.name).where(objects.c.resource_id.in_(sources.filter_by(dataset=NAMESPACES.name))),
        select(observed.c.namespace),
    )
    return [name for name in connection.scalars(known) if name and access.allows_namespace(name)]


def allows_condition(access: Access, condition: CollectorCondition) -> bool:
    namespace = condition.subject.namespace if isinstance(condition.subject, Scope) else ""
    return (not condition.cluster or access.allows_cluster(condition.cluster)) and (
        not namespace or access.allows_namespace(namespace)
    )


def could_match(pattern: Pattern, clusters: Iterable[str], namespaces: Iterable[str]) -> bool:
    """Whether a mute's pattern can be about anything in these clusters and namespaces."""
    of_workloads = [name.partition("/")[0] if "/" in name else "*" for name in pattern.workloads]
    return any(is_named(name, pattern.clusters) for name in clusters) and any(
        is_named(name, pattern.namespaces) and is_named(name, of_workloads) for name in namespaces
    )
