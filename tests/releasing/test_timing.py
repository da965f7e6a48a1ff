"""When `wait` ends, on a clock that only its own pauses move."""

import pytest

from kubelapse.answers.questions import ReadinessQuestion
from kubelapse.base.errors import KubelapseError
from kubelapse.base.times import SECOND
from kubelapse.history.workloads.release import Standing, Verdict
from kubelapse.service import waiting
from tests.stage import START

WEB, DB = Verdict("web", True, "fine"), Verdict("db", True, "fine")
RESTARTED, LOOPING = Verdict("db", False, "it restarted"), Verdict("db", False, "it loops", failed=True)


class Script:
    """Both the clock and the lookout. From each second on, it gives those verdicts, or raises that error."""

    def __init__(self, steps, stalls_at):
        self.steps, self.stalls_at, self.seconds = steps, stalls_at, 0

    def monotonic(self):
        return 1000 + self.seconds

    def sleep(self, seconds):
        self.seconds += seconds

    def look(self, question):
        step = self.steps[max(second for second in self.steps if second <= self.seconds)]
        if isinstance(step, Exception):
            raise step
        return Standing(START + int(min(self.seconds, self.stalls_at) * SECOND), step, [])

    def confirm(self, question, seen):
        return seen


@pytest.fixture
def run(monkeypatch):
    def run(steps, timeout=100, soak=None, has_selector=False, stalls_at=999):
        """When it ended, and the details of what was not ready."""
        monkeypatch.setattr(waiting, "time", script := Script(steps, stalls_at))
        times = waiting.Times.of(timeout * SECOND, soak and soak * SECOND, has_selector)
        found = waiting.wait_for(script, ReadinessQuestion(), times, lambda _: None)
        return script.seconds, {item.subject: item.detail for item in found.verdicts if not item.ready}

    return run


def test_a_selectors_members_may_arrive_seconds_apart(run):
    assert run({0: [WEB], 8: [WEB, DB]}, has_selector=True) == (18, {})


def test_a_release_that_is_ready_at_the_timeout_passes_unless_a_soak_is_cut_short(run):
    assert run({0: [WEB]}, timeout=0) == (3, {})
    assert run({0: [WEB, RESTARTED], 80: [WEB, DB]}, soak=30) == (
        100,
        {"db": "the release was seen to work for only 20 s of 30 s. Before that: it restarted"},
    )


def test_time_without_an_answer_or_a_recording_does_not_count(run):
    away = KubelapseError("No answer.")

    assert run({0: [WEB], 20: away, 25: [WEB]}, soak=30) == (55, {})
    assert run({0: [WEB], 20: away}, soak=30) == (100, {"web": "it is not being observed. No answer."})
    assert run({0: [WEB]}, soak=30, stalls_at=9) == (
        100,
        {"web": "the release was seen to work for only 9 s of 30 s"},
    )


def test_a_failure_ends_the_wait_only_if_it_lasts(run):
    assert run({0: [LOOPING], 2: [DB]}) == (5, {})
    assert run({0: [RESTARTED], 5: [LOOPING]}, soak=60) == (8, {"db": "it loops"})
