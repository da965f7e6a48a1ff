"""Holds the test kubelet's model to what the real kubelet wrote."""

from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

import pytest

from kubelapse.base.times import MINUTE, SECOND
from tests.cluster import container_reports
from tests.cluster.containers import RESTART_TAKES, WARNING_BURST, Container, Ending, Program
from tests.kubelet import recorded
from tests.kubelet.workloads import DURATION

# The workloads of workloads.py, as the model describes them.
PROGRAMS = {
    "healthy": Program(),
    "crashes-once": Program(Ending.EXIT, 5 * SECOND, failures=1),
    "crashes": Program(Ending.EXIT, 5 * SECOND),
    "agent": Program(Ending.EXIT, 45 * SECOND, exit_code=2),
    "warms-up": Program(Ending.EXIT, 30 * SECOND, exit_code=3, ready_after=15 * SECOND),
    "hangs": Program(Ending.LIVENESS_KILL, 28 * SECOND, probe_every=2 * SECOND),
    "leaks": Program(Ending.OUT_OF_MEMORY, 5 * SECOND),
    "no-command": Program(Ending.NO_COMMAND),
    "no-image": Program(Ending.NO_IMAGE),
}
# The real kubelet retries after 10 to 15 s, chosen at random, and emulation adds a few more.
_TOLERANCE = 18 * SECOND
# On a busy machine the guest stalls now and then, so one state in five may be off by as much as this.
_LONGEST_STALL = MINUTE
_POD = {
    "metadata": {"name": "pod", "namespace": "real", "uid": "uid"},
    "spec": {"containers": [{"name": "main", "image": "app:1"}]},
}


class Shape(NamedTuple):
    """A status without its times and ids."""

    phase: str
    is_ready: bool
    restarts: int
    state: str
    reason: str | None
    exit_code: int | None
    back_off: str | None


def shape_of(status):
    [container] = status["containerStatuses"]
    [(state, details)] = container["state"].items()
    reason = details.get("reason")
    back_off = details["message"].split()[1] if reason == "CrashLoopBackOff" else None
    restarts = container["restartCount"]
    return Shape(
        status["phase"], recorded.is_ready(status), restarts, state, reason, details.get("exitCode"), back_off
    )


def changes(statuses):
    """(time, status) whenever the shape changed, from the first try to start the container.

    The shortest back-off is left out, as it shows only if the kubelet happens to look in time.
    """
    firsts = (next(group) for _, group in groupby(statuses, lambda timed: shape_of(timed[1])))
    return [
        (time, status)
        for time, status in firsts
        if shape_of(status).reason != "ContainerCreating" and shape_of(status).back_off != "10s"
    ]


def container_like(real, name):
    program = PROGRAMS[name]
    if program.ending is Ending.LIVENESS_KILL:
        # A run lasts about 40 s, by the guest's speed. The fifth decides whether a back-off of 40 s shows.
        program = replace(program, lives=real[5][0] - real[4][0] - RESTART_TAKES)
    return Container(program, real[0][0])


def real_and_modelled(frames, name):
    """Their changes. The model runs on, so that it shows whatever the real kubelet should have done next."""
    real = changes(recorded.statuses(frames, name))
    container = container_like(real, name)
    modelled, time = [], container.began
    while time < 2 * DURATION:
        modelled.append((time, container_reports.pod_status(container, _POD, time)))
        time = container.next_change(time)
    return real, changes(modelled)


def last_exit(status):
    ended = status["containerStatuses"][0]["lastState"].get("terminated")
    return ended and (ended["reason"], ended["exitCode"], "startedAt" in ended, "finishedAt" in ended)


def ready_time_moves(timed):
    times = (recorded.ready_condition(status)["lastTransitionTime"] for _, status in timed)
    return [before != after for before, after in pairwise(times)]


def counts(events):
    """The latest count of each kind of event."""
    return {(event["reason"], event["message"][:12]): event["count"] for event in events}


@pytest.mark.parametrize("name", PROGRAMS)
class Likeness:
    """A test class that inherits these needs a fixture `frames`."""

    def test_the_same_states_follow_each_other(self, frames, name):
        real, modelled = real_and_modelled(frames, name)
        assert [shape_of(status) for _, status in real] == [
            shape_of(status) for _, status in modelled[: len(real)]
        ]

    def test_each_state_lasts_about_as_long(self, frames, name):
        real, modelled = (
            [after - before for (before, _), (after, _) in pairwise([*timed, (end, None)])]
            for timed, end in zip(real_and_modelled(frames, name), (DURATION, 2 * DURATION), strict=True)
        )
        *finished, cut_short = real
        errors = [abs(lasted - expected) for lasted, expected in zip(finished, modelled, strict=False)]
        assert sum(error > _TOLERANCE for error in errors) <= len(errors) / 5, errors
        assert max(errors, default=0) < _LONGEST_STALL
        assert cut_short < modelled[len(finished)] + _LONGEST_STALL

    def test_the_last_exit_and_the_time_of_readiness_agree(self, frames, name):
        real, modelled = real_and_modelled(frames, name)
        assert ready_time_moves(real) == ready_time_moves(modelled[: len(real)])
        for (_, real_status), (_, modelled_status) in zip(real, modelled, strict=False):
            # Each now and then loses the last state, at different times.
            assert len({last_exit(real_status), last_exit(modelled_status)} - {None}) <= 1

    def test_the_same_warnings_are_sent_about_as_often(self, frames, name):
        container = container_like(changes(recorded.statuses(frames, name)), name)
        real = [event for _, event in recorded.warnings(frames, name)]
        writes = list(container.warnings(DURATION))
        assert len(real) == pytest.approx(len(writes), abs=2)
        # After the burst, chance decides which kind of event gets through.
        burst, burst_ends = real[:WARNING_BURST], max((one.time for one in writes[:WARNING_BURST]), default=0)
        # The model leaves out this event, which only repeats "Failed to pull image".
        real_counts = counts(event for event in burst if event["message"] != "Error: ErrImagePull")
        modelled_counts = counts(container_reports.events(container, _POD, burst_ends))
        assert real_counts == pytest.approx(modelled_counts, rel=0.3, abs=4)
