"""Whether an open incident has got so much worse that a route should hear of it again."""

from collections.abc import Sequence
from typing import NamedTuple

from kubelapse.base.times import MINUTE
from kubelapse.base.words import counted
from kubelapse.config.routes import Route
from kubelapse.model.datasets.incident import SEVERITY_RANK, IncidentValues
from kubelapse.store.notices import OPENED, Notice

# Growth is marked when a count has both doubled and risen by three.
_GROWTH_FACTOR = 2
_LEAST_GROWTH = 3
_QUIET_AFTER_UPDATE = 5 * MINUTE


class Update(NamedTuple):
    """The words that start the message's title, and the first line of its body."""

    heading: str
    news: str


def update_for(
    route: Route, values: IncidentValues, told: Sequence[Notice], now: int, has_outgrown_mute: bool
) -> Update | None:
    """Compares the incident with the worst that the route was `told`, so one that swings is told once."""
    rank = SEVERITY_RANK[values.severity]
    worst_told = min((notice.severity for notice in told), key=SEVERITY_RANK.__getitem__)
    growth = [
        *_growth("node", max(notice.nodes for notice in told), len(values.node_names)),
        *_growth("workload", max(notice.workloads for notice in told), len(values.affected)),
    ]
    spread = f"It has spread {', and '.join(growth)}." if growth else ""
    if has_outgrown_mute and not spread:
        spread = "It has spread beyond what was muted."
    if rank < SEVERITY_RANK[worst_told]:
        news = f"Its severity has risen from {worst_told} to {values.severity}. {spread}"
        return Update(f"Now {values.severity}", news.rstrip())
    is_too_mild = route.severities and all(rank > SEVERITY_RANK[wanted] for wanted in route.severities)
    is_too_soon = told[-1].phase != OPENED and now < told[-1].created + _QUIET_AFTER_UPDATE
    if spread and not (is_too_mild or is_too_soon):
        return Update(f"{values.severity.capitalize()}, spreading", spread)
    return None


def _growth(noun: str, told: int, count: int) -> list[str]:
    is_marked = count >= max(told * _GROWTH_FACTOR, told + _LEAST_GROWTH)
    return [f"from {counted(told, noun)} to {count:,}"] if is_marked else []
