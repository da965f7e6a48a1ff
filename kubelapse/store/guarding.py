"""What an `Access` allows of the store. `Reader` applies this to all that it gives out."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from sqlalchemy import Connection, select, union

from kubelapse.base.labels import selects
from kubelapse.base.patterns import is_named, is_pattern
from kubelapse.incidents.parts import blank, narrowed, part_of
from kubelapse.incidents.rules import workloads_gone
from kubelapse.model.access import Access
from kubelapse.model.conditions import CollectorCondition, ConditionState, JobKind, outside
from kubelapse.model.datasets.incident import INCIDENTS, IncidentValues, Mute
from kubelapse.model.datasets.namespace import NAMESPACES
from kubelapse.model.datasets.node import NODES
from kubelapse.model.families import FAMILIES
from kubelapse.model.records import Resource, Scope
from kubelapse.model.rows import Filter
from kubelapse.store.decoding import Source
from kubelapse.store.schema import clusters, objects, observed, resources

_OF_THE_PLATFORM = (JobKind.EXPORT, JobKind.ROUTE, JobKind.SETTINGS, JobKind.RETENTION, JobKind.STORE_SIZE)
_WITHHELD = "The details are left out, since they may name other namespaces."

# A cluster and one of its namespaces.
Place = tuple[str, str]


def read_sources(connection: Connection, access: Access) -> dict[int, Source]:
    """By id, the resources of the allowed clusters, each with what may be read of it."""
    on_record = cache(lambda: tuple(allowed_namespaces(recorded_namespaces(connection), access)))

    def source(number: int, cluster: str, resource: Resource) -> Source:
        share = access.share_of(cluster)
        # An incident is narrowed when it is decoded.
        if "*" in share.namespaces or resource.dataset == INCIDENTS.name:
            return Source(number, cluster, resource)
        if resource.dataset == NODES.name:
            return Source(number, cluster, resource, share.nodes)
        names = on_record() if any(map(is_pattern, share.namespaces)) else share.namespaces
        return Source(number, cluster, resource, names, share.remade)

    return {
        row.id: source(row.id, row.name, Resource(row.dataset, row.api_group, row.kind, row.plural))
        for row in connection.execute(select(resources, clusters.c.name).join(clusters)).all()
        if access.allows_cluster(row.name)
    }


def recorded_namespaces(connection: Connection) -> set[Place]:
    sources = select(resources.c.id, clusters.c.name).join(clusters)
    cluster_of = dict(connection.execute(sources).all())
    # Pods and placements are many, and are in their workloads' namespaces.
    few = select(resources.c.id).where(resources.c.dataset.not_in([family.pods.name for family in FAMILIES]))
    known = union(
        select(objects.c.resource_id, objects.c.namespace).where(objects.c.resource_id.in_(few)),
        select(objects.c.resource_id, objects.c.name).where(
            objects.c.resource_id.in_(few.where(resources.c.dataset == NAMESPACES.name))
        ),
        select(observed.c.resource_id, observed.c.namespace),
    )
    return {
        (cluster_of[source], name)
        for source, name in connection.execute(known)
        if name and not is_pattern(name)
    }


def allowed_namespaces(places: Iterable[Place], access: Access, at: int | None = None) -> set[str]:
    return {name for cluster, name in places if _allows(access, cluster, name, at)}


def _allows(access: Access, cluster: str, namespace: str, at: int | None) -> bool:
    return access.allows_cluster(cluster) and access.allows_namespace(namespace, cluster, at)


def allowed_part(access: Access, cluster: str, incident: IncidentValues) -> IncidentValues:
    """Without the other namespaces' workloads, their number, and the nodes that bear on none of its own."""
    share = access.share_of(cluster)
    if "*" in share.namespaces:
        return incident
    own = _own_namespaces(access, cluster, incident)
    if incident.has_workloads and not own:
        # What its pods hold up stays its business when others' DaemonSets join in.
        held = [
            part
            for part in incident.all_parts
            if any(access.allows_namespace(name, cluster, incident.since) for name in part.mentions or ())
        ]
        if not held:
            return blank(incident)
        incident = narrowed(incident, held, counts_others=False)
    if not incident.has_workloads and share.nodes is not None:
        parts = (
            part._replace(nodes=tuple(filter(share.nodes.__contains__, part.nodes)))
            for part in incident.all_parts
        )
        incident = narrowed(incident, [part for part in parts if part.nodes])
    # A filter with no namespaces would allow all, and no namespace can have this name.
    names = own if incident.has_workloads else share.namespaces
    return part_of(incident, Filter(namespaces=names or ("/",)), counts_others=False)


