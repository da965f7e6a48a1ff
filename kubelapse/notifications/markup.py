"""Puts a message into the form that a service takes, so that a cluster's words are shown and do nothing."""

import re
from collections.abc import Callable

from kubelapse.base.words import printable, shortened
from kubelapse.notifications.pagers import Service

# The first sign of a mention, or of a link that hides its address. Chats act on these even when escaped.
_ACTIVE = re.compile(r"(?<![A-Za-z0-9])@|@(?=everyone|here)|<(?=[!#]|users/|\w+:)")
_ZERO_WIDTH_SPACE = "\u200b"
# They render Markdown in what Apprise hands them as plain text.
_ALWAYS_MARKDOWN = ("NotifyMattermost", "NotifyDiscord")
_LEAST_ROOM = 100


def inert(text: str) -> str:
    """For every service, since a webhook, a pager or Alertmanager often passes its text on to a chat."""
    lines = "\n".join(map(printable, text.split("\n")))
    return _ACTIVE.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", lines)


def message_for(service: Service, title: str, text: str, link: str) -> dict[str, str]:
    """The arguments of Apprise's `notify`."""
    from apprise.conversion import text_to_markdown

    name = type(service).__name__
    is_teams = name == "NotifyWorkflows"
    is_markdown = is_teams or service.resolve_format("text") == "markdown"
    escaped: Callable[[str], str] = text_to_markdown if is_markdown or name in _ALWAYS_MARKDOWN else str
    title, text = inert(title), inert(text)
    if link:
        link = f"\n\n[Open the incident]({link})" if escaped is not str else f"\n{link}"
    # Apprise would cut a long message at its end, where the link is.
    room = service.body_maxlen - len(link)
    if not service.title_maxlen:
        # It is put before the text.
        title = escaped(title)
        room -= len(title) + 3
    if room >= _LEAST_ROOM:
        text = shortened(text, room)
        while len(escaped(text)) > room:
            text = shortened(text, len(text) * 9 // 10)
    # Told that it is plain text, Apprise escapes it for services that take HTML or markup of their own.
    return {
        "title": title,
        "body": escaped(text) + link,
        "body_format": "markdown" if is_markdown else "text",
    }
