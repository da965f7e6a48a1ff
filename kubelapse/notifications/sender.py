"""Hands a message to Apprise."""

import logging
import mimetypes
import uuid
from collections.abc import Callable, Container, Iterable, Mapping
from contextvars import ContextVar
from hashlib import blake2b
from importlib import import_module
from typing import NamedTuple

from kubelapse.base.errors import UsageError
from kubelapse.base.locations import import_extra
from kubelapse.base.times import MINUTE
from kubelapse.config.routes import Route
from kubelapse.model.datasets.incident import Severity
from kubelapse.notifications.markup import inert, message_for
from kubelapse.notifications.outcomes import NO_ANSWER, Failure, SendResult, failures_in, overall
from kubelapse.notifications.pagers import Alert, PagerId, Service, pager_of

_KINDS = {"critical": "failure", "warning": "warning"}
TEST_TITLE = "Test from kubelapse"
# Apprise's own 4 s is too short for a webhook that does its work before it answers.
_ANSWER_SECONDS = 30.0


class Receipt(NamedTuple):
    outcome: SendResult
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
        self.pagers = {PagerId.of(service): service for service in self._services if pager_of(service)}
        # Apprise skips the recipients that are in this private variable. That is why its version is capped.
        self._tracker: ContextVar[_Reached] = apprise.plugins.base._delivery_tracker

    @property
    def longest_try(self) -> int:
        """In ms, with room to spare: a service gets one minute, and a pager may get two more requests."""
        return (len(self._services) + len(self.pagers) + 1) * MINUTE

    def send(self, title: str, text: str, alert: Alert, reached: Iterable[str] = ()) -> Receipt:
        """Sends to every recipient that an earlier receipt does not list as `reached`."""
        left_out = [own for own in self._services if (pager := pager_of(own)) and not pager.takes(alert)]
        return self._send(lambda service: self._tell(service, title, text, alert), reached, left_out)

    def send_test(self, text: str) -> str | None:
        """Returns why it failed, if it did. A service that pages gets an alert that is resolved at once."""
        key = f"kubelapse-test-{uuid.uuid4().hex[:8]}"
        failures = [self.send(TEST_TITLE, text, Alert(key, Severity.INFO)).failure]
        failures += (self.resolve(pager, key, TEST_TITLE, text) for pager in self.pagers)
        return next(filter(None, failures), None)

    def resolve(self, pager: PagerId, key: str, title: str, text: str) -> str | None:
        """Resolves an alert at one of `pagers`. Returns why it failed, if it did."""
        failures = self._tell(self.pagers[pager], title, text, Alert(key, Severity.INFO, is_closing=True))
        return overall(failures).reason if failures else None

    def send_page(self, title: str, html: str, files: Mapping[str, bytes], reached: Iterable[str]) -> Receipt:
        """Like `send`, for HTML with attachments."""
        attached = [
            self._attachment(content, name, mimetypes.guess_type(name)[0]) for name, content in files.items()
        ]
        message = {"title": title, "body": html, "body_format": "html", "attach": attached}
        return self._send(lambda service: self._notify(service, message), reached)

    def _send(
        self,
        send_to: Callable[[Service], list[Failure]],
        earlier: Iterable[str],
        left_out: Container[Service] = (),
    ) -> Receipt:
        digests, failures = set(earlier), list[Failure]()
        for position, service in enumerate(self._services):
            reached = _Reached(f"{position} {type(service).__name__}", digests)
            if "everyone" in reached or service in left_out:
                continue
            token = self._tracker.set(reached)
            try:
                own = send_to(service)
            finally:
                self._tracker.reset(token)
            if not own:
                reached.add("everyone")
            failures += own
        if not failures:
            return Receipt(SendResult.SENT, None, frozenset(digests))
        outcome, reason = overall(failures)
        if digests:
            reason = f"it reached only some recipients, and for the others {reason}"
            # The recipients that work must not wait for the one that is down.
            outcome = SendResult.FAILED if outcome is SendResult.UNAVAILABLE else outcome
        return Receipt(outcome, reason, frozenset(digests))

    def _tell(self, service: Service, title: str, text: str, alert: Alert) -> list[Failure]:
        kind = "success" if alert.is_closing else _KINDS.get(alert.severity, "info")
        message = message_for(service, title, text, alert.link) | {"notify_type": kind}
        if not (pager := pager_of(service)):
            return self._notify(service, message)
        prepared = pager.prepared(service, alert)
        if prepared is not None and (failures := self._notify(prepared, message)):
            return failures
        failure = pager.follow_up(service, alert, f"{inert(title)}\n{message['body']}")
        return [failure] if failure else []

    def _notify(self, service: Service, message: Mapping[str, object]) -> list[Failure]:
        result = self._apprise.Apprise(service).notify(**message, log_level=logging.DEBUG)
        if result:
            return []
        if result.timeout_count:
            return [NO_ANSWER]
        log = [(entry.level, entry.message) for entry in result.logs()]
        return failures_in(log, service.socket_read_timeout)
