"""Delivers one route's waiting notices, and decides which to try again and which to set aside."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from kubelapse.base.json_text import names_from_json, to_json
from kubelapse.base.retry import Backoff
from kubelapse.base.times import DAY, MINUTE, SECOND, Clock, to_datetime
from kubelapse.base.words import counted
from kubelapse.model.conditions import CollectorCondition, ConditionState, Job, JobKind
from kubelapse.model.datasets.incident import SEVERITY_RANK
from kubelapse.notifications.outcomes import SendResult
from kubelapse.notifications.pagers import Alert, alert_key
from kubelapse.notifications.sender import Sender
from kubelapse.store import notices
from kubelapse.store.conditions import put_condition
from kubelapse.store.database import Store
from kubelapse.store.notices import CLOSED, OPENED, Notice
from kubelapse.store.sent import Sent, add_sent

log = logging.getLogger(__name__)

_RETRIES = Backoff(first=2, longest=300)
_SECONDS_AFTER_NO_ANSWER = 60
# After so many tries, a notice that fails for no clear reason may be overtaken, or given up for its age.
_FAIR_TRIES = 3
_TRIED_FOR = DAY
# Long enough to be seen after a weekend.
_SHOWN_FOR = 3 * DAY
_MOST_SHOWN = 3
# After sending for this long, the route looks for news, which may be more urgent than what is left.
_TURN = 2 * SECOND
# Longer than a route looks back, so that it still finds that a closed incident has been told.
_REMEMBERED_FOR = 10 * MINUTE


def by_incident(found: Iterable[Notice]) -> dict[str, list[Notice]]:
    grouped = defaultdict(list)
    for notice in found:
        grouped[notice.incident].append(notice)
    return dict(grouped)


def unclosed(found: Iterable[Notice]) -> dict[str, list[Notice]]:
    """By incident, the notices of those that have no closing yet."""
    return {number: told for number, told in by_incident(found).items() if not _is_closed(told)}


def open_alerts(found: Iterable[Notice]) -> dict[str, str]:
    """By incident, the title of each alert that a pager may have got, and has not been told to resolve."""
    return {
        number: told[0].title
        for number, told in by_incident(found).items()
        if told[0].tries and not (told[-1].phase == CLOSED and told[-1].outcome == SendResult.SENT)
    }


def _is_closed(told: Sequence[Notice]) -> bool:
    return any(notice.phase == CLOSED for notice in told)


def _urgency(told: Sequence[Notice]) -> tuple[int, bool]:
    return min(SEVERITY_RANK[notice.severity] for notice in told), _is_closed(told)


class Outbox:
    def __init__(self, store: Store, name: str, sender: Sender, stop: threading.Event, clock: Clock) -> None:
        self._store = store
        self._job = Job(JobKind.ROUTE, name)
        self._sender = sender
        self._stop = stop
        self._clock = clock
        # Whether it has tried to send anything in this turn.
        self._has_tried = False

    def deliver(self, began: int) -> bool:
        """Takes one turn at what is due: the worst incidents first, then open ones, then the oldest.

        Returns whether another turn is needed. `began` is when the first one did.
        A service that is unavailable holds up the whole route. Any other failure holds up only its incident.
        """
        found, ends = by_incident(notices.read_notices(self._store, self._job.name)), self._clock() + _TURN
        self._has_tried = False
        for told in sorted(found.values(), key=_urgency):
            if self._has_tried and self._clock() >= ends:
                return True
            if not self._deliver_incident(told, began):
                break
        self._forget_finished(found, began)
        return False

    def _deliver_incident(self, told: list[Notice], began: int) -> bool:
        """Sends its notices in order. Returns whether other incidents' may go on."""
        # Those that have just failed again, and that a later notice may therefore replace.
        stuck: list[Notice] = []
        for position, notice in enumerate(told):
            if notice.due is None:
                continue
            # One that keeps failing is tried once in all the turns, so that they come to an end.
            is_due = notice.due <= (self._clock() if notice.tries < _FAIR_TRIES else began)
            if is_due or (stuck and notice.outcome == SendResult.FAILED):
                if not (tried := self._try(notice, stuck, told)):
                    return False
                told[position] = notice = tried
                self._has_tried = True
                if notice.due is None:
                    continue
                if notice.outcome == SendResult.FAILED and notice.tries >= _FAIR_TRIES:
                    stuck.append(notice)
                    continue
            # With no outcome, another replica is sending it.
            return notice.outcome not in (None, SendResult.UNAVAILABLE)
        return True

    def _try(self, notice: Notice, earlier: list[Notice], told: Sequence[Notice]) -> Notice | None:
        """Returns the notice as it stands afterwards, or None if this process is not to send it.

        If it reaches anyone, the `earlier` ones are set aside and taken off that list: they would come late.
        """
        until = self._clock() + self._sender.longest_try
        if self._stop.is_set() or not notices.claim(self._store, notice, until):
            return None
        tried, now = self._send(notice, told), self._clock()
        changed = [tried]
        # A pager is not told of a handover, so one cannot stand in for what that pager has missed.
        if tried.reached and not notices.is_handover(notice.phase):
            changed += [overtaken._replace(due=None, set_aside=now) for overtaken in earlier]
            earlier.clear()
        with self._store.writing() as connection:
            for saved in changed:
                notices.save_delivery(connection, saved)
            if tried.reached and not notice.reached:
                add_sent(connection, Sent(notice.incident, now, notice.route, notice.phase))
            condition, expires = _condition(self._job, notices.notices_of(connection, notice.route), now)
            put_condition(connection, condition, now, expires)
        for saved in changed:
            if saved.set_aside:
                log.warning("%s: Set aside %s", self._job, _described(saved))
        if tried.due is not None and not notice.tries:
            log.warning("%s: %s Will keep trying.", self._job, _cannot_deliver(tried))
        return tried

    def _send(self, notice: Notice, told: Sequence[Notice]) -> Notice:
        # A stored body's last line is its link.
        text, _, link = notice.body.rpartition("\n")
        is_closing = notice.phase == CLOSED
        alert = Alert(
            alert_key(notice.incident),
            notice.severity,
            link,
            notice.phase not in (OPENED, CLOSED),
            is_closing,
            any(notice.outcome == SendResult.SENT for notice in told),
            notices.is_handover(notice.phase),
        )
        outcome, failure, reached = self._sender.send(
            notice.title, text, alert, names_from_json(notice.reached or "[]")
        )
        now = self._clock()
        tried = notice._replace(
            due=None,
            tries=notice.tries + 1,
            outcome=outcome.value,
            failure=failure,
            reached=to_json(sorted(reached)) if reached else None,
        )
        if outcome is SendResult.SENT:
            return tried
        if _is_hopeless(notice, outcome, _is_closed(told), now):
            return tried._replace(set_aside=now)
        shortest = _SECONDS_AFTER_NO_ANSWER if outcome is SendResult.UNANSWERED else 0
        return tried._replace(due=now + int(_RETRIES.pause_after(notice.tries, shortest) * SECOND))

    def _forget_finished(self, found: Mapping[str, Sequence[Notice]], now: int) -> None:
        for incident, told in found.items():
            is_over = any(
                notice.phase == CLOSED and notice.created + _REMEMBERED_FOR < now for notice in told
            )
            if is_over and not any(notice.due is not None or _is_shown(notice, now) for notice in told):
                notices.forget(self._store, self._job.name, incident, told[-1].created)


