"""How the making and the deletion of a workload count in a verdict."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from kubelapse.base.intervals import Interval
from kubelapse.base.times import MINUTE, SECOND
from kubelapse.history.rows.series import Series, paired, without_repeats
from kubelapse.store.arrays import Track
from kubelapse.store.bulk import RawRow

# As long as Kubernetes gives a Deployment to make progress.
_LONGEST_START = 10 * MINUTE
# A custom resource counts pods that merely exist, and its finding follows a moment later.
_SETTLED = 3 * SECOND


def first_start(track: Track, findings: Series[RawRow]) -> Interval:
    """From the track's first row until all that it wanted worked, or it was deleted or not observed."""
    start = track.times[0]
    end = start + _LONGEST_START
    early = list(takewhile(lambda point: point[0] < end, zip(track.times, track.states, strict=True)))
    phases = without_repeats(
        (time, _is_starting(state, finding))
        for time, state, finding in paired(early, findings)
        if time >= start
    )
    for (time, is_starting), (until, _) in zip(phases, [*phases[1:], (end + _SETTLED, True)], strict=True):
        if not is_starting and until - time >= _SETTLED:
            return Interval(start, min(time, end))
    return Interval(start, end)


def may_still_start(made: int, moment: int) -> bool:
    """Whether what comes after the moment can bear on its first start."""
    return moment < made + _LONGEST_START + _SETTLED


def _is_starting(state: RawRow | None, finding: RawRow | None) -> bool:
    if not state or state[1] is None:
        return False
    wanted, working = (finding or state[1:])[:2]
    # A new DaemonSet wants nothing until its controller has counted the nodes.
    return not working or working < wanted


def down_between_lives(
    track: Track, gaps_in: Callable[[int, int], Sequence[Interval]], until: int | None = None
) -> Track:
    """The track with no replica working from each deletion until it was made again, or else `until`."""
    points: dict[int, RawRow | None] = {}
    # Before its first life here, it is taken to have wanted what that life does.
    known = next((state for state in track.states if state and state[1]), None)
    for time, state, end in zip(track.times, track.states, [*track.times[1:], until], strict=True):
        points[time] = state
        if state and state[1] is not None:
            known = state
        elif not state and known and end is not None:
            labels, wanted, _, *details = known
            # The first detail is the count of ready pods.
            points[time] = down = (labels, wanted, 0, *([0, *details[1:]] if details else ()))
            for gap in gaps_in(time, end):
                points |= {gap.start: (labels, None, None, *details), gap.end: down}
    return Track(track.workload, list(points), list(points.values()))
