"""What an `Access` allows of the store. `Reader` applies this to all that it gives out."""

from collections.abc import Collection, Iterable, Iterator

from sqlalchemy import Connection, select, union

from kubelapse.base.patterns import is_named, is_pattern
from kubelapse.model.access import Access
from kubelapse.model.conditions import CollectorCondition, outside
from kubelapse.model.datasets.incident import INCIDENTS, Mute, Pattern
from kubelapse.model.datasets.namespace import NAMESPACES
from kubelapse.model.datasets.node import NODES
from kubelapse.model.families import FAMILIES
from kubelapse.model.records import Resource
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


def allowed_conditions(access: Access, found: Iterable[CollectorCondition]) -> Iterator[CollectorCondition]:
    for condition in found:
        if condition.cluster and not access.allows_cluster(condition.cluster):
            continue
        if not condition.namespace or access.allows_namespace(condition.namespace):
            permitted = tuple(filter(access.allows_namespace, condition.permitted_in))
            message = outside(condition.message.removesuffix(outside("", condition.permitted_in)), permitted)
            yield condition._replace(message=message, permitted_in=permitted)


def allowed_of(mute: Mute, namespaces: Collection[str]) -> Mute:
    """Without the names that are other namespaces'. If it has any, its reason may be about them too."""

    def is_allowed(pattern: str) -> bool:
        return any(is_named(name, [pattern]) for name in namespaces)

    own = mute.pattern._replace(
        namespaces=tuple(filter(is_allowed, mute.pattern.namespaces)),
        workloads=tuple(
            name for name in mute.pattern.workloads if "/" not in name or is_allowed(name.partition("/")[0])
        ),
    )
    return mute if own == mute.pattern else mute._replace(pattern=own, reason="")


def could_match(pattern: Pattern, clusters: Iterable[str], namespaces: Iterable[str]) -> bool:
    """Whether a mute's pattern can be about anything in these clusters and namespaces."""
    of_workloads = [name.partition("/")[0] if "/" in name else "*" for name in pattern.workloads]
    return any(is_named(name, pattern.clusters) for name in clusters) and any(
        is_named(name, pattern.namespaces) and is_named(name, of_workloads) for name in namespaces
    )
