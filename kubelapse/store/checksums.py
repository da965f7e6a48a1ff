"""Replaces the checksums of templates that releases up to e06b788 stored. They let a secret be guessed."""

from collections.abc import Callable

from sqlalchemy import Connection, select, union

from kubelapse.store import properties
from kubelapse.store.bulk import execute_for_each
from kubelapse.store.schema import changes, objects, resources, texts
from kubelapse.store.texts import digest

_COLUMNS = {"daemonsets": "template", "scales": "template", "rollouts": "templateBefore"}


def replace_checksums(
    connection: Connection, cluster_id: int, cluster: str, by: Callable[[str], str]
) -> None:
    """In all of the cluster's rows at once, so those that had equal ones still do."""
    own = select(objects.c.id).join(resources).where(resources.c.cluster_id == cluster_id)
    used = union(
        *(
            select(changes[dataset].c[column]).where(changes[dataset].c.object_id.in_(own))
            for dataset, column in _COLUMNS.items()
        )
    )
    found = connection.execute(select(texts.c.id, texts.c.text).where(texts.c.id.in_(used))).all()
    replaced = [(by(text), digest(cluster, by(text)), number) for number, text in found if len(text) == 8]
    if replaced:
        execute_for_each(connection, "UPDATE texts SET text = ?, digest = ? WHERE id = ?", replaced)
        # Readers keep what numbers stand for until this changes.
        properties.next_sweep(connection)
