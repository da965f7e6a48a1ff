"""Restarts, findings and autoscalers' owners. The timers that a run has left get their new form."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_FINDINGS = ("wanted", "working", "ready", "failing", "restarts", "lastExit", "lastExitAt", "labels")


def upgrade() -> None:
    for name in ("restarts", "lastExit", "lastExitAt"):
        op.add_column("placements_changes", sa.Column(name, sa.BigInteger))
    op.add_column("autoscalers_changes", sa.Column("owner", sa.BigInteger))
    op.create_table(
        "findings_changes",
        sa.Column("object_id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("time", sa.BigInteger, primary_key=True),
        sa.Column("event", sa.SmallInteger, nullable=False),
        *(sa.Column(name, sa.BigInteger) for name in _FINDINGS),
        sqlite_with_rowid=False,
    )
    op.create_index("findings_by_time", "findings_changes", ["time", "object_id"])
    properties = sa.table("properties", sa.column("name"), sa.column("value"))
    left = sa.select(properties).where(properties.c.name.startswith("timers of "))
    for name, timers in op.get_bind().execute(left).all():
        converted = json.dumps(list(map(_timer, json.loads(timers))))
        op.execute(properties.update().where(properties.c.name == name).values(value=converted))


def _timer(saved: list[list[object]]) -> dict[str, object]:
    source, (type, node, slot), key, dependency, since, age, still_observed, attempt, best, is_firing = saved
    return {
        "source": source,
        "signal": {"cause": {}, "workload": None, "type": type, "node": node, "slot": slot, "shared": key},
        "dependency": dependency,
        "timer": {
            "since": since,
            "attempt": attempt,
            "best_progress": best,
            "spell": {"start": 0},
            "is_firing": is_firing,
        },
        "age": age,
        "still_observed": still_observed,
    }
