"""A dashboard page's address. It holds every choice, so that a pasted link shows the same thing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Self
from urllib.parse import urlencode

from kubelapse.base.errors import UsageError
from kubelapse.base.intervals import Interval
from kubelapse.base.times import MINUTE, SECOND, format_time, parse_duration, parse_time
from kubelapse.base.words import storable
from kubelapse.config.values import parse_filter
from kubelapse.incidents.rules import stuck_drain
from kubelapse.model.datasets.incident import IncidentValues
from kubelapse.model.families import family_of
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload

# By path, the title of each view, in the order of the navigation bar.
PAGES = {
    "": "Overview",
    "daemonsets": "DaemonSets",
    "scale": "Scale",
    "jobs": "Jobs",
    "nodes": "Nodes",
    "incidents": "Incidents",
    "compare": "Compare",
    "reports": "Reports",
    "exports": "Exports",
    "collectors": "Collectors",
}
FILTER_PARAMETERS = ("cluster", "namespace", "namespace_selector", "selector", "search")
# These follow the visitor from page to page. Any other parameter belongs to one page.
_SHARED = ("range", "since", "until", "at", *FILTER_PARAMETERS, "utc")
# What a visitor can choose. Any other parameter says which page of a list is shown.
_CHOICES = (
    *_SHARED,
    *("workload", "kind", "node", "in", "incident", "with", "sort"),
    *("group", "value", "state", "why", "nodes", "grace"),
)
# A live range moves in steps of about a pixel, so that a chart is not drawn again for nothing.
_STEPS = 1000

Value = str | int | Sequence[str] | None


def stamp(moment: int) -> str:
    return format_time(moment).replace("+00:00", "Z").replace(".000Z", "Z")


@dataclass(frozen=True)
class PageUrl:
    page: str
    parameters: tuple[tuple[str, str], ...] = ()

    def all(self, name: str) -> tuple[str, ...]:
        return tuple(storable(value) for key, value in self.parameters if key == name and value)

    def get(self, name: str, default: str = "") -> str:
        return next(reversed(self.all(name)), default)

    def changed(self, **changes: Value) -> Self:
        """This URL with parameters set or, if None, removed. Write `in_` for the parameter `in`."""
        named = {name.rstrip("_"): value for name, value in changes.items()}
        kept = (pair for pair in self.parameters if pair[0] not in named)
        return type(self)(self.page, (*kept, *_pairs(named)))

    def to(self, page: str, **changes: Value) -> Self:
        return type(self)(page, tuple(pair for pair in self.parameters if pair[0] in _SHARED)).changed(
            **changes
        )

    @property
    def on_first_pages(self) -> Self:
        """With every list on its first page, where it belongs after a choice has changed its rows."""
        return type(self)(self.page, tuple(pair for pair in self.parameters if pair[0] in _CHOICES))

    def to_workload(self, workload: Workload, with_cluster: bool, **changes: Value) -> Self:
        family = family_of(workload)
        return self.to(
            family.page,
            workload=workload.path,
            kind=None if len(family.kinds) == 1 else workload.full_kind,
            search=None,
            in_=workload.cluster if with_cluster else None,
            **changes,
        )

    def to_audit(self, daemonset: Workload, with_cluster: bool) -> Self:
        cluster = daemonset.cluster if with_cluster else None
        return self.to("reports", workload=daemonset.path, in_=cluster, search=None)

    def to_node(self, cluster: str, name: str, with_cluster: bool, **changes: Value) -> Self:
        return self.to("nodes", node=name, in_=cluster if with_cluster else None, search=None, **changes)

    def to_incident(self, incident_id: str) -> Self:
        """Its own page, which chooses its own range."""
        return self.to("incidents", incident=incident_id, **dict.fromkeys(("search", "since", "until", "at")))

    def to_chart_of(self, cluster: str, values: IncidentValues, now: int, with_cluster: bool) -> Self:
        """The page whose chart shows the incident best."""
        around, workloads, nodes = time_around(values, now), values.affected, values.node_names
        if nodes and (values.type == stuck_drain.RULE.type or not workloads):
            return self.to_node(cluster, nodes[0], with_cluster, **around)
        if workloads:
            return self.to_workload(workloads[0], with_cluster, **around)
        return self.to("collectors", search=None, **around)

    @property
    def url(self) -> str:
        """The address as text. It is relative, so that it also works below a proxy's path."""
        query = urlencode(self.parameters, safe=":/,")
        return f"./{self.page}?{query}" if query else f"./{self.page}"

    @property
    def filter(self) -> Filter:
        return parse_filter(
            self.all("cluster"),
            self.all("namespace"),
            *map(self.get, ("namespace_selector", "selector", "search")),
        )

    def time(self, name: str, now: int, zone: tzinfo) -> int | None:
        return parse_time(text, now, zone) if (text := self.get(name)) else None

    def moment(self, now: int, zone: tzinfo) -> int:
        """What the tables show: the chosen moment, else the end of a chosen range, else now."""
        if self.get("incident"):
            # Its page has all that is known by now. A range only zooms its chart and timeline.
            return now
        at, end = self.time("at", now, zone), self.time("until", now, zone)
        return min(now, at if at is not None else now if end is None else end)

    def span(self, now: int, zone: tzinfo, default: str) -> Interval:
        start, end, at = (self.time(name, now, zone) for name in ("since", "until", "at"))
        length = parse_duration(self.get("range", default))
        if end is None:
            step = max((length if start is None else now - start) // _STEPS // SECOND, 1) * SECOND
            end = now - now % step + step
            if start is None and at is not None and at < end - length:
                end = at + length // 2
        if start is not None and start >= end:
            raise UsageError("The range ends before it starts. Change it under Time travel.")
        return Interval(end - length if start is None else start, end)


def incident_link(dashboard: str, incident_id: str) -> str:
    """The full address of an incident's page."""
    return dashboard.rstrip("/") + PageUrl("").to_incident(incident_id).url.removeprefix(".")


def time_around(values: IncidentValues, now: int) -> dict[str, Value]:
    """A range with some of the time around an incident and, if it is over, a moment at which it was open."""
    end = values.closed and values.clearSince
    margin = max(((end or now) - values.since) // 4, 5 * MINUTE)
    around: dict[str, Value] = {"since": stamp(values.since - margin)}
    return (
        around | {"until": stamp(end + margin), "at": stamp(min(values.opened, end - 1))} if end else around
    )


def _pairs(named: dict[str, Value]) -> Iterable[tuple[str, str]]:
    for name, value in named.items():
        values = [value] if isinstance(value, str | int) else value or ()
        yield from ((name, str(item)) for item in values if item != "")
