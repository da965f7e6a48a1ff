"""Adds the record of who was told, and fills in what older rows lack from their words. Nothing is guessed."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_APPS_KINDS = ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")
_BUILT_IN_GROUPS = ("", "apps", "autoscaling", "certificates.k8s.io")
_JOBS = ("connection", "discovery", "access", "export", "route", "settings", "retention", "store size")
_GET_DEFINITIONS = ("apiextensions.k8s.io", ["customresourcedefinitions"], ["get"], ())
_LOST = "\ufffdlost"
_INCIDENTS = """
    SELECT c.object_id, c.time, o.name AS key, r.cluster_id, clusters.name AS cluster, {texts}
    FROM incidents_changes c JOIN objects o ON o.id = c.object_id
    JOIN resources r ON r.id = o.resource_id JOIN clusters ON clusters.id = r.cluster_id
    WHERE c.parts IS NULL OR EXISTS (SELECT 1 FROM texts WHERE text = :lost
        AND id IN (c.parts, c."workloadRefs", c."apiGroups", c.basis))
"""


def upgrade() -> None:
    op.create_table(
        "sent",
        sa.Column("incident", sa.Text, primary_key=True),
        sa.Column("time", sa.BigInteger, primary_key=True),
        sa.Column("route", sa.Text, primary_key=True),
        sa.Column("phase", sa.Text, primary_key=True),
    )
    _complete_incidents()
    for row in _run("SELECT * FROM problems WHERE facts IS NULL"):
        facts = json.dumps(_facts(row.subject, row.state, row.message))
        _run(
            "UPDATE problems SET facts = :facts WHERE subject = :subject AND cluster = :cluster",
            row._mapping,
            facts=facts,
        )
    for row in _run("SELECT name, about FROM schedules WHERE dataset IS NULL"):
        _run(
            "UPDATE schedules SET dataset = :set WHERE name = :name",
            row._mapping,
            set=row.about.split(",")[0],
        )
    _run(
        "UPDATE nodes_changes SET cordoned = "
        "(SELECT count(*) FROM texts WHERE id = taints AND text LIKE :taint) WHERE cordoned IS NULL",
        taint="%node.kubernetes.io/unschedulable%",
    )
    for notice in _run("SELECT route, incident, phase, created FROM notices WHERE nodes IS NULL"):
        _count_members(notice._mapping)


def _run(statement: str, values: Mapping[Any, object] | None = None, **more: object) -> list[Any]:
    result = op.get_bind().execute(sa.text(statement), {**(values or {}), **more})
    return list(result) if result.returns_rows else []


def _texts(*columns: str) -> str:
    return ", ".join(
        f'(SELECT text FROM texts WHERE id = c."{name}" AND text != :lost) AS "{name}"' for name in columns
    )


def _complete_incidents() -> None:
    """Each workload gets all of the incident as its part."""
    texts = _texts("type", "types", "severity", "workloads", "workloadRefs", "nodes", "basis")
    groups = {
        (row.cluster_id, row.kind): row.api_group
        for row in _run("SELECT * FROM resources ORDER BY api_group DESC")
    }
    for row in _run(_INCIDENTS.format(texts=texts), lost=_LOST):
        workloads = json.loads(row.workloadRefs or "[]") or [
            [
                row.cluster,
                namespace,
                "apps" if kind in _APPS_KINDS else groups.get((row.cluster_id, kind), ""),
                kind,
                name,
            ]
            for kind, _, path in (text.partition(" ") for text in json.loads(row.workloads or "[]"))
            for namespace, _, name in [path.rpartition("/")]
        ]
        nodes = list(range(len(json.loads(row.nodes or "[]"))))
        members = [(at if workloads else None, nodes) for at in range(len(workloads) or 1)]
        types = json.loads(row.types or "[]") or [row.type]
        completed = {
            "workloadRefs": _json(workloads),
            "apiGroups": _json([workload[2] for workload in workloads]),
            "parts": _json([(type, row.severity, "nodes", "", "", members) for type in types]),
            "basis": row.basis or "".join(row.key.split()[1:2]),
        }
        _run(
            'UPDATE incidents_changes SET "workloadRefs" = :workloadRefs, "apiGroups" = :apiGroups, '
            "parts = :parts, basis = :basis WHERE object_id = :object_id AND time = :time",
            row._mapping,
            **{name: _number_of(text, row.cluster) for name, text in completed.items()},
        )


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _number_of(text: str, cluster: str) -> int:
    digest = hashlib.blake2b(f"{cluster}\0{text}".encode(), digest_size=16).digest()
    [(number,)] = _run("SELECT id FROM texts WHERE digest = :digest", digest=digest) or _run(
        "INSERT INTO texts (digest, text, used_in) VALUES (:digest, :text, 0) RETURNING id",
        digest=digest,
        text=text,
    )
    return int(number)


def _facts(subject: str, state: str, message: str) -> dict[str, object]:
    """From a subject such as `export daily`, or `pods in shop` with the message `pods outside a, b`."""
    facts: dict[str, object] = {"scope": None, "job": None, "needs": [], "permitted_in": []}
    for kind in _JOBS:
        if subject == kind or (kind in ("export", "route") and subject.startswith(f"{kind} ")):
            return facts | {"job": (kind, subject[len(kind) + 1 :])}
    name, _, namespace = subject.partition(" in ")
    plural, _, group = name.partition(".")
    facts["scope"] = (("", group, "", plural), namespace)
    if state != "failing":
        custom = [(group, [plural, f"{plural}/scale"], ["get", "list", "watch"], ()), _GET_DEFINITIONS]
        facts["needs"] = [(group, [plural], ["list", "watch"], [])] if group in _BUILT_IN_GROUPS else custom
        facts["permitted_in"] = [name for name in message.partition(" outside ")[2].split(", ") if name]
    return facts


def _count_members(notice: Mapping[str, object]) -> None:
    """As the incident was when the notice was made."""
    found = _run(
        f"SELECT {_texts('nodes', 'workloads')} FROM incidents_changes c, objects o "
        "WHERE o.id = c.object_id AND o.uid = :incident AND c.time <= :created ORDER BY c.time DESC LIMIT 1",
        notice,
        lost=_LOST,
    )
    nodes, workloads = (len(json.loads(text or "[]")) for text in found[0]) if found else (0, 0)
    _run(
        "UPDATE notices SET nodes = :nodes, workloads = :workloads "
        "WHERE route = :route AND incident = :incident AND phase = :phase",
        notice,
        nodes=nodes,
        workloads=workloads,
    )
