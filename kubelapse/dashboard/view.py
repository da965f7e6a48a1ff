"""What a page is given."""

from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property

from markupsafe import Markup

from kubelapse.dashboard import html
from kubelapse.history.incidents import Incident
from kubelapse.history.page_url import PageUrl, Value, stamp
from kubelapse.history.querier import Querier
from kubelapse.model.intervals import Interval
from kubelapse.model.rows import Filter
from kubelapse.model.times import format_duration, to_datetime
from kubelapse.model.workload import Workload


@dataclass(frozen=True)
class View:
    querier: Querier
    url: PageUrl
    only: Filter
    span: Interval
    moment: int
    zone: tzinfo

    @property
    def is_live(self) -> bool:
        return self.moment == self.querier.now

    @property
    def has_many_clusters(self) -> bool:
        return len(self.querier.clusters) > 1

    @cached_property
    def open_incidents(self) -> list[Incident]:
        return self.querier.open_incidents(self.only, self.moment)

    def clock(self, moment: int) -> str:
        return f"{to_datetime(moment, self.zone):%b %d %H:%M:%S}"

    def time_link(self, moment: int) -> Markup:
        """The time, as a link to the cluster as it was then."""
        title = f"{to_datetime(moment, self.zone).isoformat(' ', 'milliseconds')}: show the cluster then"
        return html.link(self.url.changed(at=stamp(moment)), self.clock(moment), title, "time")

    def age(self, since: int) -> str:
        return format_duration(self.moment - since)

    def workload_link(self, workload: Workload, **changes: Value) -> Markup:
        url = self.url.to_workload(workload, self.has_many_clusters, **changes)
        prefix = f"{workload.cluster}: " * self.has_many_clusters + f"{workload.namespace}/" * bool(
            workload.namespace
        )
        text = html.dim(prefix) + workload.name
        return html.link(url, text, str(workload), "name")

    def node_link(self, cluster: str, node: str, **changes: Value) -> Markup:
        url = self.url.to("nodes", node=node, in_=cluster if self.has_many_clusters else None, **changes)
        return html.link(url, node, node, "name")

    def object_link(self, about: Workload) -> Markup:
        is_node = (about.apiGroup, about.kind) == ("", "Node")
        return self.node_link(about.cluster, about.name) if is_node else self.workload_link(about)
