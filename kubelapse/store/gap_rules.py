"""When a gap counts as an incident. Readers decide that, so each rule is kept with the time it began."""

from sqlalchemy import Connection, delete, insert, select

from kubelapse.model.incident import GapRule
from kubelapse.store.database import Store
from kubelapse.store.schema import clusters, gap_rules

_COLUMNS = [gap_rules.c[name] for name in GapRule._fields]


def put_gap_rule(connection: Connection, cluster_id: int, rule: GapRule) -> None:
    own = select(*_COLUMNS).filter_by(cluster_id=cluster_id)
    last = connection.execute(own.order_by(gap_rules.c.since.desc()).limit(1)).first()
    if last is None or tuple(last)[1:] != rule[1:]:
        connection.execute(delete(gap_rules).filter_by(cluster_id=cluster_id, since=rule.since))
        connection.execute(insert(gap_rules).values(cluster_id=cluster_id, **rule._asdict()))


def read_gap_rules(store: Store, cluster: str) -> list[GapRule]:
    """Every rule that the cluster has had, oldest first."""
    query = select(*_COLUMNS).join(clusters).where(clusters.c.name == cluster).order_by(gap_rules.c.since)
    with store.reading() as connection:
        return [GapRule(*row) for row in connection.execute(query)]