def _is_hopeless(before: Notice, outcome: SendResult, is_closed: bool, now: int) -> bool:
    """Whether to give up after a try with this outcome. `before` is the notice as it was before that try."""
    match outcome:
        case SendResult.UNANSWERED:
            return before.outcome == SendResult.UNANSWERED
        case SendResult.FAILED:
            is_old = before.tries >= _FAIR_TRIES and before.created + _TRIED_FOR < now
            # An open incident that nobody has heard of is worth telling however late.
            return is_old and before.outcome == SendResult.FAILED and (is_closed or bool(before.reached))
    return outcome is SendResult.REFUSED


def _is_shown(notice: Notice, now: int) -> bool:
    return notice.set_aside is not None and now < notice.set_aside + _SHOWN_FOR


def _condition(job: Job, found: Sequence[Notice], now: int) -> tuple[CollectorCondition, int]:
    """The route's condition, and when it expires."""
    said, expires = [], now
    if failing := [notice for notice in found if notice.due is not None and notice.failure]:
        said.append(_cannot_deliver(failing[0]))
        expires = now + DAY
    if set_aside := [notice for notice in reversed(found) if _is_shown(notice, now)]:
        count = len(set_aside)
        latest = f". These are the latest {_MOST_SHOWN}" if count > _MOST_SHOWN else ""
        said.append(f"{counted(count, 'message')} {'was' if count == 1 else 'were'} set aside{latest}.")
        said += map(_described, set_aside[:_MOST_SHOWN])
        expires = max(expires, *((notice.set_aside or 0) + _SHOWN_FOR for notice in set_aside))
    state = ConditionState.FAILING if said else ConditionState.OK
    return CollectorCondition(job, state, " ".join(said)), expires


def _cannot_deliver(notice: Notice) -> str:
    return f"Cannot deliver: {notice.failure}. Check its url."


def _described(notice: Notice) -> str:
    when = f"{to_datetime(notice.created):%Y-%m-%d %H:%M} UTC"
    return f'"{notice.title}" (incident {notice.incident}, {when}): {notice.failure}.'
