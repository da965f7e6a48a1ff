"""Looks at a release again and again, until it has worked for long enough, has failed, or the time is up."""

import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from kubelapse.answers.questions import ReadinessQuestion
from kubelapse.base.errors import KubelapseError, UsageError
from kubelapse.base.times import SECOND, format_duration, format_time
from kubelapse.base.words import joined
from kubelapse.history.workloads.release import Standing, Verdict

_TICK_SECONDS = 0.5
# A pod that crashes is Ready for a moment at each start.
_STEADY = 3 * SECOND
# Helm and Argo CD apply a release's workloads one after another.
_STEADY_WITH_SELECTOR = 10 * SECOND
# The recorded time lags behind the present.
_SLACK = 10 * SECOND


class Lookout(Protocol):
    def look(self, question: ReadinessQuestion) -> Standing:
        """How the release stands now."""

    def confirm(self, question: ReadinessQuestion, seen: Standing) -> Standing:
        """The last word, before the wait passes on what was seen."""


class Times(NamedTuple):
    timeout: int
    # How long the release must work, and how long a failure must last.
    to_pass: int
    to_fail: int
    # How far past the timeout either may run. A soak that was asked for has to fit inside it.
    overtime: int

    @classmethod
    def of(cls, timeout: int, soak: int | None, has_selector: bool) -> "Times":
        steady = _STEADY_WITH_SELECTOR if has_selector else _STEADY
        if soak is None:
            return cls(timeout, steady, steady, steady + _SLACK)
        if (soak := max(soak, _STEADY)) >= timeout:
            raise UsageError(
                f"A soak of {format_duration(soak)} does not fit into {format_duration(timeout)}. "
                "Give a longer --timeout."
            )
        return cls(timeout, soak, min(soak, steady), 0)


class _Soak(NamedTuple):
    """The look from which on the release has worked, and when that was by our own clock."""

    first: Standing
    began: int

    def length(self, latest: Standing) -> int:
        """Only recorded time counts, so a collector that has stalled passes nothing."""
        return min(latest.recordedUntil - self.first.recordedUntil, _now() - self.began)


def wait_for(
    lookout: Lookout, question: ReadinessQuestion, times: Times, tell: Callable[[Standing], None]
) -> Standing:
    """Returns the last look, which is ready only if the wait has passed. `tell` gets those on the way."""
    deadline, found = _now() + times.timeout, lookout.look(question)
    question = replace(question, began=format_time(found.recordedUntil))
    soak, failing_since, setbacks = None, None, list[Verdict]()
    while True:
        if soak and _is_ready(found) and _subjects(found) != _subjects(soak.first):
            soak = None
        if soak and _is_ready(found) and soak.length(found) >= times.to_pass:
            found = lookout.confirm(question, found)
            if _is_ready(found):
                return found
        now, is_failing = _now(), any(verdict.failed for verdict in found.verdicts)
        soak = (soak or _Soak(found, now)) if _is_ready(found) else None
        setbacks = [verdict for verdict in found.verdicts if not verdict.ready] or setbacks
        failing_since = (failing_since or now) if is_failing else None
        if failing_since and now - failing_since >= times.to_fail:
            return found
        if now >= deadline + (times.overtime if soak or is_failing else 0):
            return _cut_short(found, soak.length(found), times.to_pass, setbacks) if soak else found
        tell(found)
        time.sleep(_TICK_SECONDS)
        steady_since = format_time(soak.first.recordedUntil) if soak else None
        found = _look_again(lookout, replace(question, steady_since=steady_since), found)


def _look_again(lookout: Lookout, question: ReadinessQuestion, last: Standing) -> Standing:
    try:
        return lookout.look(question)
    except UsageError:
        raise
    except KubelapseError as error:
        # A server may be restarting.
        return unknown(last, error)


def unknown(last: Standing, error: KubelapseError) -> Standing:
    words = f"it is not being observed. {error}"
    return last._replace(verdicts=[Verdict(verdict.subject, False, words) for verdict in last.verdicts])


def _cut_short(found: Standing, length: int, needed: int, setbacks: list[Verdict]) -> Standing:
    """All is well, but not for long enough. Those are blamed that held the release up last."""
    words = f"the release was seen to work for only {format_duration(length)} of {format_duration(needed)}"
    earlier = {verdict.subject: f"Before that: {verdict.detail}" for verdict in setbacks}
    blamed = (earlier.keys() & _subjects(found)) or _subjects(found)
    return found._replace(
        verdicts=[
            verdict._replace(ready=False, detail=joined(". ", words, earlier.get(verdict.subject)))
            if verdict.subject in blamed
            else verdict
            for verdict in found.verdicts
        ]
    )


def _is_ready(found: Standing) -> bool:
    return all(verdict.ready for verdict in found.verdicts)


def _subjects(found: Standing) -> set[str]:
    return {verdict.subject for verdict in found.verdicts}


def _now() -> int:
    return round(time.monotonic() * SECOND)
