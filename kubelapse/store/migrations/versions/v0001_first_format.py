"""Clusters, objects, their changes, observed time and schedules."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")

_FIELDS = {
    "daemonsets": """desiredNumberScheduled currentNumberScheduled numberMisscheduled numberReady
        numberAvailable numberUnavailable updatedNumberScheduled generation observedGeneration collisionCount
        conditions updateStrategy maxUnavailable maxSurge images template owner labels""",
    "scales": """specReplicas statusReplicas selector readyReplicas availableReplicas updatedReplicas owner
        scaledBy error progressing progressingReason progressingMessage replicaFailure replicaFailureReason
        replicaFailureMessage generation observedGeneration images template updateStrategy paused partition
        labels""",
    "autoscalers": """targetApiGroup targetKind targetName minReplicas maxReplicas currentReplicas
        desiredReplicas state reason message conditions labels""",
    "placements": "state updated reason detail pod available lostTo lostAt labels",
    "coverage": """desiredNumberScheduled currentNumberScheduled numberMisscheduled numberReady
        numberAvailable numberUnavailable updatedNumberScheduled nodes lost stale lastRefusal rules labels""",
    "nodes": "ready terminating taints readyReason terminatingSince certificateRequests labels",
    "rollouts": "started ended imagesBefore imagesAfter outcome templateBefore labels",
    "incidents": "opened closed type severity cause namespaces workloads nodes since clearSince muted labels",
}


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def _numbers(*names: str) -> list[sa.Column[int]]:
    return [sa.Column(name, sa.BigInteger, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table("properties", *_texts("name", "value"), sa.PrimaryKeyConstraint("name"))
    op.create_table(
        "clusters",
        sa.Column("id", Id, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("fingerprint", sa.Text, unique=True),
        sa.Column("lease_holder", sa.Text),
        *_numbers("sealed", "lease_epoch", "lease_expires"),
    )
    op.create_table(
        "resources",
        sa.Column("id", Id, primary_key=True),
        sa.Column("cluster_id", Id, sa.ForeignKey("clusters.id"), nullable=False),
        *_texts("dataset", "api_group", "kind", "plural"),
        sa.UniqueConstraint("cluster_id", "dataset", "api_group", "kind", "plural"),
    )
    op.create_table(
        "observed",
        sa.Column("resource_id", Id, sa.ForeignKey("resources.id"), primary_key=True),
        sa.Column("namespace", sa.Text, primary_key=True),
        sa.Column("since", sa.BigInteger, primary_key=True),
        sa.Column("until", sa.BigInteger),
        sa.Index("observed_by_end", "resource_id", "until"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "objects",
        sa.Column("id", Id, primary_key=True),
        sa.Column("resource_id", Id, sa.ForeignKey("resources.id"), nullable=False),
        *_texts("namespace", "name", "uid", "node"),
        *_numbers("added"),
        sa.Column("deleted", sa.BigInteger),
        sa.Index("objects_by_name", "resource_id", "namespace", "name"),
        sa.Index("objects_by_node", "resource_id", "node"),
    )
    op.create_table(
        "texts",
        sa.Column("id", Id, primary_key=True),
        sa.Column("digest", sa.LargeBinary, nullable=False, unique=True),
        *_texts("text"),
        *_numbers("sweep"),
    )
    op.create_table(
        "problems",
        *_texts("cluster", "subject", "state", "message"),
        *_numbers("since", "expires"),
        sa.PrimaryKeyConstraint("cluster", "subject"),
    )
    op.create_table(
        "schedules", *_texts("name", "about"), *_numbers("watermark", "due"), sa.PrimaryKeyConstraint("name")
    )
    op.create_table(
        "export_files",
        sa.Column("schedule", sa.Text, sa.ForeignKey("schedules.name"), nullable=False),
        *_numbers("since", "until", "rows", "written"),
        *_texts("path"),
        sa.PrimaryKeyConstraint("schedule", "since"),
    )
    op.create_table(
        "gap_rules",
        sa.Column("cluster_id", Id, sa.ForeignKey("clusters.id"), nullable=False),
        *_numbers("since", "hold", "clear_after"),
        sa.PrimaryKeyConstraint("cluster_id", "since"),
    )
    op.create_table(
        "mutes",
        sa.Column("id", Id, primary_key=True),
        *_numbers("since", "until"),
        *_texts("incident", "pattern", "reason"),
    )
    op.create_table(
        "notices",
        *_texts("route", "incident", "phase", "severity", "title", "body"),
        *_numbers("created", "tries"),
        sa.Column("due", sa.BigInteger),
        sa.PrimaryKeyConstraint("route", "incident", "phase"),
    )
    for dataset, fields in _FIELDS.items():
        op.create_table(
            f"{dataset}_changes",
            sa.Column("object_id", Id, primary_key=True),
            sa.Column("time", sa.BigInteger, primary_key=True),
            sa.Column("event", sa.SmallInteger, nullable=False),
            *(sa.Column(name, sa.BigInteger) for name in fields.split()),
            sa.Index(f"{dataset}_by_time", "time", "object_id"),
            sqlite_with_rowid=False,
        )
