"""Works out what to post to Alertmanager: an alert for each namespace of each incident, and heartbeats."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from kubelapse.base.intervals import Interval
from kubelapse.base.times import MINUTE, format_time
from kubelapse.history.incidents.incident import Incident
from kubelapse.history.incidents.incident_history import incidents_during, open_incidents
from kubelapse.history.page_url import incident_link
from kubelapse.incidents.endings import with_ending
from kubelapse.model.datasets.incident import SEVERITY_RANK
from kubelapse.model.rows import Filter
from kubelapse.notifications.alertmanager import JOB, FiringAlert, Labels
from kubelapse.notifications.audience import Audience
from kubelapse.notifications.markup import inert
from kubelapse.store.notices import CLOSED, update_phase
from kubelapse.store.reader import Reader
from kubelapse.store.routes import RouteState

# Alertmanager tells nobody of an alert that ends before its group is next sent, by default within 5 minutes.
_LATE_LASTS = 6 * MINUTE
# The annotation of an alert whose incident was over before it could be posted.
_LATE = "late"


class _Key(NamedTuple):
    incident: str
    namespace: str

    def __str__(self) -> str:
        return f"{self.incident} {self.namespace}"


class AlertList:
    """For one reading of the store. `firing` is what the peers have, and `names` are their routes'."""

    def __init__(
        self,
        reader: Reader,
        audience: Audience,
        names: Sequence[str],
        firing: Iterable[FiringAlert],
        dashboard: str,
        lasts: int,
    ) -> None:
        self._reader = reader
        self._audience = audience
        self._names = names
        self._firing = [alert for alert in firing if alert.labels.get("cluster") in audience.clusters]
        self._dashboard = dashboard
        self._lasts = lasts
        self._by_labels: dict[frozenset[tuple[str, str]], FiringAlert] = {}
        # What the route's state will have as `sent`, once these alerts are posted.
        self.sent: set[str] = set()
        # By incident, the phase that these alerts tell of, other than its opening.
        self.news: dict[str, str] = {}

    @property
    def alerts(self) -> list[FiringAlert]:
        return list(self._by_labels.values())

    def add_heartbeats(self, observed: Sequence[str]) -> None:
        now = self._reader.now
        for cluster in self._audience.clusters:
            labels = JOB | {"alertname": "KubelapseHeartbeat", "cluster": cluster, "severity": "none"}
            if cluster in observed:
                notes = {"summary": f"kubelapse is recording {cluster}. This always fires."}
                self._add(FiringAlert(labels, notes, format_time(now), format_time(now + self._lasts)))
            self._end(alert for alert in self._firing if alert.labels == labels)

    def add_incidents(self, state: RouteState, clear_after: int) -> None:
        now, known = self._reader.now, self._own_alerts()
        present = self._open_at(now)
        for key, own in present.items():
            # Labels identify an alert, so they stay as they are unless the severity rises.
            labels, values = min((alert.labels for alert in known[key]), key=_order, default=None), own.values
            if labels and SEVERITY_RANK[values.severity] < _order(labels)[0] and not values.muted:
                labels, self.news[key.incident] = self._labels(key, own), update_phase(1)
            if labels or self._audience.wants(own):
                self._fire(key, own, labels or self._labels(key, own))
        for key, own in self._missed(state, present).items():
            self._fire(key, own, self._labels(key, own), is_late=key not in present)
        still_open = self._open_ids()
        lately = {key for key in self._open_at(now - clear_after) if key.incident in still_open}
        over = [
            alert
            for key, alerts in known.items()
            if key in present or key not in lately
            for alert in alerts
            if key in present or _LATE not in alert.annotations
        ]
        self._end(self._with_endings(over))
        going_on = {key.incident for key in (*present, *lately)}
        self.news |= {
            alert.labels["incident"]: CLOSED for alert in over if alert.labels["incident"] not in going_on
        }

    def _own_alerts(self) -> dict[_Key, list[FiringAlert]]:
        """Prometheus gives its alerts about kubelapse the same job, and other routes have alerts too."""
        known = defaultdict(list)
        for alert in self._firing:
            labels = alert.labels
            is_ours = "incident" in labels and labels.get("alertname") == _alert_name(labels.get("type", ""))
            if is_ours and labels.get("route") in self._names:
                for namespace in labels.get("namespaces", "").split(","):
                    known[_Key(labels["incident"], namespace)].append(alert)
        return known

    def _open_ids(self) -> set[str]:
        return {
            incident.id
            for incident in open_incidents(self._reader, Filter(self._audience.clusters), self._reader.now)
        }

    def _open_at(self, moment: int) -> dict[_Key, Incident]:
        found = open_incidents(self._reader, Filter(self._audience.clusters), moment)
        return {key: own for incident in found for key, own in self._split(incident, moment)}

    def _split(self, incident: Incident, moment: int) -> Iterator[tuple[_Key, Incident]]:
        for namespace, own in self._audience.by_namespace(incident, moment).items():
            yield _Key(incident.id, namespace), own

    def _missed(self, state: RouteState, present: dict[_Key, Incident]) -> dict[_Key, Incident]:
        """What the route wanted at some time since the cursor and was never sent, each at its worst."""
        dealt_with = {
            *state.sent,
            *self.sent,
            *(str(key) for key, own in present.items() if own.values.muted),
        }
        worst: dict[_Key, Incident] = {}
        for moment, incident in self._audience.past(state.cursor):
            namespaces = {workload.namespace for workload in incident.values.affected} or {""}
            keys = {str(_Key(incident.id, namespace)) for namespace in namespaces}
            self.sent |= keys & state.sent
            if keys <= dealt_with:
                continue
            for key, own in self._split(incident, moment):
                if str(key) not in dealt_with and self._audience.wants(own):
                    worst[key] = min(
                        worst.get(key, own), own, key=lambda incident: SEVERITY_RANK[incident.values.severity]
                    )
        return worst

    def _with_endings(self, over: list[FiringAlert]) -> Iterator[FiringAlert]:
        now = self._reader.now
        span, filter = Interval(now - self._lasts, now + 1), Filter(self._audience.clusters)
        is_needed = any(frozenset(alert.labels.items()) not in self._by_labels for alert in over)
        found = incidents_during(self._reader, filter, span) if is_needed else ()
        endings = {incident.id: incident.values.ending for incident in found}
        for alert in over:
            text = with_ending(
                alert.annotations.get("description", ""), endings.get(alert.labels["incident"])
            )
            yield replace(alert, annotations=alert.annotations | {"description": text})

    def _fire(self, key: _Key, own: Incident, labels: dict[str, str], is_late: bool = False) -> None:
        now = self._reader.now
        notes = {"summary": inert(own.title), "description": inert("\n".join(own.lines))}
        if own.words.runbook:
            notes["runbook_url"] = own.words.runbook
        if is_late:
            told_late = f"This is told late, and its incident may have closed. {notes['description']}"
            notes |= {"description": told_late, _LATE: "true"}
        began, ends = min(own.values.since, now), now + (_LATE_LASTS if is_late else self._lasts)
        link = incident_link(self._dashboard, own.id)
        self._add(FiringAlert(labels, notes, format_time(began), format_time(ends), link))
        self.sent.add(str(key))

    def _end(self, alerts: Iterable[FiringAlert]) -> None:
        """Ends those that have not been added as firing."""
        for alert in alerts:
            self._add(replace(alert, endsAt=format_time(self._reader.now)))

    def _add(self, alert: FiringAlert) -> None:
        self._by_labels.setdefault(frozenset(alert.labels.items()), alert)

    def _labels(self, key: _Key, own: Incident) -> dict[str, str]:
        values = own.values
        labels = JOB | {
            "alertname": _alert_name(values.type),
            "cluster": own.cluster,
            "incident": own.id,
            "route": self._names[0],
            "severity": values.severity,
            "type": values.type,
            "namespace": key.namespace,
            "namespaces": key.namespace,
            "workload": values.affected[0].name if len(values.affected) == 1 else "",
        }
        # Alertmanager drops empty labels.
        return {name: value for name, value in labels.items() if value}


def _alert_name(type: str) -> str:
    return "Kubelapse" + type.title().replace("_", "")


def _order(labels: Labels) -> tuple[int, list[tuple[str, str]]]:
    """The worst first, and otherwise the same in every process."""
    return SEVERITY_RANK.get(labels.get("severity", ""), len(SEVERITY_RANK)), sorted(labels.items())
