"""What a page is given."""

from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property

from markupsafe import Markup

from kubelapse.dashboard import html
from kubelapse.history.incidents import Incident, IncidentTimeline
from kubelapse.model.place import Place, Value, stamp
from kubelapse.model.rows import Filter, Span, Workload
from kubelapse.model.times import format_duration, to_datetime
from kubelapse.store.reader import Reader


@dataclass(frozen=True)
class View:
    reader: Reader
    place: Place
    only: Filter
    span: Span
    moment: int
    zone: tzinfo

    @property
    def is_live(self) -> bool:
        return self.moment == self.reader.now

    @property
    def has_many_clusters(self) -> bool:
        return len(self.reader.clusters) > 1

    @cached_property
    def open_incidents(self) -> list[Incident]:
        return IncidentTimeline(self.reader, self.only).open_at(self.moment)

    def clock(self, moment: int) -> str:
        return f"{to_datetime(moment, self.zone):%b %d %H:%M:%S}"

    def time_link(self, moment: int) -> Markup:
        """Leads to the cluster as it was then."""
        title = f"{to_datetime(moment, self.zone).isoformat(' ', 'milliseconds')}: show the cluster then"
        return html.link(self.place.changed(at=stamp(moment)), self.clock(moment), title, "time")

    def age(self, since: int) -> str:
        return format_duration(self.moment - since)

    def workload_link(self, workload: Workload, **changes: Value) -> Markup:
        place = self.place.to_workload(workload, self.has_many_clusters, **changes)
        prefix = f"{workload.cluster}: " * self.has_many_clusters + f"{workload.namespace}/" * bool(
            workload.namespace
        )
        text = html.tag("span", prefix, class_="dim") + workload.name
        return html.link(place, text, f"{workload.kind} {workload.path}", "name")

    def node_link(self, cluster: str, node: str, **changes: Value) -> Markup:
        place = self.place.to("nodes", node=node, in_=cluster if self.has_many_clusters else None, **changes)
        return html.link(place, node, node, "name")

    def object_link(self, about: Workload) -> Markup:
        is_node = (about.apiGroup, about.kind) == ("", "Node")
        return self.node_link(about.cluster, about.name) if is_node else self.workload_link(about)
