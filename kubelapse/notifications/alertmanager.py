"""Keeps one Alertmanager's alerts equal to a route's open incidents.

It needs no outbox. Alertmanager says which alerts it has, so a restart on either side loses none.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
import requests

from kubelapse.config.routes import Route
from kubelapse.history.incidents import Incident
from kubelapse.history.page_url import incident_link
from kubelapse.history.querier import Querier
from kubelapse.model.conditions import CollectorCondition, ConditionState, Job, JobKind
from kubelapse.model.errors import KubelapseError, UsageError
from kubelapse.model.incident import SEVERITY_RANK
from kubelapse.model.intervals import Interval
from kubelapse.model.retry import Backoff
from kubelapse.model.rows import EVERYTHING, Filter
from kubelapse.model.times import DAY, MINUTE, SECOND, Clock, format_time, wall_clock
from kubelapse.notifications.audience import Audience
from kubelapse.notifications.sender import TEST_TITLE
from kubelapse.store.conditions import put_condition
from kubelapse.store.database import Store

log = logging.getLogger(__name__)

_RESEND_EVERY = 30 * SECOND
# Unless it is sent again, an alert ends after this long, or after three polls if they are further apart.
_LASTS = 5 * MINUTE
_ANSWER_SECONDS = 10
_OURS = {"job": "kubelapse"}

Labels = Mapping[str, str]


class _Alert(msgspec.Struct, omit_defaults=True):
    labels: dict[str, str]
    annotations: dict[str, str]
    # Left out, it would be taken to be the end, and the alert could not be ended sooner.
    startsAt: str
    endsAt: str
    generatorURL: str = ""


class Alertmanager:
    def __init__(self, route: Route) -> None:
        self._url = route.url
        if not re.fullmatch(r"https?://[^\s?#]+", self._url.reveal()):
            raise UsageError(
                f"The alertmanager of the route {route.name!r} is not an address. "
                "Write one such as http://alertmanager.monitoring:9093."
            )

    def alerts(self) -> list[_Alert]:
        """Those of kubelapse that are firing, silenced or not."""
        answer = self._request("GET", params={"filter": 'job="kubelapse"'})
        try:
            return msgspec.json.decode(answer, type=list[_Alert])
        except msgspec.DecodeError:
            raise KubelapseError("its answer is not Alertmanager's") from None

    def post(self, alerts: Sequence[_Alert]) -> None:
        self._request("POST", data=msgspec.json.encode(alerts))

    def send_test(self, text: str) -> str | None:
        """Returns why it failed, if it did. The alert lasts long enough for a group to notify."""
        labels, now = _OURS | {"alertname": "KubelapseTest", "severity": "info"}, wall_clock()
        notes = {"summary": TEST_TITLE, "description": text}
        try:
            self.alerts()
            self.post([_Alert(labels, notes, format_time(now), format_time(now + _LASTS))])
        except KubelapseError as error:
            return str(error)
        return None

    def _request(self, method: str, params: Labels | None = None, data: bytes | None = None) -> bytes:
        address = self._url.reveal().rstrip("/").removesuffix("/api/v2/alerts") + "/api/v2/alerts"
        try:
            # A redirect would turn a POST into a GET, which looks like success.
            answer = requests.request(
                method,
                address,
                params=params,
                data=data,
                headers={"Content-Type": "application/json"},
                timeout=_ANSWER_SECONDS,
                allow_redirects=False,
            )
        except requests.RequestException:
            # Its message can quote a password in the URL.
            raise KubelapseError("the service cannot be reached") from None
        if answer.status_code != 200:
            raise KubelapseError(f"the service answered {answer.status_code}")
        return answer.content


class _Present(NamedTuple):
    # Of the open incidents that the route has a part of, or had until lately.
    open_ids: frozenset[str]
    incidents: list[Incident]
    clusters: tuple[str, ...]
    observed: list[str]


class AlertmanagerNotifier:
    def __init__(
        self,
        store: Store,
        route: Route,
        dashboard: str,
        interval: int,
        clock: Clock = wall_clock,
        routes: Sequence[Route] = (),
        clear_after: int = 2 * MINUTE,
    ) -> None:
        self._routes = routes
        self._clear_after = clear_after
        self._store = store
        self._route = route
        self._dashboard = dashboard
        self._lasts = max(_LASTS, 3 * interval)
        self._clock = clock
        self._alertmanager = Alertmanager(route)
        self._job = Job(JobKind.ROUTE, route.name)
        self._backoff = Backoff(first=2, longest=_RESEND_EVERY / SECOND)
        # What was last sent or tried, and the time until which that will do.
        self._sent: _Present | None = None
        self._rest = Interval(0, 0)
        self._failure: str | None = None
        self.name = str(self._job)

    def run_once(self) -> None:
        querier = Querier(self._store, self._clock)
        present, now = self._present(querier), self._clock()
        if self._rest.start <= now < self._rest.end and (self._failure or present == self._sent):
            return
        try:
            self._alertmanager.post(list(self._alerts(present, self._alertmanager.alerts(), now)))
        except KubelapseError as error:
            failure, pause = (
                f"Cannot deliver: {error}. Check its 'alertmanager'.",
                int(self._backoff.next_pause() * SECOND),
            )
        else:
            failure, pause = "", _RESEND_EVERY
            self._backoff.reset()
        if failure and failure != self._failure:
            log.warning("%s: %s Will keep trying.", self._job, failure)
        if failure or failure != self._failure:
            state = ConditionState.FAILING if failure else ConditionState.OK
            with self._store.writing() as connection:
                put_condition(connection, CollectorCondition(self._job, state, failure), now, now + DAY)
        self._sent, self._rest, self._failure = present, Interval(now, now + pause), failure

    def _present(self, querier: Querier) -> _Present:
        audience, now = Audience(querier, self._route, self._routes), querier.now
        clusters, incidents = audience.clusters, list(audience.open_at(now))
        lately = {incident.id for incident in (*incidents, *audience.open_at(now - self._clear_after))}
        return _Present(
            frozenset(
                incident.id for incident in querier.open_incidents(EVERYTHING, now) if incident.id in lately
            ),
            incidents,
            clusters,
            [name for name in clusters if querier.is_observed(Filter((name,)), querier.now)],
        )

    def _alerts(self, present: _Present, firing: Sequence[_Alert], now: int) -> Iterator[_Alert]:
        by_incident: dict[str, list[_Alert]] = defaultdict(list)
        for alert in firing:
            # Other routes, and another store's clusters, may use the same Alertmanager.
            is_own = alert.labels.get("route", self._route.name) == self._route.name
            if is_own and alert.labels.get("cluster") in present.clusters:
                by_incident[alert.labels.get("incident", "")].append(alert)
        heartbeats = by_incident.pop("", [])
        over = [
            alert for number, own in by_incident.items() if number not in present.open_ids for alert in own
        ]
        over += (alert for alert in heartbeats if alert.labels["cluster"] not in present.observed)
        until = format_time(now + self._lasts)
        for incident in present.incidents:
            known = by_incident.get(incident.id, [])
            if labels := self._labels(incident, [alert.labels for alert in known]):
                over += (alert for alert in known if alert.labels != labels)
                notes = {"summary": incident.title, "description": incident.values.cause}
                began = format_time(min(incident.values.since, now))
                yield _Alert(labels, notes, began, until, incident_link(self._dashboard, incident.id))
        for cluster in present.observed:
            labels = _OURS | {"alertname": "KubelapseHeartbeat", "cluster": cluster, "severity": "none"}
            yield _Alert(
                labels,
                {"summary": f"kubelapse is recording {cluster}. This always fires."},
                format_time(now),
                until,
            )
        yield from (msgspec.structs.replace(alert, endsAt=format_time(now)) for alert in over)

    def _labels(self, incident: Incident, known: Sequence[dict[str, str]]) -> dict[str, str] | None:
        """Labels identify an alert, so they stay as they are unless the severity rises."""
        values = incident.values
        worst = min(known, key=_rank, default=None)
        is_worse = worst and SEVERITY_RANK[values.severity] < _rank(worst) and not values.muted
        is_wanted = self._route.takes(values.severity) and not (values.muted or values.clearSince)
        if not (is_worse or (worst is None and is_wanted)):
            return worst
        namespaces, workloads = {one.namespace for one in values.affected}, values.affected
        labels = _OURS | {
            "alertname": "Kubelapse" + values.type.title().replace("_", ""),
            "cluster": incident.cluster,
            "incident": incident.id,
            "route": self._route.name,
            "severity": values.severity,
            "type": values.type,
            "namespace": workloads[0].namespace if len(namespaces) == 1 else "",
            "namespaces": ",".join(sorted(filter(None, namespaces))),
            "workload": workloads[0].name if len(workloads) == 1 else "",
        }
        # Alertmanager drops empty labels.
        return {name: value for name, value in labels.items() if value}


def _rank(labels: Labels) -> int:
    return SEVERITY_RANK.get(labels.get("severity", ""), len(SEVERITY_RANK))
