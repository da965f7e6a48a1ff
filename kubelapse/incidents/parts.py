"""A team's part of an incident. Access, filters, routes and partial backups all narrow an incident here."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from kubelapse.base.json_text import from_json, to_json
from kubelapse.base.labels import selects
from kubelapse.base.words import counted, joined
from kubelapse.incidents.endings import with_ending
from kubelapse.incidents.messages import MOST_SAID, opening_sentence
from kubelapse.incidents.rules import RULES
from kubelapse.model.datasets.incident import IncidentValues, ListedCause, Part, worst_severity
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload


def own_parts(incident: IncidentValues, filter: Filter, types: Sequence[str] = ()) -> list[Part]:
    """The parts of the workloads that the filter picks by namespace and labels, and of these types.

    A part that is about nodes alone comes along with any workload's.
    """
    labels = incident.labels_by_workload if filter.selector else {}

    def is_picked(workload: Workload) -> bool:
        return filter.allows_namespace(workload) and selects(filter.selector, labels.get(workload, "{}"))

    parts = [
        part
        for part in incident.all_parts
        if (not types or part.type in types) and (not part.workload or is_picked(part.workload))
    ]
    return parts if not filter.picks_workloads or any(part.workload for part in parts) else []


def part_of(incident: IncidentValues, filter: Filter) -> IncidentValues:
    """What someone who looks through the filter sees. One that is about no workload is everyone's."""
    if not (filter.picks_workloads and incident.affected):
        return incident
    return narrowed(incident, own_parts(incident, filter))


def by_namespace(parts: Iterable[Part]) -> dict[str, list[Part]]:
    """The parts that are about nodes alone come along with each namespace, or else stand under ""."""
    groups, of_nodes = defaultdict[str, list[Part]](list), list[Part]()
    for part in parts:
        (groups[part.workload.namespace] if part.workload else of_nodes).append(part)
    return {name: own + of_nodes for name, own in groups.items()} or ({"": of_nodes} if of_nodes else {})


def narrowed(whole: IncidentValues, parts: Sequence[Part]) -> IncidentValues:
    """The incident with only these parts, in words that name no other workload. With none, it is blank."""
    if len(parts) == len(whole.all_parts):
        return whole
    if not parts:
        return whole._replace(cause="", causes=None).with_members({}, parts)
    workloads = {part.workload for part in parts}
    labels = {workload: text for workload, text in whole.labels_by_workload.items() if workload in workloads}
    by_type = {
        rule.type: own for rule in RULES if (own := [part for part in parts if part.type == rule.type])
    }
    reasons, others = [part.reason for part in parts], len(whole.affected) - len(labels)
    cause = joined(
        " ",
        opening_sentence(by_type, {node for part in parts for node in part.nodes}, reasons),
        f"The same cause also hits {counted(others, 'other workload')}." if others else "",
        *sorted({part.advice for part in parts} - {""})[:MOST_SAID],
    )
    return whole._replace(
        type=whole.type if whole.type in by_type else next(iter(by_type)),
        severity=worst_severity(parts),
        cause=with_ending(cause, whole.ending),
        causes=whole.causes and _own_causes(whole.causes, " ".join(set(reasons))),
    ).with_members(labels, parts)


def _own_causes(causes: str, reasons: str) -> str:
    """A detail that the own parts do not give can name what belongs to others."""
    listed = from_json(causes, list[ListedCause])
    own = [cause for cause in listed if (cause["detail"] or "") in reasons]
    return to_json(own or [ListedCause(reason=cause["reason"], detail=None) for cause in listed[:1]])
