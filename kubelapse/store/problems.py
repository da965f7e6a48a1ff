"""What is keeping kubelapse from its work, for readers to show."""

from sqlalchemy import Connection, delete, insert, select

from kubelapse.model.fields import storable
from kubelapse.model.observations import Trouble
from kubelapse.model.rows import Problem
from kubelapse.model.times import FOREVER
from kubelapse.store.database import Store
from kubelapse.store.schema import problems


def put_problem(
    connection: Connection,
    cluster: str,
    subject: str,
    trouble: Trouble | None,
    now: int,
    expires: int = FOREVER,
) -> None:
    """Sets or clears it. `expires` is for a problem that nobody may come back to clear."""
    before = connection.execute(
        delete(problems).filter_by(cluster=cluster, subject=subject).returning(problems)
    ).first()
    if trouble:
        since = before.since if before and before.expires >= now else now
        connection.execute(
            insert(problems).values(
                cluster=cluster,
                subject=subject,
                since=since,
                expires=expires,
                state=trouble.state,
                message=storable(trouble.message),
            )
        )


def clear_problems(connection: Connection, cluster: str) -> None:
    connection.execute(delete(problems).filter_by(cluster=cluster))


def read_problems(store: Store, now: int) -> list[Problem]:
    columns = [problems.c[name] for name in Problem._fields]
    with store.reading() as connection:
        return sorted(
            Problem(*row) for row in connection.execute(select(*columns).where(problems.c.expires > now))
        )
