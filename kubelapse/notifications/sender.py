"""Hands a message to Apprise."""

import logging
import re

from kubelapse.config.routes import Route
from kubelapse.model.errors import UsageError
from kubelapse.model.locations import import_extra

_KINDS = {"critical": "failure", "warning": "warning", "closed": "success"}


class Sender:
    def __init__(self, route: Route) -> None:
        apprise = import_extra("apprise", "notify", "Sending notifications")
        # Its messages can quote the URL, which is the secret.
        logging.getLogger("apprise").propagate = False
        self._apprise = apprise.Apprise()
        if not self._apprise.add(route.url.reveal()):
            raise UsageError(
                f"Apprise does not understand the url of the route {route.name!r}. "
                "Write one such as slack://TOKEN/CHANNEL, mailtos://USER:PASSWORD@HOST or jsons://HOST/PATH."
            )

    def send(self, title: str, body: str, kind: str = "") -> str | None:
        """Returns why it failed, if it did."""
        # Told that it is plain text, Apprise escapes it for services that take markup.
        result = self._apprise.notify(body, title, notify_type=_KINDS.get(kind, "info"), body_format="text")
        if result:
            return None
        said = " ".join(map(str, result.logs()))
        if status := re.search(r"error=(\d{3})\b", said):
            return f"the service answered {status[1]}"
        return (
            "the service cannot be reached" if "connection error" in said.lower() else "it was not accepted"
        )
