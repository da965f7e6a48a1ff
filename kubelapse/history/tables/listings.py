"""The rows of the datasets that are worked out when asked for."""

from collections.abc import Callable, Iterable, Iterator
from typing import cast

from kubelapse.base.errors import UsageError
from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import to_json
from kubelapse.base.times import FOREVER
from kubelapse.history import search
from kubelapse.history.collecting import (
    conditions_in,
    history_start,
    listed_problem,
    observed_intervals,
    past_part,
    resource_statuses,
)
from kubelapse.history.comparison import differences
from kubelapse.history.figures.audit import audit_coverage
from kubelapse.history.figures.label_cells import with_label_cells
from kubelapse.history.figures.summary import summaries
from kubelapse.history.incidents.incident import Incident
from kubelapse.history.rows.placements import PlacementHistory
from kubelapse.history.story import narration, postmortem
from kubelapse.history.tables.selection import Selection
from kubelapse.history.tables.workload_listings import past_reasons, reasons, rollout_statuses
from kubelapse.history.workloads.node_states import NodeHealth, list_nodes
from kubelapse.history.workloads.scaling import autoscalers_at
from kubelapse.history.workloads.status import status_report
from kubelapse.model.datasets import listings
from kubelapse.model.datasets.fields import Dataset, Values
from kubelapse.model.datasets.placement import PlacementValues
from kubelapse.model.datasets.summary import SUMMARY, Summary
from kubelapse.model.datasets.workload_listings import PAST_REASONS, REASONS, ROLLOUT_STATUSES
from kubelapse.model.families import DAEMONSET_FAMILY, family_of
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


def _span(reader: Reader, selection: Selection) -> Interval:
    return past_part(
        reader, Interval(selection.since or 0, FOREVER if selection.until is None else selection.until)
    )


def _moment(reader: Reader, selection: Selection) -> int:
    return reader.now if selection.at is None else selection.at


def _workload(selection: Selection) -> Workload:
    """`Selection.check` has seen to it that there is one."""
    return cast("Workload", selection.filter.workload)


def _summary(reader: Reader, selection: Selection) -> Iterable[Summary]:
    if not selection.incident:
        return summaries(reader, selection.filter, selection.since, selection.until, selection.step)
    if (selection.since, selection.until, selection.step) != (None, None, None):
        raise UsageError("An incident's summary is of the time that it lasted. Give no range or step.")
    incident = postmortem.find_incident(reader, selection.incident, selection.filter)
    return postmortem.impact(reader, incident, incident.values.affected)


def _labelled_summary(reader: Reader, selection: Selection) -> Iterable[Values]:
    rows, span = _summary(reader, selection), Interval(selection.since or 0, selection.until or FOREVER)
    return (
        with_label_cells(reader, selection.filter, span, rows, selection.labels) if selection.labels else rows
    )


def _timeline(reader: Reader, selection: Selection) -> Iterable[listings.TimelineEntry]:
    filter, since, until = selection.filter, selection.since, selection.until
    if not selection.incident:
        start = min(history_start(reader, filter), reader.now - 1) if since is None else since
        return narration.narrate(reader, filter, _span(reader, selection._replace(since=start)))
    incident = postmortem.find_incident(reader, selection.incident, filter)
    span = postmortem.time_told(reader, incident, since, until)
    return narration.narrate_incident(reader, incident, incident.values.affected, span, filter)


def _audit(reader: Reader, selection: Selection) -> list[listings.CoverageGap]:
    daemonset = selection.filter.workload
    if not (daemonset and family_of(daemonset) is DAEMONSET_FAMILY):
        raise UsageError("Only a DaemonSet can be audited. Name one.")
    return audit_coverage(
        reader, daemonset, _span(reader, selection), selection.filter.selector, selection.grace
    ).gaps


def _statuses(reader: Reader, selection: Selection) -> Iterator[listings.WorkloadStatus]:
    moment = _moment(reader, selection)
    autoscalers = dict(autoscalers_at(reader, selection.filter, moment))
    for found in status_report(reader, selection.filter, moment, False).workloads:
        workload, values, counts, computed = (
            found.row.workload,
            found.row.values,
            found.counts,
            found.computed,
        )
        autoscaler = autoscalers.get(workload)
        yield listings.WorkloadStatus(
            *workload,
            state=found.health.state.value,
            detail=found.health.detail,
            changed=found.row.time,
            muted=found.is_muted,
            dataset=family_of(workload).dataset.name,
            wanted=counts.wanted if counts else None,
            available=counts.working if counts else None,
            updated=getattr(values, "updatedNumberScheduled", None),
            misscheduled=getattr(values, "numberMisscheduled", None),
            meantFor=computed.desiredNumberScheduled if computed else None,
            nodes=computed.nodes if computed else None,
            actual=getattr(values, "statusReplicas", None),
            scaledBy=getattr(values, "scaledBy", None),
            autoscalerMin=autoscaler.minReplicas if autoscaler else None,
            autoscalerMax=autoscaler.maxReplicas if autoscaler else None,
            autoscalerState=autoscaler.state if autoscaler else None,
        )


