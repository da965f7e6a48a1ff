"""The present as Prometheus metrics. What is not observed is left out, never frozen."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from prometheus_client.core import GaugeMetricFamily, Metric

from kubelapse.base.times import SECOND
from kubelapse.history.collecting import conditions_in
from kubelapse.history.figures.targets import Targets
from kubelapse.history.incidents.incident import Incident
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.incidents.muting import Mutes
from kubelapse.history.querying import state_at
from kubelapse.history.rows.observed import is_observed
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.incident import Severity, worst_severity
from kubelapse.model.datasets.listings import TARGETS
from kubelapse.model.datasets.placement import COUNTERS, COVERAGE
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.rows import Filter
from kubelapse.store.reader import Reader
from kubelapse.store.schedules import read_schedules

_REPLICAS = {
    "statusReplicas": "status_replicas",
    "readyReplicas": "status_replicas_ready",
    "availableReplicas": "status_replicas_available",
    "updatedReplicas": "status_replicas_updated",
}
_KUBE_STATE_NAMES = {
    "Deployment": {"specReplicas": "spec_replicas"} | _REPLICAS,
    "StatefulSet": {"specReplicas": "replicas"} | _REPLICAS,
}
_TARGET_FIELDS = {
    "target": "wanted_ratio",
    "attained": "attained_ratio",
    "low": "low_ratio",
    "high": "high_ratio",
    "budgetLeftLow": "budget_left_low_ratio",
    "budgetLeftHigh": "budget_left_high_ratio",
    "met": "met",
    "attainedWithoutPlanned": "attained_without_planned_ratio",
    "lowWithoutPlanned": "low_without_planned_ratio",
    "highWithoutPlanned": "high_without_planned_ratio",
    "metWithoutPlanned": "met_without_planned",
}


def _snake(name: str) -> str:
    return re.sub("(?=[A-Z])", "_", name).lower()


class Metrics:
    """One scrape. `clusters` limits it to what this process records, so that collectors do not overlap."""

    def __init__(
        self, reader: Reader, targets: Targets, clusters: tuple[str, ...] | None, kube_state_metrics: bool
    ) -> None:
        self._reader = reader
        self._configured = targets
        self._shows_all = clusters is None
        self._filter = Filter(
            tuple(filter(reader.access.allows_cluster, reader.clusters if clusters is None else clusters))
        )
        self._with_reported = kube_state_metrics
        self._families: dict[str, GaugeMetricFamily] = {}

    def collect(self) -> Iterator[Metric]:
        self._own_health()
        if self._filter.clusters:
            self._incidents()
            self._daemonsets()
            self._scales()
            self._targets()
        yield from self._families.values()

    def _add(self, metric: str, help: str, value: float | None, /, **labels: str) -> None:
        if value is not None:
            if metric not in self._families:
                self._families[metric] = GaugeMetricFamily(metric, help, labels=list(labels))
            self._families[metric].add_metric(list(labels.values()), float(value))

    def _own_health(self) -> None:
        reader = self._reader
        if not reader.access.is_team:
            self._add("kubelapse_store_size_bytes", "What the store holds.", reader.store.size())
        for name in self._filter.clusters:
            is_seen = is_observed(reader, Filter((name,)), reader.now)
            self._add(
                "kubelapse_cluster_observed", "Whether the cluster is being observed.", is_seen, cluster=name
            )
            if cluster := reader.clusters.get(name):
                self._add(
                    "kubelapse_sealed_timestamp_seconds",
                    "Up to when history is final.",
                    cluster.sealed / SECOND,
                    cluster=name,
                )
        for condition in conditions_in(reader):
            if condition.cluster in ("", *self._filter.clusters) or self._shows_all:
                labels = {
                    "cluster": condition.cluster,
                    "subject": str(condition.subject),
                    "state": condition.state,
                }
                self._add("kubelapse_problem", "Something that keeps kubelapse from its work.", 1, **labels)
        schedules = [] if reader.access.is_team else read_schedules(reader.store)
        for schedule in (found for found in schedules if not found.is_removed):
            self._add(
                "kubelapse_export_due_timestamp_seconds",
                "When the next file is due.",
                schedule.due / SECOND,
                schedule=schedule.name,
            )

    def _incidents(self) -> None:
        found = open_incidents(self._reader, self._filter, self._reader.now)
        unmuted = Counter((cluster, values.severity) for _, cluster, values in found if not values.muted)
        for cluster in self._filter.clusters:
            for severity in Severity:
                count = unmuted[cluster, severity]
                self._add(
                    "kubelapse_open_incidents",
                    "Those that are not muted.",
                    count,
                    cluster=cluster,
                    severity=severity.value,
                )
        for number, cluster, values in found:
            labels = {"cluster": cluster, "id": number, "type": values.type, "severity": values.severity}
            muted = str(values.muted).lower()
            self._add(
                "kubelapse_incident_start_timestamp_seconds",
                "Of each open incident.",
                values.since / SECOND,
                **labels,
                muted=muted,
            )

        self._incidents_by_namespace(found)

    def _incidents_by_namespace(self, found: Sequence[Incident]) -> None:
        """Each namespace has the severity of its own workloads."""
        counts: Counter[tuple[str, str, str]] = Counter()
        mutes = Mutes(self._reader)
        for incident in found:
            namespaces = defaultdict(list)
            for part in mutes.unmuted(incident, self._reader.now):
                namespaces[part.workload.namespace if part.workload else ""].append(part)
            for namespace, parts in namespaces.items():
                severity = worst_severity(parts)
                counts[incident.cluster, namespace, severity] += 1
                self._add(
                    "kubelapse_namespace_incident_start_timestamp_seconds",
                    "Of each open incident, for each namespace whose part is not muted.",
                    incident.values.since / SECOND,
                    cluster=incident.cluster,
                    namespace=namespace,
                    id=incident.id,
                    type=parts[0].type,
                    severity=severity,
                )
        for (cluster, namespace, severity), count in counts.items():
            self._add(
                "kubelapse_namespace_open_incidents",
                "Those that are not muted. A namespace with none has no series.",
                count,
                cluster=cluster,
                namespace=namespace,
                severity=severity,
            )

    def _daemonsets(self) -> None:
        wanted: list[tuple[Dataset, str, tuple[str, ...]]] = [
            (COVERAGE, "kubelapse_daemonset_computed_", (*COUNTERS, "lost", "stale"))
        ]
        if self._with_reported:
            wanted.append((DAEMONSETS, "kube_daemonset_status_", (*COUNTERS, "observedGeneration")))
        for dataset, prefix, fields in wanted:
            names = {field: prefix + _snake(field) for field in fields}
            for row in state_at(self._reader, dataset, self._filter, self._reader.now):
                labels = {
                    "cluster": row.workload.cluster,
                    "namespace": row.workload.namespace,
                    "daemonset": row.workload.name,
                }
                for field, name in names.items():
                    self._add(name, dataset.fields[field].help, getattr(row.values, field, None), **labels)

    def _scales(self) -> None:
        for row in state_at(self._reader, SCALES, self._filter, self._reader.now):
            cluster, namespace, group, kind, name = row.workload
            if group not in ("", "apps"):
                names = {
                    field: f"kubelapse_scale_{_snake(field)}" for field in ("specReplicas", "statusReplicas")
                }
                labels = {"group": group, "kind": kind, "name": name}
            elif self._with_reported and kind in _KUBE_STATE_NAMES:
                names = {
                    field: f"kube_{kind.lower()}_{end}" for field, end in _KUBE_STATE_NAMES[kind].items()
                }
                labels = {kind.lower(): name}
            else:
                continue
            for field, metric in names.items():
                value = getattr(row.values, field, None)
                self._add(
                    metric, SCALES.fields[field].help, value, cluster=cluster, namespace=namespace, **labels
                )

    def _targets(self) -> None:
        for found in self._configured.attainments(self._reader, self._filter, self._reader.now):
            cluster, namespace, group, kind, name = found.about
            labels = {"target": found.name, "cluster": cluster, "namespace": namespace}
            labels |= {"group": group, "kind": kind, "name": name}
            for field, ending in _TARGET_FIELDS.items():
                self._add(
                    f"kubelapse_target_{ending}", TARGETS.fields[field].help, getattr(found, field), **labels
                )
