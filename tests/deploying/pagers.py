"""Stand-ins for the services that page. Each keeps alerts by its API's rules, and refuses the rest."""

import json
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

GOALERT_KEY = "ab12cd34-ab12-4c5d-8e9f-0123456789ab"
URLS = {
    "pagerduty": f"pagerduty://{'k' * 32}@token",
    "opsgenie": "opsgenie://key",
    "jira": "jira://key",
    "splunk": "splunk://team@key",
    "incidentio": "incidentio://01GW2G3V0S59R238FAHPDS1R66/token",
    "ilert": "ilert://il1api0123456789abcdef",
    "squadcast": f"squadcast://{'a' * 40}",
    "firehydrant": "firehydrant://eyJhbGciOiJIUzI1NiJ9.e30.abc",
    "goalert": f"goalerts://goalert.example/{GOALERT_KEY}",
    "opsimate": "opsimates://token@opsimate.example",
    "pagertree": "pagertree://int_abcdefghijk",
    "signl4": "signl4://secret",
}
_SERVICES = {
    "events.pagerduty.com/v2/enqueue": "pagerduty",
    "api.opsgenie.com/v2/alerts": "opsgenie",
    "api.atlassian.com/jsm/ops/integration/v2/alerts": "jira",
    "alert.victorops.com/integrations/generic/20131114/alert": "splunk",
    "api.incident.io/v2/alert_events/http": "incidentio",
    "api.ilert.com/api/events": "ilert",
    "api.squadcast.com/v2/incidents/api": "squadcast",
    "signals.firehydrant.com/v1/process": "firehydrant",
    "goalert.example/api/v2/generic/incoming": "goalert",
    "opsimate.example/": "opsimate",
    "api.pagertree.com/integration": "pagertree",
    "connect.signl4.com/webhook": "signl4",
}


class Pager(BaseHTTPRequestHandler):
    """A request's path starts with the host that it was meant for."""

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        address = urlsplit(self.path).path[1:]
        [start] = [start for start in _SERVICES if address.startswith(start)]
        self.service, path = _SERVICES[start], address.removeprefix(start).split("/")[1:]
        try:
            status = self.server.status or getattr(self, self.service)(message, path)
        except (AssertionError, KeyError):
            status = 400
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b'{"requestId": "not the id of the alert"}')

    do_PUT = do_POST

    def _open(self, key, severity, text):
        """An alert that is open takes the key's events. After it, the key makes a new one."""
        if not self._find(key):
            alert = {"service": self.service, "key": key, "severity": severity, "text": text, "open": True}
            self.server.alerts.append(alert)
        return self._find(key)

    def _find(self, key):
        own = (
            alert for alert in self.server.alerts if (alert["service"], alert["key"]) == (self.service, key)
        )
        return next((alert for alert in own if alert["open"]), {})

    def _event(self, key, action, actions, text, joins_repeats=True):
        """`actions` are the service's words for opening and for resolving."""
        assert action in actions
        if action == actions[0]:
            if not joins_repeats:
                self._find(key)["key"] = "an earlier alert"
            self._open(key, None, text)
        else:
            self._find(key)["open"] = False
        return 200

    def pagerduty(self, event, _):
        assert len(event["routing_key"]) == 32 and len(event["dedup_key"]) <= 255
        if event["event_action"] == "resolve":
            self._find(event["dedup_key"])["open"] = False
        else:
            payload = event["payload"]
            assert len(payload["summary"]) <= 1024 and payload["source"]
            self._open(event["dedup_key"], None, payload["summary"])["severity"] = payload["severity"]
        return 202

    def opsgenie(self, request, path):
        assert self.headers["Authorization"] == "GenieKey key"
        if not path:
            assert len(request["message"]) <= 130
            alert = self._open(request.get("alias", object()), request["priority"], request["description"])
            alert.setdefault("responders", request.get("responders"))
            return 202
        assert self.path.endswith("?identifierType=alias")
        assert (self.command == "PUT") == (path[1] == "priority")
        changes = {"close": {"open": False}, "priority": {"severity": request.get("priority")}, "notes": {}}
        self._find(path[0]).update(changes[path[1]], note=request.get("note"))
        return 202

    def jira(self, request, path):
        """Its reference for integration keys has no change of priority."""
        return 404 if path[1:] == ["priority"] else self.opsgenie(request, path)

    def splunk(self, alert, _):
        if alert["message_type"] == "RECOVERY":
            self._find(alert["entity_id"])["open"] = False
        else:
            self._open(alert["entity_id"], None, alert["state_message"])["severity"] = alert["message_type"]
        return 200

    def incidentio(self, event, _):
        assert self.headers["Authorization"] == "Bearer token" and event["title"]
        return self._event(
            event["deduplication_key"], event["status"], ("firing", "resolved"), event["description"]
        )

    def ilert(self, event, _):
        assert event["integrationKey"] and event["summary"]
        return self._event(event["alertKey"], event["eventType"], ("ALERT", "RESOLVE"), event["details"])

    def squadcast(self, event, _):
        return self._event(
            event["event_id"],
            event["status"],
            ("trigger", "resolve"),
            event["description"],
            joins_repeats=False,
        )

    def firehydrant(self, event, _):
        return self._event(event["idempotency_key"], event["status"], ("OPEN", "CLOSED"), event["body"])

    def goalert(self, event, _):
        assert self.headers["Authorization"] == f"Bearer {GOALERT_KEY}"
        key = event.get("dedup") or (event["summary"], event["details"])
        return self._event(key, event.get("action"), (None, "close"), event["details"])

    def opsimate(self, event, _):
        return self._event(event["id"], event["status"], ("firing", "resolved"), event["summary"])

    def pagertree(self, event, _):
        return self._event(event["id"], event["event_type"], ("create", "resolve"), event.get("description"))

    def signl4(self, event, _):
        status = event.get("X-S4-Status", "new")
        return self._event(
            event.get("X-S4-ExternalID", object()),
            status,
            ("new", "resolved"),
            event["body"],
            joins_repeats=False,
        )

    def log_message(self, *_):
        pass
