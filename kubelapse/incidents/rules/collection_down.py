"""Nothing of a cluster is being recorded.

A recorder that is down cannot write an incident, so readers work these out from the gaps in observed time.
"""

from collections.abc import Iterator, Sequence

from kubelapse.base.intervals import Interval
from kubelapse.base.times import FOREVER, MINUTE
from kubelapse.incidents.rule import Rule
from kubelapse.model.datasets.incident import GapSettings, IncidentValues, Severity
from kubelapse.model.datasets.incident_parts import Origin, Part
from kubelapse.model.pipeline.policy import IncidentPolicy

RULE = Rule(
    type="collection_down",
    hold=2 * MINUTE,
    severity=Severity.WARNING,
    predicate="{is} not being recorded",
    brief="cluster not recorded",
    is_about_place=True,
    raised_when="No workload of a cluster is being observed",
    one_for_each="Cluster",
    checks=(),
)


def gap_settings(cluster: str, policy: IncidentPolicy, since: int) -> GapSettings:
    """What readers need of the settings. The recorder stores it whenever it starts."""
    is_ignored = any(pattern.matches(cluster, RULE.type, None, None) for pattern in policy.ignore)
    return GapSettings(since, FOREVER if is_ignored else policy.hold[RULE.type], policy.clear_after)


def gap_incidents(
    gaps: Sequence[Interval], settings: Sequence[GapSettings]
) -> Iterator[tuple[int, IncidentValues]]:
    """Each opening, change and closing of an incident, with its time. The last time may be in the future."""
    current: IncidentValues | None = None
    closes = 0
    for gap in gaps:
        in_force = next((stored for stored in reversed(settings) if stored.since <= gap.start), settings[0])
        if current and closes <= gap.start:
            yield closes, current._replace(closed=closes)
            current = None
        if current:
            yield gap.start, current._replace(clearSince=None)
        elif gap.start + in_force.hold < gap.end:
            current = _opened(gap.start, gap.start + in_force.hold)
            yield current.opened, current
        if current:
            current, closes = current._replace(clearSince=gap.end), gap.end + in_force.clear_after
            yield gap.end, current
    if current and closes < FOREVER:
        yield closes, current._replace(closed=closes)


def _opened(since: int, opened: int) -> IncidentValues:
    cause, advice = (
        "No collector observes its workloads.",
        "Start 'kubelapse collect', or find what stops it.",
    )
    values = IncidentValues(opened, None, RULE.type, RULE.severity.value, cause, "[]", "[]", "[]", since)
    part = Part(
        None,
        RULE.type,
        values.severity,
        Origin.NODES,
        "",
        advice,
        (),
        command="kubelapse doctor",
        mentions=(),
    )
    return values.with_members({}, [part])
