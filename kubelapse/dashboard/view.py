"""What a page is given."""

from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property

from markupsafe import Markup

from kubelapse.base.intervals import Interval
from kubelapse.base.times import format_clock, to_datetime
from kubelapse.dashboard import markup
from kubelapse.dashboard.background import Background
from kubelapse.history.figures.targets import Targets
from kubelapse.history.incidents.incident import Incident
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.incidents.muting import Mutes
from kubelapse.history.page_url import PageUrl, Value, stamp
from kubelapse.history.rows.observed import Answer
from kubelapse.history.tables.selection import Selection
from kubelapse.model.access import FULL_ACCESS, Access
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload, node_named
from kubelapse.store.actions import ActionReader
from kubelapse.store.reader import Reader


@dataclass(frozen=True)
class View:
    reader: Reader
    targets: Targets
    url: PageUrl
    filter: Filter
    span: Interval
    moment: int
    zone: tzinfo
    background: Background
    # What the visitor may mute. None if nothing.
    mutable: Access | None = FULL_ACCESS

    @property
    def is_live(self) -> bool:
        return self.moment == self.reader.now

    @property
    def has_many_clusters(self) -> bool:
        return len(self.reader.clusters) > 1

    @property
    def so_far(self) -> Interval:
        """The range up to the moment."""
        return Interval(min(self.span.start, self.moment), self.moment + 1)

    @property
    def past(self) -> Interval:
        """The range without what is still to come."""
        return Interval(min(self.span.start, self.reader.now - 1), min(self.span.end, self.reader.now))

    @cached_property
    def open_incidents(self) -> Answer[Incident]:
        return open_incidents(self.reader, self.filter, self.moment)

    @cached_property
    def mutes(self) -> Mutes:
        return Mutes(self.reader, self.filter)

    @cached_property
    def _own_actions(self) -> ActionReader | None:
        """As far as the visitor may mute."""
        if not (self.is_live and self.mutable):
            return None
        is_same = self.mutable == self.reader.access
        return (self.reader if is_same else Reader(self.reader.store, self.mutable)).actions

    def can_mute(self, incident: Incident) -> bool:
        return bool(self._own_actions and self._own_actions.may_mute(incident.cluster, incident.values))

    def can_lift(self, mute_id: int) -> bool:
        return bool(self._own_actions and self._own_actions.may_lift(mute_id))

    def clock(self, moment: int) -> str:
        return format_clock(moment, self.reader.now, self.zone)

    def time_link(self, moment: int) -> Markup:
        """The time, as a link to the cluster as it was then."""
        title = f"{to_datetime(moment, self.zone).isoformat(' ', 'milliseconds')}: show the cluster then"
        return markup.link(self.url.changed(at=stamp(moment)), self.clock(moment), title, "time")

    def in_cluster(self, cluster: str, name: str) -> str:
        return f"{cluster}: {name}" if self.has_many_clusters or cluster not in self.reader.clusters else name

    def object_link(self, about: Workload, with_kind: bool = True, **changes: Value) -> Markup:
        """A workload's or node's name, with its cluster if there are several."""
        if about.is_node:
            url = self.url.to_node(about.cluster, about.name, self.has_many_clusters, **changes)
        else:
            url = self.url.to_workload(about, self.has_many_clusters, **changes)
        prefix = self.in_cluster(about.cluster, about.path.removesuffix(about.name))
        link = markup.link(url, markup.dim(prefix) + about.name if prefix else about.name, str(about), "name")
        return (
            markup.tooltip(markup.joined((link, markup.dim(about.full_kind)), " "), None)
            if with_kind
            else link
        )

    def node_link(self, cluster: str, node: str, **changes: Value) -> Markup:
        return self.object_link(node_named(cluster, node), with_kind=False, **changes)

    def incident_link(self, cluster: str, incident_id: str) -> Markup:
        return markup.link(
            self.url.to_incident(incident_id), self.in_cluster(cluster, incident_id), class_="name"
        )

    def download_link(self, selection: Selection, text: str) -> Markup:
        zone = str(self.zone)
        return markup.download_link(selection.url(zone), text, f"The same as: {selection.command(zone)}")

    def over_range(self, dataset: Dataset, filter: Filter, changed: str = "") -> Selection:
        return Selection(dataset, filter, *self.span, changed=changed)

    def at_moment(self, dataset: Dataset, filter: Filter, **where: object) -> Selection:
        terms = tuple(f"{name}={'' if value is None else value}" for name, value in where.items())
        return Selection(dataset, filter, at=self.moment, where=terms)