def _node_statuses(reader: Reader, selection: Selection) -> list[listings.NodeStatus]:
    moment, daemonset = _moment(reader, selection), selection.filter.workload
    if daemonset and family_of(daemonset) is not DAEMONSET_FAMILY:
        raise UsageError("Nodes are judged only by DaemonSets. Name one.")
    rows = PlacementHistory(reader, Filter(workload=daemonset)).state_at(moment) if daemonset else ()
    placed = {row.node: row.values for row in rows}
    nodes = list_nodes(reader, selection.filter, moment).nodes
    return [_node_status(health, placed.get(health.name)) for health in nodes]


def _node_status(health: NodeHealth, placed: PlacementValues | None) -> listings.NodeStatus:
    faults = {daemonset.path: state for daemonset, state in health.faults.items()}
    return listings.NodeStatus(
        health.cluster,
        health.name,
        condition=health.condition[1],
        problem=None if health.is_unknown else health.has_problem,
        faults=to_json(faults) if health.is_observed or faults else None,
        labels=to_json(health.labels),
        state=placed.shown_state if placed else None,
        reason=placed.reason if placed else None,
        detail=placed.detail if placed else None,
        restarted=bool(placed.restarts) if placed else None,
    )


def _resources(reader: Reader, selection: Selection) -> Iterator[listings.ListedResource]:
    moment = _moment(reader, selection)
    for found in resource_statuses(reader, selection.filter, moment, Interval(moment, moment + 1)):
        yield listings.ListedResource(*found[:3], to_json(found.namespaces), found.since)


def _mutes(reader: Reader, selection: Selection) -> Iterator[listings.ListedMute]:
    for mute in reader.actions.mutes:
        is_coming = selection.at is None and reader.now < mute.since < mute.until
        if is_coming or mute.is_active(_moment(reader, selection)):
            yield listings.ListedMute(
                mute.id,
                mute.since,
                mute.until,
                mute.covers,
                mute.reason,
                mute.author or None,
                mute.lifted_by or None,
            )


def _match(match: search.Match) -> listings.ListedMatch:
    if isinstance(match, Incident):
        values = match.values
        return listings.ListedMatch(
            match.cluster, "", "", "Incident", match.id, values.since, f"{match.title}. {values.cause}"
        )
    if isinstance(match, search.ReasonMatch):
        return listings.ListedMatch(*match.about, match.time, match.words)
    gone = "gone, perhaps earlier" if match.went_in_a_gap else ("gone" if match.deleted is not None else "")
    return listings.ListedMatch(*match.about, match.deleted, gone)


LISTINGS: dict[Dataset, Callable[[Reader, Selection], Iterable[Values]]] = {
    SUMMARY: _labelled_summary,
    listings.TIMELINE: _timeline,
    listings.AUDIT: _audit,
    listings.DIFFERENCES: lambda reader, asked: differences(reader, *_span(reader, asked), asked.filter),
    listings.OBSERVED: lambda reader, asked: observed_intervals(reader, asked.filter, _span(reader, asked)),
    listings.STATUSES: _statuses,
    listings.NODE_STATUSES: _node_statuses,
    ROLLOUT_STATUSES: lambda reader, asked: rollout_statuses(reader, _workload(asked), _span(reader, asked)),
    REASONS: lambda reader, asked: reasons(reader, _workload(asked), _moment(reader, asked)),
    PAST_REASONS: lambda reader, asked: past_reasons(reader, _workload(asked), _span(reader, asked)),
    listings.RESOURCES: _resources,
    listings.MUTES: _mutes,
    listings.PROBLEMS: lambda reader, asked: map(listed_problem, conditions_in(reader, asked.filter)),
    listings.MATCHES: lambda reader, asked: map(
        _match, search.search(reader, asked.filter, _span(reader, asked))
    ),
}
