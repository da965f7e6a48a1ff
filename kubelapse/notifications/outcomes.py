"""How a try at sending ended. Apprise says only that one failed, so the reason is read from its log."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple


class SendResult(StrEnum):
    """Where recipients differ, the first of these is the outcome of the whole try."""

    # The request went out and no answer came, so the message may have arrived.
    UNANSWERED = "unanswered"
    # The service takes no message at present.
    UNAVAILABLE = "unavailable"
    # The fault may lie with this message, with one recipient or with the whole route.
    FAILED = "failed"
    # Sending the same message again cannot help.
    REFUSED = "refused"
    SENT = "sent"


class Failure(NamedTuple):
    outcome: SendResult
    # In our own words, because Apprise's can quote the URL.
    reason: str


NO_ANSWER = Failure(SendResult.UNANSWERED, "the service did not answer in time, though it may have arrived")
NO_CONNECTION = Failure(SendResult.UNAVAILABLE, "the service cannot be reached")
_UNEXPLAINED = Failure(SendResult.FAILED, "it was not accepted")

# 401, 403 and 404 are in neither: a new token or a finished deployment mends them.
_BY_STATUS = {
    **dict.fromkeys((408, 429, 502, 503, 504), SendResult.UNAVAILABLE),
    **dict.fromkeys((400, 406, 410, 413, 414, 415, 422), SendResult.REFUSED),
}
# Slack's API answers 200, and names the error in JSON. Its webhooks answer with the bare name.
_SLACK_ERROR = re.compile(r"""(?:"error":\s*"|\nb')([a-z]+(?:_[a-z]+)+|ratelimited)["']""")
_SLACK_REFUSALS = ("is_archived", "msg_too_long", "invalid_blocks", "invalid_attachments")


def failure_of_status(status: int) -> Failure:
    return Failure(_BY_STATUS.get(status, SendResult.FAILED), f"the service answered {status}")


def failures_in(log: Sequence[tuple[str, str]], read_timeout: float) -> list[Failure]:
    """Returns at least one failure, from the levels and texts that a failed try logged."""
    return list(_failures(log, read_timeout)) or [_UNEXPLAINED]


def overall(failures: Iterable[Failure]) -> Failure:
    return min(failures, key=lambda failure: list(SendResult).index(failure.outcome))


def _failures(log: Sequence[tuple[str, str]], read_timeout: float) -> Iterator[Failure]:
    for (level, text), (_, details) in zip(log, [*log[1:], ("", "")], strict=False):
        if text.startswith("Socket Exception"):
            yield _socket_failure(text, read_timeout)
        elif level != "DEBUG" and (status := re.search(r"error=(\d{3})\b", text)):
            failure = failure_of_status(int(status[1]))
            if "Slack" in text and (error := _SLACK_ERROR.search(details)):
                outcome = SendResult.REFUSED if error[1] in _SLACK_REFUSALS else failure.outcome
                failure = Failure(outcome, f"the service answered {error[1]}")
            yield failure


def _socket_failure(text: str, read_timeout: float) -> Failure:
    # A TLS handshake that hangs is a "read timeout" too, but after the time allowed for connecting.
    if f"read timeout={read_timeout})" in text:
        return NO_ANSWER
    if "Connection aborted" in text:
        return Failure(SendResult.FAILED, "the service closed the connection")
    if reply := re.search(r"\(([45]\d\d), b['\"]", text):
        return Failure(SendResult.FAILED, f"the mail server answered {reply[1]}")
    return NO_CONNECTION
