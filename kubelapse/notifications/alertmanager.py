"""A client of one Alertmanager."""

import re
from collections.abc import Mapping, Sequence

import msgspec
import requests

from kubelapse.base.errors import KubelapseError, UsageError
from kubelapse.base.times import MINUTE, format_time, wall_clock
from kubelapse.config.routes import Route
from kubelapse.notifications.sender import TEST_TITLE

_TEST_LASTS = 5 * MINUTE
_ANSWER_SECONDS = 10
JOB = {"job": "kubelapse"}

Labels = Mapping[str, str]


class FiringAlert(msgspec.Struct, omit_defaults=True):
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

    def alerts(self) -> list[FiringAlert]:
        """Those with kubelapse's job that are firing, silenced or not. Some may be Prometheus's."""
        answer = self._request("GET", params={"filter": 'job="kubelapse"'})
        try:
            return msgspec.json.decode(answer, type=list[FiringAlert])
        except msgspec.DecodeError:
            raise KubelapseError("its answer is not Alertmanager's") from None

    def post(self, alerts: Sequence[FiringAlert]) -> None:
        self._request("POST", data=msgspec.json.encode(alerts))

    def send_test(self, text: str) -> str | None:
        """Returns why it failed, if it did. The alert lasts long enough for a group to notify."""
        labels, now = JOB | {"alertname": "KubelapseTest", "severity": "info"}, wall_clock()
        notes = {"summary": TEST_TITLE, "description": text}
        try:
            self.alerts()
            self.post([FiringAlert(labels, notes, format_time(now), format_time(now + _TEST_LASTS))])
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