def _own_namespaces(access: Access, cluster: str, incident: IncidentValues) -> tuple[str, ...]:
    share = access.share_of(cluster)
    if not (share.remade or share.emptied):
        return tuple(name for name in incident.namespace_names if access.allows_namespace(name, cluster))

    def is_own(namespace: str, since: int, type: str) -> bool:
        since = max(since, incident.since)
        went_before = type == workloads_gone.RULE.type and any(
            name == namespace and since < time for name, time in share.emptied
        )
        return not went_before and access.allows_namespace(namespace, cluster, since)

    # A wide outage has thousands of parts, and few of these.
    kinds = {(part.workload.namespace, part.since, part.type) for part in incident.all_parts if part.workload}
    return tuple({namespace for namespace, since, type in kinds if is_own(namespace, since, type)})


def allowed_conditions(access: Access, found: Iterable[CollectorCondition]) -> Iterator[CollectorCondition]:
    for condition in (own for whole in found for own in _in_own_names(access, whole)):
        cluster, namespace = condition.cluster, condition.namespace
        if cluster and not access.allows_cluster(cluster):
            continue
        if access.is_team and condition.job_kind in _OF_THE_PLATFORM:
            continue
        if namespace and not access.allows_namespace(namespace, cluster):
            continue
        permitted = tuple(name for name in condition.permitted_in if access.allows_namespace(name, cluster))
        message = outside(condition.message.removesuffix(outside("", condition.permitted_in)), permitted)
        if (
            access.is_team
            and condition.state is ConditionState.FAILING
            and not (namespace or condition.job_kind)
        ):
            message = _WITHHELD
        yield condition._replace(message=message, permitted_in=permitted)


def _in_own_names(access: Access, condition: CollectorCondition) -> Iterator[CollectorCondition]:
    """A team hears of one about patterns only for its own namespaces, since a pattern can name another's."""
    scope, names = condition.subject, access.share_of(condition.cluster).namespaces
    if not (access.is_team and isinstance(scope, Scope) and is_pattern(scope.namespace)) or "*" in names:
        yield condition
        return
    message = condition.message.removesuffix(outside("", condition.permitted_in))
    for name in sorted(set(filter(scope.covers, names)).difference(condition.permitted_in)):
        own = (
            _WITHHELD if condition.state is ConditionState.FAILING else message.replace(scope.namespace, name)
        )
        yield condition._replace(subject=scope._replace(namespace=name), message=own, permitted_in=())


class Known(NamedTuple):
    """The names that a caller may see."""

    clusters: Collection[str]
    workloads: Collection[str]
    # Each with its labels.
    nodes: Mapping[str, str]


def allowed_of(mute: Mute, known: Known, places: Iterable[Place], access: Access) -> Mute | None:
    """Without the patterns that match nothing of the caller's. If it is about more, so may its reason be."""

    def own(patterns: Sequence[str], names: Collection[str]) -> tuple[str, ...]:
        return tuple(pattern for pattern in patterns if any(is_named(name, [pattern]) for name in names))

    whole = mute.pattern
    covered = [
        (cluster, name)
        for cluster, name in places
        if is_named(cluster, whole.clusters) and is_named(name, whole.namespaces)
    ]
    # A namespace can have been another team's when it was made, and still be under it.
    namespaces, own_then = (allowed_namespaces(covered, access, at) for at in (mute.until - 1, mute.since))
    shares = [access.share_of(name).namespaces for name in whole.clusters]
    has_clusters = shares and all("*" in names for names in shares)
    has_namespaces = (
        whole.namespaces
        and set(whole.namespaces) <= own_then.union(*shares)
        and all(_allows(access, *place, mute.since) for place in covered)
    )
    if (has_clusters or has_namespaces) and all(name in known.clusters for name in whole.clusters):
        return mute
    pattern = whole._replace(
        clusters=own(whole.clusters, known.clusters),
        namespaces=own(whole.namespaces, namespaces),
        workloads=tuple(
            name
            for name in whole.workloads
            if own([name], known.workloads) or own(name.split("/")[:-1], own_then)
        ),
        nodes=own(whole.nodes, known.nodes),
    )
    is_elsewhere = any(before and not after for before, after in zip(whole, pattern, strict=True)) or (
        mute.node_selector and not any(selects(mute.node_selector, labels) for labels in known.nodes.values())
    )
    if is_elsewhere or not namespaces:
        return None
    return mute._replace(pattern=pattern, reason="") if access.is_team or pattern != whole else mute
