"""What a kubelet does with a container over time. It has no I/O and no clock, and all times are in ms.

tests/kubelet/likeness.py holds it to what a real kubelet wrote.
"""

import heapq
import itertools
from collections import Counter, deque
from dataclasses import dataclass, replace
from enum import Enum

from kubelapse.base.times import FOREVER, MINUTE, SECOND

FIRST_BACK_OFF, LONGEST_BACK_OFF = 10 * SECOND, 5 * MINUTE
# A run that lasts longer than this is restarted at once, as if it were the first.
_FORGIVEN_AFTER = 10 * MINUTE
RESTART_TAKES = 2 * SECOND
# The kubelet looks at a failing pod only this often. So a back-off shows late, and ends late.
_RETRY_EVERY, _BACK_OFF_OVERRUN = 13 * SECOND, 8 * SECOND
# It sends so many warnings about a pod, and then one in each period. It goes on counting the others.
WARNING_BURST, _WARNING_PERIOD = 25, 5 * MINUTE
_PROBES_TO_KILL = 3


class Ending(Enum):
    EXIT = "exit"
    OUT_OF_MEMORY = "out of memory"
    LIVENESS_KILL = "liveness kill"
    # With these two, the container never runs.
    NO_COMMAND = "no command"
    NO_IMAGE = "no image"


@dataclass(frozen=True)
class Program:
    """How a container behaves. By default it runs for ever, and has no probes."""

    ending: Ending | None = None
    lives: int = 0
    # For Ending.EXIT.
    exit_code: int = 1
    # How long its readiness probe fails in each run, which can be FOREVER. None if it has no such probe.
    ready_after: int | None = None
    probe_every: int = 10 * SECOND
    # After so many failures it runs for ever. None if it never does.
    failures: int | None = None


# What the test kubelet runs for the failure "CrashLoopBackOff".
CRASH_LOOP = Program(Ending.OUT_OF_MEMORY, lives=2 * SECOND)


@dataclass(frozen=True)
class Run:
    """One run of the container. `finished` is FOREVER if it never does."""

    started: int
    finished: int


@dataclass(frozen=True)
class State:
    """`name` is "running", "terminated" or the reason for waiting."""

    since: int
    name: str
    restarts: int
    is_ready: bool = False
    # When `is_ready` last changed.
    ready_since: int = 0
    # The present run if it is running or terminated, and the run that `lastState` shows.
    run: Run | None = None
    last_run: Run | None = None
    back_off: int = 0


@dataclass(frozen=True)
class PodWarning:
    """One write of an event. `kind` is "readiness", "liveness" or a reason for waiting."""

    time: int
    kind: str
    count: int
    first_time: int


@dataclass(frozen=True)
class Container:
    """A program that the kubelet first tried to start at `began`. `speed` makes all of its times shorter."""

    program: Program
    began: int = 0
    speed: float = 1

    def states(self):
        """Each state in order. For a program that keeps failing, they never end."""
        is_ready, ready_since = False, 0
        for state in _states(self.program):
            if state.is_ready != is_ready:
                is_ready, ready_since = state.is_ready, state.since
            run, last_run = (
                one and Run(self._at(one.started), self._at(one.finished))
                for one in (state.run, state.last_run)
            )
            yield replace(
                state,
                since=self._at(state.since),
                ready_since=self._at(ready_since),
                run=run,
                last_run=last_run,
            )

    def warnings(self, until):
        """Each write of a Warning event in order, up to and including `until`."""
        counts, first_times, allowed_from = Counter(), {}, None
        for time, kind in _complaints(self.program, lambda offset: self._at(offset) <= until):
            counts[kind] += 1
            first_times.setdefault(kind, time)
            with_full_burst = time - (WARNING_BURST - 1) * _WARNING_PERIOD
            allowed_from = with_full_burst if allowed_from is None else max(allowed_from, with_full_burst)
            if time >= allowed_from:
                allowed_from += _WARNING_PERIOD
                yield PodWarning(self._at(time), kind, counts[kind], self._at(first_times[kind]))

    def state_at(self, time):
        """`time` is not before `began`."""
        [state] = deque(itertools.takewhile(lambda state: state.since <= time, self.states()), maxlen=1)
        return state

    def warnings_at(self, time):
        """The latest write of each event so far."""
        return list({warning.kind: warning for warning in self.warnings(time)}.values())

    def next_change(self, time):
        """When the state or an event next changes after `time`, or FOREVER."""
        next_state = next((state.since for state in self.states() if state.since > time), FOREVER)
        return next((one.time for one in self.warnings(next_state) if one.time > time), next_state)

    def _at(self, offset):
        return FOREVER if offset == FOREVER else self.began + round(offset / self.speed)


