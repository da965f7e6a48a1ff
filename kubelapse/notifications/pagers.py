"""Makes one incident one alert at the services that page. Apprise would take each message for a new one."""

import copy
from hashlib import pbkdf2_hmac
from typing import Any, NamedTuple

import requests

from kubelapse.model.datasets.incident import Severity
from kubelapse.notifications.outcomes import NO_ANSWER, NO_CONNECTION, Failure, failure_of_status

# One of Apprise's plugins, which have no types.
Service = Any

_PRIORITIES: dict[str, int] = {Severity.CRITICAL: 1, Severity.WARNING: 3, Severity.INFO: 5}
_MOST_RESPONDERS = 50
_HASH_ROUNDS = 20_000


class Alert(NamedTuple):
    """What a message does to its incident's alert."""

    # The same in every message about one incident, whichever process sends it.
    key: str
    severity: str
    link: str = ""
    is_update: bool = False
    is_closing: bool = False
    # Whether an earlier message about it has reached every recipient.
    is_known: bool = False
    is_handover: bool = False

    @property
    def must_not_open(self) -> bool:
        """Whoever acknowledges an incident may also have resolved its alert, and must not be paged again."""
        return self.is_handover and self.is_known


def alert_key(incident_id: str) -> str:
    return f"kubelapse-{incident_id}"


class Pager:
    """A service whose plugin takes the alert's key, and resolves the alert on a message of success."""

    def __init__(self, key_attribute: str = "dedup", joins_repeats: bool = True) -> None:
        self._key_attribute = key_attribute
        # If its API does not promise that, an update could open a second alert.
        self._joins_repeats = joins_repeats

    def takes(self, alert: Alert) -> bool:
        return not (alert.must_not_open or (alert.is_update and alert.is_known and not self._joins_repeats))

    def prepared(self, service: Service, alert: Alert) -> Service | None:
        """A copy of the plugin for this one message, or None if `follow_up` does it all."""
        service = copy.copy(service)
        setattr(service, self._key_attribute, alert.key)
        self._set_action(service, alert)
        return service

    def follow_up(self, service: Service, alert: Alert, text: str) -> Failure | None:
        """Makes the requests that the plugin cannot."""
        return None

    def _set_action(self, service: Service, alert: Alert) -> None:
        service.action = "map"
        if hasattr(service, "click"):
            service.click = service.click or alert.link


class _Signl4(Pager):
    def _set_action(self, service: Service, alert: Alert) -> None:
        service.status = "resolved" if alert.is_closing else "new"


class _Splunk(Pager):
    def _set_action(self, service: Service, alert: Alert) -> None:
        if alert.is_closing:
            service.action = "recovery"


class _Opsgenie(Pager):
    """The plugin finds an alert again by a number that it keeps in memory. The alias outlasts a restart."""

    def takes(self, alert: Alert) -> bool:
        return True

    def prepared(self, service: Service, alert: Alert) -> Service | None:
        # Creating it again leaves an open alert as it is, but makes up for an opening that was lost.
        return None if alert.is_closing or alert.must_not_open else super().prepared(service, alert)

    def _set_action(self, service: Service, alert: Alert) -> None:
        # Responders in a second request would be dropped with it, as a duplicate.
        service.action, service.batch_size = "new", _MOST_RESPONDERS
        service.priority = _PRIORITIES[alert.severity]

    def follow_up(self, service: Service, alert: Alert, text: str) -> Failure | None:
        if alert.is_closing:
            return self._request(service, "POST", f"{alert.key}/close", note=text)
        if not alert.is_update:
            return None
        return self._set_priority(service, alert) or self._request(
            service, "POST", f"{alert.key}/notes", note=text
        )

    def _set_priority(self, service: Service, alert: Alert) -> Failure | None:
        priority = f"P{_PRIORITIES[alert.severity]}"
        return self._request(service, "PUT", f"{alert.key}/priority", priority=priority)

    def _address(self, service: Service) -> str:
        return f"https://api{'.eu' if service.region_name == 'eu' else ''}.opsgenie.com/v2/alerts"

    def _request(self, service: Service, method: str, path: str, **payload: str) -> Failure | None:
        try:
            answer = requests.request(
                method,
                f"{self._address(service)}/{path}",
                params={"identifierType": "alias"},
                json=payload,
                headers={"Authorization": f"GenieKey {service.apikey}"},
                verify=service.verify_certificate,
                timeout=service.request_timeout,
                allow_redirects=False,
            )
        except requests.ReadTimeout:
            return NO_ANSWER
        except requests.RequestException:
            return NO_CONNECTION
        return None if answer.status_code in (200, 202) else failure_of_status(answer.status_code)


class _Jira(_Opsgenie):
    def _address(self, service: Service) -> str:
        return "https://api.atlassian.com/jsm/ops/integration/v2/alerts"

    def _set_priority(self, service: Service, alert: Alert) -> Failure | None:
        # Its reference does not list this request of Opsgenie's, so a refusal must not hold up the note.
        super()._set_priority(service, alert)
        return None


# By the name of the plugin's class.
_PAGERS = {
    "NotifyFireHydrant": Pager(),
    "NotifyGoAlert": Pager(),
    "NotifyILert": Pager(),
    "NotifyIncidentIO": Pager(),
    "NotifyJira": _Jira("alias"),
    "NotifyOpsgenie": _Opsgenie("alias"),
    "NotifyOpsiMate": Pager(),
    "NotifyPagerDuty": Pager(),
    "NotifyPagerTree": Pager("thirdparty"),
    "NotifySIGNL4": _Signl4("external_id", joins_repeats=False),
    "NotifySplunk": _Splunk("entity_id"),
    "NotifySquadcast": Pager(joins_repeats=False),
}


def pager_of(service: Service) -> Pager | None:
    return _PAGERS.get(type(service).__name__)


class PagerId(NamedTuple):
    """Tells one account or team at a service from another, and can be stored."""

    service: str
    # The start of a slow hash of the credentials.
    digest: str

    @classmethod
    def of(cls, service: Service) -> "PagerId":
        # GoAlert's keys are its targets.
        credentials = repr((service.url_identifier, getattr(service, "targets", ()))).encode()
        digest = pbkdf2_hmac("sha256", credentials, b"kubelapse pager", _HASH_ROUNDS, 4)
        return cls(type(service).__name__.removeprefix("Notify"), digest.hex())
