"""When a gap counts as an incident. Readers decide that, so the settings are kept with their start."""

from sqlalchemy import Connection, delete, insert, select

from kubelapse.model.datasets.incident import GapSettings
from kubelapse.store.database import Store
from kubelapse.store.schema import clusters, gap_rules

_COLUMNS = [gap_rules.c[name] for name in GapSettings._fields]


def put_gap_settings(connection: Connection, cluster_id: int, settings: GapSettings) -> None:
    own = select(*_COLUMNS).filter_by(cluster_id=cluster_id)
    last = connection.execute(own.order_by(gap_rules.c.since.desc()).limit(1)).first()
    if last is None or tuple(last)[1:] != settings[1:]:
        connection.execute(delete(gap_rules).filter_by(cluster_id=cluster_id, since=settings.since))
        connection.execute(insert(gap_rules).values(cluster_id=cluster_id, **settings._asdict()))


def read_gap_settings(store: Store, cluster: str) -> list[GapSettings]:
    """All the settings that the cluster has had, oldest first."""
    query = select(*_COLUMNS).join(clusters).where(clusters.c.name == cluster).order_by(gap_rules.c.since)
    with store.reading() as connection:
        return [GapSettings(*row) for row in connection.execute(query)]
