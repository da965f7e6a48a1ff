"""Delivers one route's waiting notices, and decides which to try again and which to set aside."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence

from kubelapse.config.routes import Route
from kubelapse.model.conditions import CollectorCondition, ConditionState, Job, JobKind
from kubelapse.model.fields import names_from_json, to_json
from kubelapse.model.retry import Backoff
from kubelapse.model.times import DAY, MINUTE, SECOND, Clock, to_datetime
from kubelapse.model.words import counted
from kubelapse.notifications.outcomes import Outcome
from kubelapse.notifications.pagers import Alert
from kubelapse.notifications.sender import Sender
from kubelapse.store import notices
from kubelapse.store.conditions import put_condition
from kubelapse.store.database import Store
from kubelapse.store.notices import CLOSED, OPENED, Notice

log = logging.getLogger(__name__)

_RETRIES = Backoff(first=2, longest=300)
_SECONDS_AFTER_NO_ANSWER = 60
# After so many tries, a notice that fails for no clear reason may be overtaken, or given up for its age.
_FAIR_TRIES = 3
_TRIED_FOR = DAY
# Long enough to be seen after a weekend.
_SHOWN_FOR = 3 * DAY
_MOST_SHOWN = 3
# A replica that is a moment behind must still find that a closed incident has been told.
_REMEMBERED_FOR = 10 * MINUTE


def by_incident(found: Iterable[Notice]) -> dict[str, list[Notice]]:
    grouped = defaultdict(list)
    for notice in found:
        grouped[notice.incident].append(notice)
    return dict(grouped)


class Outbox:
    def __init__(self, store: Store, route: Route, stop: threading.Event, clock: Clock) -> None:
        self._store = store
        self._job = Job(JobKind.ROUTE, route.name)
        self._sender = Sender(route)
        self._stop = stop
        self._clock = clock

    def deliver(self) -> None:
        """Tries what is due, oldest first.

        A service that is unavailable holds up the whole route. Any other failure holds up only its incident.
        """
        found = notices.read_notices(self._store, self._job.name)
        closed = {notice.incident for notice in found if notice.phase == CLOSED}
        held: set[str] = set()
        # By incident: those that have just failed again, and that a later notice may therefore replace.
        stuck: dict[str, list[Notice]] = defaultdict(list)
        for notice in found:
            if notice.due is None or notice.incident in held:
                continue
            earlier = stuck[notice.incident]
            if notice.due <= self._clock() or (earlier and notice.outcome == Outcome.FAILED):
                if not (tried := self._try(notice, earlier, notice.incident in closed)):
                    return
                notice = tried
                if notice.due is None:
                    continue
                if notice.outcome == Outcome.FAILED and notice.tries >= _FAIR_TRIES:
                    earlier.append(notice)
                    continue
            # With no outcome, another replica is sending it.
            if notice.outcome in (None, Outcome.UNAVAILABLE):
                break
            held.add(notice.incident)
        self._forget_finished(found)

    def _try(self, notice: Notice, earlier: list[Notice], is_closed: bool) -> Notice | None:
        """Returns the notice as it stands afterwards, or None if this process is not to send it.

        If it reaches anyone, the `earlier` ones are set aside and taken off that list: they would come late.
        """
        until = self._clock() + self._sender.longest_try
        if self._stop.is_set() or not notices.claim(self._store, notice, until):
            return None
        tried, now = self._send(notice, is_closed), self._clock()
        changed = [tried]
        if tried.reached:
            changed += [overtaken._replace(due=None, set_aside=now) for overtaken in earlier]
            earlier.clear()
        with self._store.writing() as connection:
            for saved in changed:
                notices.save_delivery(connection, saved)
            condition, expires = _condition(self._job, notices.notices_of(connection, notice.route), now)
            put_condition(connection, condition, now, expires)
        for saved in changed:
            if saved.set_aside:
                log.warning("%s: Set aside %s", self._job, _described(saved))
        if tried.due is not None and not notice.tries:
            log.warning("%s: %s Will keep trying.", self._job, _cannot_deliver(tried))
        return tried

    def _send(self, notice: Notice, is_closed: bool) -> Notice:
        # A stored body's last line is its link.
        text, _, link = notice.body.rpartition("\n")
        is_closing = notice.phase == CLOSED
        alert = Alert(
            f"kubelapse-{notice.incident}",
            notice.severity,
            link,
            notice.phase not in (OPENED, CLOSED),
            is_closing,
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
        if outcome is Outcome.SENT:
            return tried
        if _is_hopeless(notice, outcome, is_closed, now):
            return tried._replace(set_aside=now)
        shortest = _SECONDS_AFTER_NO_ANSWER if outcome is Outcome.UNANSWERED else 0
        return tried._replace(due=now + int(_RETRIES.pause_after(notice.tries, shortest) * SECOND))

    def _forget_finished(self, found: Sequence[Notice]) -> None:
        now = self._clock()
        for incident, told in by_incident(found).items():
            is_over = any(
                notice.phase == CLOSED and notice.created + _REMEMBERED_FOR < now for notice in told
            )
            if is_over and not any(notice.due is not None or _is_shown(notice, now) for notice in told):
                notices.forget(self._store, self._job.name, incident, told[-1].created)


def _is_hopeless(before: Notice, outcome: Outcome, is_closed: bool, now: int) -> bool:
    """Whether to give up after a try with this outcome. `before` is the notice as it was before that try."""
    match outcome:
        case Outcome.UNANSWERED:
            return before.outcome == Outcome.UNANSWERED
        case Outcome.FAILED:
            is_old = before.tries >= _FAIR_TRIES and before.created + _TRIED_FOR < now
            # An open incident that nobody has heard of is worth telling however late.
            return is_old and before.outcome == Outcome.FAILED and (is_closed or bool(before.reached))
    return outcome is Outcome.REFUSED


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
