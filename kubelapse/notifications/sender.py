"""Hands a message to Apprise."""

import logging
import mimetypes
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from hashlib import blake2b
from importlib import import_module
from typing import NamedTuple

from kubelapse.config.routes import Route
from kubelapse.model.errors import UsageError
from kubelapse.model.locations import import_extra
from kubelapse.model.times import MINUTE
from kubelapse.notifications.outcomes import NO_ANSWER, Failure, Outcome, failures_in, overall

_KINDS = {"critical": "failure", "warning": "warning", "closed": "success"}
# Apprise's own 4 s is too short for a webhook that does its work before it answers.
_ANSWER_SECONDS = 30.0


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
        apprise = import_extra("apprise", "notify", "Sending notifications")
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
        self._senders = [apprise.Apprise(service) for service in services]
        self._attachment = import_module("apprise.attachment.memory").AttachMemory
        # Apprise skips the recipients that are in this private variable. Should a later version drop it,
        # messages still go out, but a retry goes to all of a service's recipients.
        self._tracker: ContextVar[_Reached] = getattr(
            apprise.plugins.base, "_delivery_tracker", ContextVar("unused")
        )

    @property
    def longest_try(self) -> int:
        """In ms, with room to spare: Apprise gives each service one minute."""
        return (len(self._senders) + 1) * MINUTE

    def send(self, title: str, body: str, kind: str = "", reached: Iterable[str] = ()) -> Receipt:
        """Sends to every recipient that an earlier receipt does not list as `reached`."""
        # Told that it is plain text, Apprise escapes it for services that take markup.
        message = {
            "title": title,
            "body": body,
            "body_format": "text",
            "notify_type": _KINDS.get(kind, "info"),
        }
        return self._send(message, reached)

    def send_page(self, title: str, html: str, files: Mapping[str, bytes], reached: Iterable[str]) -> Receipt:
        """Like `send`, for HTML with attachments."""
        attached = [
            self._attachment(content, name, mimetypes.guess_type(name)[0]) for name, content in files.items()
        ]
        return self._send({"title": title, "body": html, "body_format": "html", "attach": attached}, reached)

    def _send(self, message: Mapping[str, object], reached: Iterable[str]) -> Receipt:
        digests = set(reached)
        failures = [
            failure
            for position in range(len(self._senders))
            for failure in self._send_to(position, message, digests)
        ]
        if not failures:
            return Receipt(Outcome.SENT, None, frozenset(digests))
        outcome, reason = overall(failures)
        if digests:
            reason = f"it reached only some recipients, and for the others {reason}"
            # The recipients that work must not wait for the one that is down.
            outcome = Outcome.FAILED if outcome is Outcome.UNAVAILABLE else outcome
        return Receipt(outcome, reason, frozenset(digests))

    def _send_to(self, position: int, message: Mapping[str, object], digests: set[str]) -> list[Failure]:
        sender = self._senders[position]
        service = sender[0]
        reached = _Reached(f"{position} {type(service).__name__}", digests)
        if "everyone" in reached:
            return []
        token = self._tracker.set(reached)
        try:
            result = sender.notify(**message, log_level=logging.DEBUG)
        finally:
            self._tracker.reset(token)
        if result:
            reached.add("everyone")
            return []
        if result.timeout_count:
            return [NO_ANSWER]
        log = [(entry.level, entry.message) for entry in result.logs()]
        return failures_in(log, service.socket_read_timeout)
