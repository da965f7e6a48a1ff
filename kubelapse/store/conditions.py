"""What is keeping kubelapse from its work, for readers to show."""

from operator import attrgetter

from msgspec import Struct
from sqlalchemy import Connection, Row, delete, insert, select

from kubelapse.base.json_text import from_json, to_json
from kubelapse.base.times import FOREVER
from kubelapse.base.words import storable
from kubelapse.model.conditions import CollectorCondition, ConditionState, Job, PolicyRule
from kubelapse.model.records import Scope
from kubelapse.store.bulk import RawRow
from kubelapse.store.database import Store
from kubelapse.store.schema import problems


class _Facts(Struct):
    """The `facts` column. A condition is about either a scope or a job."""

    scope: Scope | None
    job: Job | None
    needs: tuple[PolicyRule, ...]
    permitted_in: tuple[str, ...]


def put_condition(
    connection: Connection, condition: CollectorCondition, now: int, expires: int = FOREVER
) -> None:
    """Stores it or, if it is OK, clears it. `expires` is for one that nobody may come back to clear."""
    subject = condition.subject
    key = {"cluster": condition.cluster, "subject": str(subject)}
    before = connection.execute(delete(problems).filter_by(**key).returning(problems)).first()
    if condition.state is ConditionState.OK:
        return
    scope, job = (subject, None) if isinstance(subject, Scope) else (None, subject)
    connection.execute(
        insert(problems).values(
            **key,
            since=before.since if before and before.expires >= now else now,
            expires=expires,
            state=condition.state.value,
            message=storable(condition.message),
            facts=to_json(_Facts(scope, job, condition.needs, condition.permitted_in)),
        )
    )


def clear_conditions(connection: Connection, cluster: str) -> None:
    connection.execute(delete(problems).filter_by(cluster=cluster))


def read_conditions(store: Store, now: int) -> list[CollectorCondition]:
    """By cluster and subject."""
    with store.reading() as connection:
        rows = connection.execute(select(problems).where(problems.c.expires > now)).all()
    return list(map(_condition, sorted(rows, key=attrgetter("cluster", "subject"))))


def _condition(row: Row[*RawRow]) -> CollectorCondition:
    facts = from_json(row.facts, _Facts)
    subject = facts.scope or facts.job
    assert subject
    state = ConditionState(row.state)
    return CollectorCondition(
        subject, state, row.message, facts.needs, facts.permitted_in, row.cluster, row.since
    )
