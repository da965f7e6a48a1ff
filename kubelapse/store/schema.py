"""The tables as they are after the latest migration."""

from sqlalchemy import (
    BigInteger,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    SmallInteger,
    String,
    Table,
    Text,
    UniqueConstraint,
)

from kubelapse.model.datasets.catalog import DATASETS
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.rows import Event

REVISION = "0019"
# Stands in for a text that rows refer to, and that is gone.
LOST_TEXT = "\ufffdlost"

# A change row holds an event's position here. The other events are worked out when reading.
STORED_EVENTS = (Event.ADDED, Event.CHANGED, Event.DELETED, Event.RESUMED)

# SQLite numbers rows by itself only in a column declared INTEGER.
Id = BigInteger().with_variant(Integer, "sqlite")

metadata = MetaData()

# Alembic's own table, which is no part of what it migrates.
version = Table(
    "alembic_version",
    MetaData(),
    Column("version_num", String(32), nullable=False),
    PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)

properties = Table(
    "properties",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

clusters = Table(
    "clusters",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("fingerprint", Text, unique=True),
    # Every change of the cluster is before this time, and none will be added before it.
    Column("sealed", BigInteger, nullable=False),
    # Rises whenever the lease changes hands.
    Column("epoch", BigInteger, nullable=False),
    Column("lease_holder", Text),
    Column("lease_expires", BigInteger, nullable=False),
    # A digest of its server's address and certificate authority, as they last were.
    Column("authority", Text),
)

resources = Table(
    "resources",
    metadata,
    Column("id", Id, primary_key=True),
    Column("cluster_id", Id, ForeignKey("clusters.id"), nullable=False),
    Column("dataset", Text, nullable=False),
    Column("api_group", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("plural", Text, nullable=False),
    UniqueConstraint("cluster_id", "dataset", "api_group", "kind", "plural"),
)

# Intervals that cover the same object never overlap. `until` is NULL while a watch holds one open.
observed = Table(
    "observed",
    metadata,
    Column("resource_id", Id, ForeignKey("resources.id"), primary_key=True),
    Column("namespace", Text, primary_key=True),
    Column("since", BigInteger, primary_key=True),
    Column("until", BigInteger),
    Index("observed_by_end", "resource_id", "until"),
    sqlite_with_rowid=False,
)

# One row for each object. A name that is deleted and used again is a new object.
objects = Table(
    "objects",
    metadata,
    Column("id", Id, primary_key=True),
    Column("resource_id", Id, ForeignKey("resources.id"), nullable=False),
    Column("namespace", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("uid", Text, nullable=False),
    # A placement's node. For a pod, the number of its node's name in `texts`.
    Column("node", Text, nullable=False),
    Column("added", BigInteger, nullable=False),
    Column("deleted", BigInteger),
    Index("objects_by_name", "resource_id", "namespace", "name"),
    Index("objects_by_node", "resource_id", "node"),
)

# Text repeats from change to change, so change rows refer to it by number. Each cluster has its own.
texts = Table(
    "texts",
    metadata,
    Column("id", Id, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
    Column("text", Text, nullable=False),
    # The number of the latest sweep for unused texts at the time that a writer last used this one.
    Column("used_in", BigInteger, nullable=False),
)

problems = Table(
    "problems",
    metadata,
    # By name: a cluster that was never reached has no row.
    Column("cluster", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("state", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("since", BigInteger, nullable=False),
    Column("expires", BigInteger, nullable=False),
    # JSON: what the subject and the message say, as data.
    Column("facts", Text),
)

schedules = Table(
    "schedules",
    metadata,
    Column("name", Text, primary_key=True),
    # The start of the first window that has no file yet.
    Column("watermark", BigInteger, nullable=False),
    # For readers, who may not have the settings: that window's end, and what the schedule does.
    Column("due", BigInteger, nullable=False),
    Column("about", Text, nullable=False),
    Column("dataset", Text),
    Column("place", Text),
    Column("filters", Text),
    # The settings file that last had the schedule, and whether in a process that keeps running.
    Column("settings_file", Text),
    # When a process started that should have had the schedule, and did not.
    Column("removed", BigInteger),
    # For mail: until when one process may send the next window, and JSON digests of those who have it.
    Column("claimed_until", BigInteger),
    Column("reached", Text),
)

export_files = Table(
    "export_files",
    metadata,
    Column("schedule", Text, ForeignKey("schedules.name"), primary_key=True),
    Column("since", BigInteger, primary_key=True),
    Column("until", BigInteger, nullable=False),
    Column("path", Text, nullable=False),
    Column("rows", BigInteger, nullable=False),
    Column("written", BigInteger, nullable=False),
)

gap_rules = Table(
    "gap_rules",
    metadata,
    Column("cluster_id", Id, ForeignKey("clusters.id"), primary_key=True),
    Column("since", BigInteger, primary_key=True),
    Column("hold", BigInteger, nullable=False),
    Column("clear_after", BigInteger, nullable=False),
)

mutes = Table(
    "mutes",
    metadata,
    Column("id", Id, primary_key=True),
    Column("since", BigInteger, nullable=False),
    Column("until", BigInteger, nullable=False),
    Column("incident", Text, nullable=False),
    Column("pattern", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("node_selector", Text),
    # For one that the `maintenance` setting made: a digest of that entry.
    Column("maintenance", Text),
    Column("author", Text),
    Column("lifted_by", Text),
)

acknowledgements = Table(
    "acknowledgements",
    metadata,
    Column("incident", Text, primary_key=True),
    Column("time", BigInteger, primary_key=True),
    Column("author", Text, primary_key=True),
    Column("note", Text, nullable=False),
    # JSON array.
    Column("namespaces", Text, nullable=False),
)

notices = Table(
    "notices",
    metadata,
    Column("route", Text, primary_key=True),
    Column("incident", Text, primary_key=True),
    Column("phase", Text, primary_key=True),
    Column("severity", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("created", BigInteger, nullable=False),
    Column("due", BigInteger),
    Column("tries", BigInteger, nullable=False),
    Column("nodes", BigInteger),
    Column("workloads", BigInteger),
    Column("set_aside", BigInteger),
    Column("outcome", Text),
    Column("failure", Text),
    Column("reached", Text),
)

sent = Table(
    "sent",
    metadata,
    Column("incident", Text, primary_key=True),
    Column("time", BigInteger, primary_key=True),
    Column("route", Text, primary_key=True),
    Column("phase", Text, primary_key=True),
)

# Each workload's totals over one or more whole days. See `rollups.py`.
rollups = Table(
    "rollups",
    metadata,
    Column("cluster_id", Id, ForeignKey("clusters.id"), primary_key=True),
    Column("since", BigInteger, primary_key=True),
    Column("until", BigInteger, primary_key=True),
    Column("totals", LargeBinary, nullable=False),
)

# A pod's changes, packed into one row. See `pod_histories.py`.
pod_histories = Table(
    "pod_histories",
    metadata,
    Column("object_id", Id, primary_key=True, autoincrement=False),
    Column("history", Text, nullable=False),
)

# Each reason that a workload's pods have had, under each set of its labels. See `reason_index.py`.
reason_index = Table(
    "reason_index",
    metadata,
    Column("resource_id", BigInteger, primary_key=True),
    # Of the next four, which can be too long for a key.
    Column("digest", LargeBinary, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("namespace", "name", "words", "labels")),
    # When a pod first had it, when one last had it or lost it, and how many have it now.
    *(Column(name, BigInteger, nullable=False) for name in ("since", "until", "pods")),
)


def _changes_table(dataset: Dataset) -> Table:
    return Table(
        f"{dataset.name}_changes",
        metadata,
        Column("object_id", Id, primary_key=True),
        Column("time", BigInteger, primary_key=True),
        Column("event", SmallInteger, nullable=False),
        *(Column(name, BigInteger) for name in dataset.fields),
        Index(f"{dataset.name}_by_time", "time", "object_id"),
        sqlite_with_rowid=False,
    )


changes = {
    name: _changes_table(dataset)
    for name, dataset in DATASETS.items()
    if dataset.identity and dataset is not PODS
}
