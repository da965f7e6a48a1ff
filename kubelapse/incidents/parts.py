"""A team's part of an incident. Access, filters, routes and partial backups all narrow an incident here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from kubelapse.base.caching import cached_by_size
from kubelapse.base.json_text import from_json, members_of, to_json
from kubelapse.base.labels import Selector, selects
from kubelapse.base.patterns import is_named
from kubelapse.base.words import capitalised, counted, joined
from kubelapse.incidents.endings import with_ending
from kubelapse.incidents.rules import RULES
from kubelapse.incidents.wording import MOST_SAID
from kubelapse.model.datasets.incident import IncidentValues, ListedCause, worst_severity
from kubelapse.model.datasets.incident_parts import Part
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload


def own_parts(incident: IncidentValues, filter: Filter, types: Sequence[str] = ()) -> list[Part]:
    """The parts of the workloads that the filter picks by namespace and labels, and of these types.

    A part that is about nodes alone comes along with any workload's.
    """
    if not filter.picks_workloads:
        return [part for part in incident.all_parts if not types or part.type in types]
    if not (picked := _picked(incident, filter)):
        return []
    parts = [
        part
        for part in incident.all_parts
        if (not types or part.type in types) and (not part.workload or part.workload in picked)
    ]
    return parts if any(part.workload for part in parts) else []


def _picked(incident: IncidentValues, filter: Filter) -> set[Workload]:
    """Most incidents are other teams', and their workloads are then not decoded."""
    places = _selected(incident.labels, filter.selector) if filter.selector else None
    namespaces = {name for name in (*incident.namespace_names, "") if is_named(name, filter.namespaces)}
    if places == [] or not namespaces:
        return set()
    affected = incident.affected
    return {
        workload
        for workload in (affected if places is None else map(affected.__getitem__, places))
        if workload.namespace in namespaces
        and (not filter.namespace_selector or filter.allows_namespace(workload))
    }


@cached_by_size(lambda labels, _: len(labels))
def _selected(labels: str, selector: Selector) -> list[int]:
    """The places of those that match."""
    return [at for at, own in enumerate(members_of(labels)) if selects(selector, own)]


def part_of(incident: IncidentValues, filter: Filter, counts_others: bool = True) -> IncidentValues:
    """What someone who looks through the filter sees. One that is about no workload is everyone's."""
    if not filter.picks_workloads:
        return incident
    parts = own_parts(incident, filter) if incident.has_workloads else incident.all_parts
    own = narrowed(incident, [_naming_no_others(part, filter) for part in parts], counts_others)
    return with_own_times(own, parts)


def _naming_no_others(part: Part, filter: Filter) -> Part:
    """What holds up a node's drain is in some namespace."""
    named = ("",) if part.mentions is None else part.mentions
    if part.workload or all(is_named(name, filter.namespaces) for name in named):
        return part
    reason = "the details are left out, since they may name other namespaces"
    return part._replace(reason=reason, advice="", command="", mentions=())


def with_own_times(own: IncidentValues, parts: Iterable[Part]) -> IncidentValues:
    """A team's part begins when its own trouble does, however long the others have had theirs."""
    parts = [part for part in parts if part.workload]
    since = max(own.since, min((part.since for part in parts), default=0))
    opened = max(own.opened, min((part.joined for part in parts), default=0))
    return own if (since, opened) == (own.since, own.opened) else own._replace(since=since, opened=opened)


def by_namespace(parts: Iterable[Part]) -> dict[str, list[Part]]:
    """The parts that are about nodes alone come along with each namespace, or else stand under ""."""
    groups, of_nodes = defaultdict[str, list[Part]](list), list[Part]()
    for part in parts:
        (groups[part.workload.namespace] if part.workload else of_nodes).append(part)
    return {name: own + of_nodes for name, own in groups.items()} or ({"": of_nodes} if of_nodes else {})


def narrowed(whole: IncidentValues, parts: Sequence[Part], counts_others: bool = True) -> IncidentValues:
    """The incident with only these parts, in words that name no other workload. With none, it is blank."""
    if not parts:
        return blank(whole)
    if len(parts) == len(whole.all_parts) and set(parts) == set(whole.all_parts):
        return whole
    workloads = {part.workload for part in parts}
    labels = {workload: text for workload, text in whole.labels_by_workload.items() if workload in workloads}
    types, others = {part.type for part in parts}, len(whole.affected) - len(labels)
    also = (
        f"The same cause also hits {counted(others, 'other workload')}." if others and counts_others else ""
    )
    own = {workload.namespace for workload in labels}
    return (
        whole.with_acknowledgements(whole.acknowledgements, lambda name, _: not name or name in own)
        ._replace(
            type=whole.type
            if whole.type in types
            else next(rule.type for rule in RULES if rule.type in types),
            severity=worst_severity(parts),
            cause=with_ending(joined(" ", cause_of(parts), also), whole.ending),
            causes=whole.causes and _own_causes(whole.causes, " ".join({part.reason for part in parts})),
        )
        .with_members(labels, parts)
    )


def blank(whole: IncidentValues) -> IncidentValues:
    opened, closed, type, severity = whole[:4]
    return IncidentValues(opened, closed, type, severity, "", "[]", "[]", "[]", whole.since, whole.clearSince)


def cause_of(parts: Iterable[Part]) -> str:
    """The commonest of their reasons, as a sentence."""
    weights = Counter[str]()
    for part in parts:
        weights[part.reason] += len(part.nodes) or 1
    commonest = sorted(filter(None, weights), key=lambda reason: (-weights[reason], reason))
    said = "; ".join(commonest[:MOST_SAID] + (["and more"] if len(commonest) > MOST_SAID else []))
    return said and f"{capitalised(said.rstrip('.'))}."


def _own_causes(causes: str, reasons: str) -> str:
    """A detail that the own parts do not give can name what belongs to others."""
    listed = from_json(causes, list[ListedCause])
    own = [cause for cause in listed if (cause["detail"] or "") in reasons]
    return to_json(own or [ListedCause(reason=cause["reason"], detail=None) for cause in listed[:1]])
