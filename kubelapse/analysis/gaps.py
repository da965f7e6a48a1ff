"""The incidents that gaps in collection amount to. A recorder that is down cannot write them itself."""

from collections.abc import Iterator, Sequence

from kubelapse.model.incident import GapRule, IncidentValues, Severity, Type
from kubelapse.model.rows import Span
from kubelapse.model.times import FOREVER


def gap_incidents(
    cluster: str, gaps: Sequence[Span], rules: Sequence[GapRule]
) -> Iterator[tuple[int, IncidentValues]]:
    """Each opening, change and closing with its time, which may be yet to come."""
    current: IncidentValues | None = None
    closes = 0
    for gap in gaps:
        rule = next((one for one in reversed(rules) if one.since <= gap.start), rules[0])
        if current and closes <= gap.start:
            yield closes, current._replace(closed=closes)
            current = None
        if current:
            yield gap.start, current._replace(clearSince=None)
        elif gap.start + rule.hold < gap.end:
            current = _opened(cluster, gap.start, gap.start + rule.hold)
            yield current.opened, current
        if current:
            current, closes = current._replace(clearSince=gap.end), gap.end + rule.clear_after
            yield gap.end, current
    if current and closes < FOREVER:
        yield closes, current._replace(closed=closes)


def _opened(cluster: str, since: int, opened: int) -> IncidentValues:
    cause = f"Nothing of {cluster} is being recorded. Start 'kubelapse collect', or run 'kubelapse doctor'."
    type, severity = Type.COLLECTION_DOWN.value, Severity.WARNING.value
    return IncidentValues(opened, None, type, severity, cause, "[]", "[]", "[]", since)
