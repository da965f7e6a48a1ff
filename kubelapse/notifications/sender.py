"""Hands a message to Apprise."""

import copy
import logging
import mimetypes
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from hashlib import blake2b
from importlib import import_module
from typing import NamedTuple

from kubelapse.config.routes import Route
from kubelapse.model.errors import UsageError
from kubelapse.model.incident import Severity
from kubelapse.model.locations import import_extra
from kubelapse.model.times import MINUTE
from kubelapse.model.words import shortened
from kubelapse.notifications.outcomes import NO_ANSWER, Failure, Outcome, failures_in, overall
from kubelapse.notifications.pagers import PAGERS, Alert, Service

_KINDS = {"critical": "failure", "warning": "warning"}
TEST_TITLE = "Test from kubelapse"
_LEAST_ROOM = 100
# Apprise's own 4 s is too short for a webhook that does its work before it answers.
_ANSWER_SECONDS = 30.0


# The arguments of Apprise's `notify`.
_Message = Mapping[str, object]


class Receipt(NamedTuple):
    outcome: Outcome
    # Why it failed, if it did.
    failure: str | None
    # Digests that stand for the recipients that have the message by now.
    reached: frozenset[str]


class _Reached:
    """The set in which Apprise notes one service's recipients. It keeps digests, as they can be secrets."""

    def __init__(self, service: str, digests: set[str]) -> None:
        self._service = service
        self._digests = digests

    def __contains__(self, recipient: object) -> bool:
        return self._digest(recipient) in self._digests

    def add(self, recipient: object) -> None:
        self._digests.add(self._digest(recipient))

    def _digest(self, recipient: object) -> str:
        return blake2b(f"{self._service} {recipient!r}".encode(), digest_size=8).hexdigest()


class Sender:
    """Sends to a route's URL, which can name several services, each with several recipients."""

    def __init__(self, route: Route, setting: str = "the url of the route") -> None:
        apprise = self._apprise = import_extra("apprise", "notify", "Sending notifications")
        # Its messages can quote the URL, which is the secret. Only the debug ones say why a try failed.
        logging.getLogger("apprise").propagate = False
        logging.getLogger("apprise").setLevel(logging.DEBUG)
        services = apprise.Apprise()
        if not services.add(route.url.reveal()):
            raise UsageError(
                f"Apprise does not understand {setting} {route.name!r}. "
                "Write one such as slack://TOKEN/CHANNEL, mailtos://USER:PASSWORD@HOST or jsons://HOST/PATH."
            )
        for service in services:
            # Retrying is the outbox's job, and Apprise would swap our `_Reached` for a set of its own.
            service.retry = 0
            if "socket_read_timeout" not in vars(service):
                service.socket_read_timeout = _ANSWER_SECONDS
        self._services: list[Service] = list(services)
        self._attachment = import_module("apprise.attachment.memory").AttachMemory
        # Apprise skips the recipients that are in this private variable. Should a later version drop it,
        # messages still go out, but a retry goes to all of a service's recipients.
        self._tracker: ContextVar[_Reached] = getattr(
            apprise.plugins.base, "_delivery_tracker", ContextVar("unused")
        )

    @property
    def longest_try(self) -> int:
        """In ms, with room to spare: Apprise gives each service one minute."""
        return (len(self._services) + 1) * MINUTE

    def send(self, title: str, text: str, alert: Alert, reached: Iterable[str] = ()) -> Receipt:
        """Sends to every recipient that an earlier receipt does not list as `reached`."""
        return self._send(lambda service: self._about_alert(service, title, text, alert), reached)

    def send_test(self, text: str) -> str | None:
        """Returns why it failed, if it did. A service that pages gets an alert that is resolved at once."""
        alert = Alert(f"kubelapse-test-{uuid.uuid4().hex[:8]}", Severity.INFO)
        if failure := self.send(TEST_TITLE, text, alert).failure:
            return failure

        def closing(service: Service) -> tuple[Service, _Message] | None:
            is_pager = type(service).__name__ in PAGERS
            return (
                self._about_alert(service, TEST_TITLE, text, alert._replace(is_closing=True))
                if is_pager
                else None
            )

        return self._send(closing, ()).failure

    def _about_alert(self, service: Service, title: str, text: str, alert: Alert) -> tuple[Service, _Message]:
        if prepare := PAGERS.get(type(service).__name__):
            prepare(service := copy.copy(service), alert)
        is_teams = type(service).__name__ == "NotifyWorkflows"
        escaped = self._apprise.conversion.text_to_markdown if is_teams else str
        link = f"\n\n[Open the incident]({alert.link})" if is_teams else f"\n{alert.link}"
        link *= bool(alert.link)
        # Apprise would cut a long message at its end, where the link is. A title can be put before the text.
        room = service.body_maxlen - len(link) - (0 if service.title_maxlen else len(title) + 2)
        if room >= _LEAST_ROOM:
            text = shortened(text, room)
            while len(escaped(text)) > room:
                text = shortened(text, len(text) * 9 // 10)
        return service, {
            "title": title,
            "body": escaped(text) + link,
            # Told that it is plain text, Apprise escapes it for services that take markup, link and all.
            "body_format": "markdown" if is_teams else "text",
            "notify_type": "success" if alert.is_closing else _KINDS.get(alert.severity, "info"),
        }

    def send_page(self, title: str, html: str, files: Mapping[str, bytes], reached: Iterable[str]) -> Receipt:
        """Like `send`, for HTML with attachments."""
        attached = [
            self._attachment(content, name, mimetypes.guess_type(name)[0]) for name, content in files.items()
        ]
        message = {"title": title, "body": html, "body_format": "html", "attach": attached}
        return self._send(lambda service: (service, message), reached)

    def _send(
        self, compose: Callable[[Service], tuple[Service, _Message] | None], reached: Iterable[str]
    ) -> Receipt:
        digests = set(reached)
        failures = [
            failure
            for position, composed in enumerate(map(compose, self._services))
            if composed
            for failure in self._send_to(position, *composed, digests)
        ]
        if not failures:
            return Receipt(Outcome.SENT, None, frozenset(digests))
        outcome, reason = overall(failures)
        if digests:
            reason = f"it reached only some recipients, and for the others {reason}"
            # The recipients that work must not wait for the one that is down.
            outcome = Outcome.FAILED if outcome is Outcome.UNAVAILABLE else outcome
        return Receipt(outcome, reason, frozenset(digests))

    def _send_to(
        self, position: int, service: Service, message: _Message, digests: set[str]
    ) -> list[Failure]:
        reached = _Reached(f"{position} {type(service).__name__}", digests)
        if "everyone" in reached:
            return []
        token = self._tracker.set(reached)
        try:
            result = self._apprise.Apprise(service).notify(**message, log_level=logging.DEBUG)
        finally:
            self._tracker.reset(token)
        if result:
            reached.add("everyone")
            return []
        if result.timeout_count:
            return [NO_ANSWER]
        log = [(entry.level, entry.message) for entry in result.logs()]
        return failures_in(log, service.socket_read_timeout)
