"""All that the history knows of one incident."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from kubelapse.base.errors import KubelapseError, UsageError
from kubelapse.base.intervals import Interval
from kubelapse.base.times import MINUTE, format_minutes
from kubelapse.base.words import percent
from kubelapse.history.figures.summary import IncidentCounter, summed_up
from kubelapse.history.figures.tallier import Extra, Tallier
from kubelapse.history.incidents.incident import Incident, length_in_words
from kubelapse.history.incidents.incident_history import IncidentHistory
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.story.narration import INPUTS, filter_for, narrate_incident
from kubelapse.incidents.rules import workloads_gone
from kubelapse.incidents.wording import worst_hit_first
from kubelapse.model.datasets.listings import TimelineEntry
from kubelapse.model.datasets.summary import Summary
from kubelapse.model.families import REPLICATED_DATASETS
from kubelapse.model.replicas import wanted_replicas
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.notices import CLOSED, OPENED, is_handover
from kubelapse.store.reader import Reader
from kubelapse.store.sent import Sent

# Long enough to show the rollout or the node event that came before it.
_LEAD = 30 * MINUTE
# As much as a page can read at each refresh.
_MOST_WORKLOADS, _MOST_PODS = 30, 3000


class Postmortem(NamedTuple):
    incident: Incident
    # From when its cause was first seen until it cleared or until now, in words.
    length: str
    # Those that the impact and the timeline are of.
    workloads: Sequence[Workload]
    # Over that time. The hardest hit come first.
    impact: Answer[Summary]
    timeline: Answer[TimelineEntry]
    # None if the caller may not know.
    sent: list[Sent] | None

    @property
    def told(self) -> list[tuple[int, str, str]]:
        """When which route was told what."""
        news = {OPENED: "that it had opened", CLOSED: "that it had closed"}
        return [
            (time, route, news.get(phase, "who had it" if is_handover(phase) else "that it had got worse"))
            for _, time, route, phase in self.sent or ()
        ]


def find_incident(reader: Reader, incident_id: str, filter: Filter) -> Incident:
    """With every workload and node that it has ever listed."""
    history = IncidentHistory(reader, filter.of_team)
    if found := history.whole(incident_id.strip().lower()):
        return found
    raise KubelapseError(
        f"There is no incident {incident_id!r} on record. 'kubelapse incidents --since 30d' lists them."
    )


def time_told(reader: Reader, incident: Incident, since: int | None, until: int | None) -> Interval:
    """By default, from shortly before it began until it closed."""
    values = incident.values
    start = values.since - _LEAD if since is None else since
    end = min((values.closed or reader.now) + 1 if until is None else until, reader.now + 1)
    if start >= end:
        raise UsageError("Since must be before until, and before the incident closed.")
    return Interval(start, end)


def _lasted(reader: Reader, incident: Incident) -> Interval:
    values = incident.values
    return Interval(values.since, max(values.clearSince or reader.now, values.since + 1))


def _hardest_hit(reader: Reader, incident: Incident) -> Sequence[Workload]:
    """At least one, if it has any."""
    first = worst_hit_first(incident.values)[:_MOST_WORKLOADS]
    filter, pods = filter_for(incident.cluster, first), Counter[Workload]()
    for dataset in REPLICATED_DATASETS if first else ():
        for row in RowHistory(reader, dataset, filter).last_known(incident.values.opened + 1):
            pods[row.workload] = (row.values and wanted_replicas(row.values)) or 0
    return first[: max(bisect_right(list(accumulate(map(pods.__getitem__, first))), _MOST_PODS), 1)]


def impact(reader: Reader, incident: Incident, workloads: Sequence[Workload]) -> Answer[Summary]:
    filter, affected = filter_for(incident.cluster, workloads), set(workloads)
    lasted = _lasted(reader, incident)
    extras = Extra.SCALING | Extra.DETAILS | Extra.LIVES
    if incident.values.type == workloads_gone.RULE.type:
        extras |= Extra.ABSENCE
    # The time before it says how many replicas a workload had that is gone.
    windows = [Interval(lasted.start - _LEAD, lasted.start), lasted]
    tallies = (
        tally
        for tally in (Tallier(reader, filter, extras).tallies(windows) if affected else ())
        if tally.workload in affected and tally.window == lasted
    )
    found = summed_up(tallies, (), IncidentCounter(reader, filter, lasted).until(lasted.end))
    ranked = sorted(found, key=lambda summary: 1 if summary.capacityShare is None else summary.capacityShare)
    return Answer(ranked, Observed(reader, INPUTS, filter, lasted))


def postmortem_of(
    reader: Reader,
    incident_id: str,
    filter: Filter,
    since: int | None = None,
    until: int | None = None,
    for_a_page: bool = False,
) -> Postmortem:
    """Raises if there is no such incident. `since` and `until` are those of its timeline."""
    incident = find_incident(reader, incident_id, filter)
    span = time_told(reader, incident, since, until)
    workloads = _hardest_hit(reader, incident) if for_a_page else incident.values.affected
    observed = Observed(reader, INPUTS, filter_for(incident.cluster, workloads), span)
    return Postmortem(
        incident,
        length_in_words(reader, incident.cluster, incident.values),
        workloads,
        impact(reader, incident, workloads),
        Answer(narrate_incident(reader, incident, workloads, span, filter), observed),
        reader.actions.sent_of(incident.id),
    )


def impact_in_words(summary: Summary) -> tuple[str, str, str, str]:
    """Its capacity, its lowest ready count, and how long it was short and down."""
    if summary.minutesDegraded is None:
        return ("unknown",) * 4
    short, down = (format_minutes(minutes) for minutes in (summary.minutesDegraded, summary.minutesDown))
    capacity = "none wanted" if summary.capacityShare is None else percent(summary.capacityShare)
    ready = "unknown" if summary.lowestReady is None else f"{summary.lowestReady:,}"
    # The controller takes a node that a taint rules out off what it wants, so that shows as no shortage.
    ready += f", and {summary.peakMisscheduled or 0:,} misscheduled" if summary.peakMisscheduled else ""
    return capacity, ready, short, down
