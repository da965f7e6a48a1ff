"""Where a cluster has objects that are not recorded as deleted."""

from collections.abc import Iterable

from sqlalchemy import select

from kubelapse.model.records import Resource, Scope
from kubelapse.store.database import Store
from kubelapse.store.schema import objects, resources


def live_scopes(store: Store, cluster_id: int, datasets: list[str]) -> frozenset[Scope]:
    query = (
        select(
            resources.c.dataset,
            resources.c.api_group,
            resources.c.kind,
            resources.c.plural,
            objects.c.namespace,
        )
        .join_from(resources, objects)
        .where(resources.c.cluster_id == cluster_id, resources.c.dataset.in_(datasets))
        .where(objects.c.deleted.is_(None))
        .distinct()
    )
    with store.reading() as connection:
        return frozenset(
            Scope(Resource(*resource), namespace) for *resource, namespace in connection.execute(query)
        )


def live_uids(store: Store, cluster_id: int, datasets: Iterable[str]) -> set[str]:
    query = select(objects.c.uid).join_from(resources, objects).where(objects.c.deleted.is_(None))
    own = query.where(resources.c.cluster_id == cluster_id, resources.c.dataset.in_(list(datasets)))
    with store.reading() as connection:
        return set(connection.scalars(own))