def at_longest_back_off(program, time):
    """A container that has been failing for so long that its longest back-off shows from `time` on."""
    state = next(state for state in _states(program) if state.back_off == LONGEST_BACK_OFF)
    return Container(program, time - state.since)


def _states(program):
    if program.ending is Ending.NO_IMAGE:
        return _pulls(program)
    return _runs(program)


def _longer(back_off):
    return min(2 * back_off, LONGEST_BACK_OFF) or FIRST_BACK_OFF


def _pulls(program):
    time, back_off = 0, 0
    for _ in itertools.islice(itertools.count(), program.failures):
        back_off = _longer(back_off)
        yield State(time, "ErrImagePull", 0)
        yield State(time + _RETRY_EVERY, "ImagePullBackOff", 0, back_off=back_off)
        time += back_off + _BACK_OFF_OVERRUN
    yield from _running(program, 0, Run(time, FOREVER), None)


def _runs(program):
    time, back_off, last_run = 0, 0, None
    for restarts in itertools.count():
        if program.ending is None or restarts == program.failures:
            yield from _running(program, restarts, Run(time, FOREVER), last_run)
            return
        if program.ending is Ending.NO_COMMAND:
            run = Run(time, time)
            yield State(time, "RunContainerError", restarts, last_run=run)
        else:
            run = Run(time, time + program.lives)
            yield from _running(program, restarts, run, last_run)
        if run.finished - run.started > _FORGIVEN_AFTER:
            back_off = 0
        if program.ending is Ending.LIVENESS_KILL:
            # It is killed and restarted in one step, which counts the back-off from the exit before this one.
            # So the first kill is free, and the pod stays Ready until the back-off outgrows a run.
            waits = bool(last_run) and run.finished - last_run.finished < back_off
            shows_at, next_back_off = run.finished, _longer(back_off) if last_run else 0
        else:
            waits, shows_at, next_back_off = back_off > 0, run.finished + _RETRY_EVERY, _longer(back_off)
            if program.ending is not Ending.NO_COMMAND:
                yield State(run.finished, "terminated", restarts, run=run, last_run=last_run)
        if waits:
            yield State(shows_at, "CrashLoopBackOff", restarts, last_run=run, back_off=back_off)
        time = run.finished + (back_off + _BACK_OFF_OVERRUN if waits else RESTART_TAKES)
        back_off, last_run = next_back_off, run


def _running(program, restarts, run, last_run):
    state = State(run.started, "running", restarts, run=run, last_run=last_run)
    ready_at = run.started + (program.ready_after or 0)
    if ready_at > run.started:
        yield state
    if ready_at < run.finished or ready_at == run.started:
        yield replace(state, since=ready_at, is_ready=True)


def _complaints(program, is_in_range):
    """(time, kind) for everything that the kubelet would warn of, in order."""
    for state, following in itertools.pairwise(itertools.chain(_states(program), [None])):
        if not is_in_range(state.since):
            return
        during = _complaints_in(program, state, following)
        yield from itertools.takewhile(lambda complaint: is_in_range(complaint[0]), during)


def _complaints_in(program, state, following):
    until = following.since if following else FOREVER
    if state.name == "running":
        yield from _failed_probes(program, state, until)
    elif state.back_off:
        yield from (
            (time, state.name) for time in range(state.since, until - _BACK_OFF_OVERRUN, _RETRY_EVERY)
        )
    else:
        if state.name != "terminated":
            yield state.since, state.name
        # The events tell of a back-off before the status does.
        if following.back_off:
            yield state.since, following.name


def _failed_probes(program, state, until):
    step, finished = program.probe_every, state.run.finished
    readiness = () if state.is_ready else range(state.since, min(until, finished), step)
    # Besides the regular probes, there is one as soon as the kubelet sees the container run.
    first_probe = readiness[:1]
    is_killed = program.ending is Ending.LIVENESS_KILL and finished != FOREVER
    liveness = range(finished - (_PROBES_TO_KILL - 1) * step, finished + 1, step) if is_killed else ()
    return heapq.merge(
        ((time, "readiness") for time in itertools.chain(first_probe, readiness)),
        ((time, "liveness") for time in liveness if state.since <= time < until),
    )
