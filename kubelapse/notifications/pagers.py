"""Makes one incident one alert at the services that page. Apprise would take each message for a new one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import requests

from kubelapse.model.incident import Severity

# One of Apprise's plugins, which have no types.
Service = Any

_PRIORITIES: dict[str, int] = {Severity.CRITICAL: 1, Severity.WARNING: 3, Severity.INFO: 5}


class Alert(NamedTuple):
    """What a message does to its incident's alert."""

    # The same in every message about one incident, whichever process sends it.
    key: str
    severity: str
    link: str = ""
    is_update: bool = False
    is_closing: bool = False


def _pagerduty(service: Service, alert: Alert) -> None:
    service.dedup, service.action = alert.key, "resolve" if alert.is_closing else "trigger"
    service.click = service.click or alert.link


def _splunk(service: Service, alert: Alert) -> None:
    service.entity_id = alert.key
    if alert.is_closing:
        service.action = "recovery"


def _opsgenie(service: Service, alert: Alert) -> None:
    """Apprise finds an alert again by a number that it keeps in memory. The alias outlasts a restart."""
    from apprise.plugins.opsgenie import OPSGENIE_API_LOOKUP

    service.alias, service.action, service.priority = alert.key, "new", _PRIORITIES[alert.severity]
    create, address = service.send, f"{OPSGENIE_API_LOOKUP[service.region_name]}/{alert.key}"

    def change(method: Callable[..., object], path: str, **payload: str) -> bool:
        return bool(service._fetch(method, f"{address}/{path}", payload, {"identifierType": "alias"})[0])

    def send(body: str, *more: object, **options: object) -> bool:
        if alert.is_closing:
            return change(requests.post, "close", note=body)
        # Creating it again leaves an open alert as it is, but makes up for an opening that was lost.
        return bool(create(body, *more, **options)) and (
            not alert.is_update
            or (
                change(requests.put, "priority", priority=f"P{service.priority}")
                and change(requests.post, "notes", note=body)
            )
        )

    service.send = send


# By the name of the plugin's class. Each prepares a copy of the service for one message.
PAGERS = {"NotifyPagerDuty": _pagerduty, "NotifySplunk": _splunk, "NotifyOpsgenie": _opsgenie}
