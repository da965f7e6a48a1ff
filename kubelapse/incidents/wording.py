"""An incident in words for people. They are made when it is read, so they fit any part of it and any time."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from kubelapse.base.caching import cached_by_size
from kubelapse.base.json_text import to_json
from kubelapse.base.times import format_time
from kubelapse.base.words import capitalised, counted, first_listed, joined, listed
from kubelapse.incidents.rule import Rule
from kubelapse.incidents.rules import RULES, RULES_BY_TYPE
from kubelapse.model.causes.briefs import NODE_NOT_READY, briefs_of
from kubelapse.model.datasets.incident import (
    SEVERITY_RANK,
    IncidentValues,
    IncidentWords,
    ListedNote,
    Severity,
    decoded_parts,
)
from kubelapse.model.datasets.incident_parts import Part
from kubelapse.model.workload import Workload, distinct_names

# Of different causes, changes, pieces of advice and commands.
MOST_SAID = 3
_MOST_NAMED = 10
# In the present for one and for several, and then in the past.
_VERBS = {
    "is": ("is", "are", "was", "were"),
    "has": ("has", "have", "had", "had"),
    "keeps": ("keeps", "keep", "kept", "kept"),
    "cannot": ("cannot", "cannot", "could not", "could not"),
}
_DOWN, _SHORT, _AFFECTED = "{is} down", "{is} short", "{is} affected"
_ORDER = {rule.type: at for at, rule in enumerate(RULES)}


class _Hit(NamedTuple):
    """The workloads of which the same is said, each with its worst part, and the worst hit first."""

    predicate: str
    worst: dict[Workload, Part]
    nodes: set[str]


class _Summary(NamedTuple):
    """What an incident's parts come to, in whatever tense. Everything in it has the worst first."""

    workloads: Sequence[Workload]
    names: Mapping[Workload, str]
    hits: Sequence[_Hit]
    change: str
    advice: str
    commands: str
    runbook: str


@cached_by_size(lambda _, values: values.size)
def words_for(cluster: str, values: IncidentValues) -> IncidentWords:
    summary, made = _summary(values.parts, values.workloadRefs, values.nodes), values.acknowledgements
    wording = _Wording(cluster, values, summary)
    notes = [
        ListedNote(time=format_time(time), author=author, text=note) for time, author, note, _ in made if note
    ]
    return IncidentWords(
        wording.title(),
        wording.impact(),
        summary.change,
        "" if values.is_over else summary.advice,
        "[]" if values.is_over else summary.commands,
        summary.runbook,
        made[-1].author if made else None,
        to_json(notes),
    )


@cached_by_size(lambda *texts: sum(map(len, texts)))
def _summary(packed_parts: str, workload_refs: str, nodes: str) -> _Summary:
    parts = sorted(decoded_parts(packed_parts, workload_refs, nodes), key=_worst_first)
    workloads = list(dict.fromkeys(part.workload for part in parts if part.workload))

    def first_few(field: str) -> list[str]:
        return list(dict.fromkeys(filter(None, map(attrgetter(field), parts))))[:MOST_SAID]

    return _Summary(
        workloads,
        distinct_names(workloads, with_cluster=False),
        _hits(parts),
        " ".join(first_few("change")),
        " ".join(first_few("advice")),
        to_json(first_few("command")),
        next(iter(first_few("runbook")), ""),
    )


def worst_hit_first(values: IncidentValues) -> Sequence[Workload]:
    return _summary(values.parts, values.workloadRefs, values.nodes).workloads


def cause_in_brief(values: IncidentValues) -> str:
    """A few words that incidents with the same kind of cause share."""
    return capitalised(next(iter(briefs_of(values.causes)), RULES_BY_TYPE[values.type].brief))


class _Wording:
    def __init__(self, cluster: str, values: IncidentValues, summary: _Summary) -> None:
        self._cluster, self._is_past = cluster, values.is_over
        self._hits, self._names = summary.hits, summary.names
        self._nodes, briefs = values.node_names, briefs_of(values.causes)
        self._brief = next(iter(briefs), "")
        rule = RULES_BY_TYPE[values.type]
        # What is said of the nodes or the cluster, where they are the cause.
        self._lead = rule.predicate if rule.is_about_place else ""
        if self._nodes and NODE_NOT_READY in briefs and (rule.leaves_nodes_to_workloads or not self._lead):
            self._lead, self._brief = "{is} not ready", ""

    def title(self) -> str:
        where = f" in {self._cluster}"
        if self._lead:
            lead = self._of_place(_nodes_in_short(self._nodes))
            return joined(": ", lead + where if self._nodes else lead, self._in_short() or self._brief)
        if not self._hits:
            return f"an incident{where}"
        if len(self._names) > 1:
            return (
                f"{capitalised(self._brief)}{where}: {self._in_short()}"
                if self._brief
                else self._in_short() + where
            )
        said = self._said(self._hits[0], _nodes_in_short(self._hits[0].nodes))
        return joined(": ", said + where, self._brief)

    def impact(self) -> str:
        if self._lead:
            lead = self._of_place(_nodes_in_words(self._nodes))
            there = "that node" if len(self._nodes) == 1 else "those nodes"
            said = [
                lead,
                *(self._said(hit, there if len(hit.nodes) == len(self._nodes) else "") for hit in self._hits),
            ]
        else:
            said = [self._said(hit) for hit in self._hits]
        return " ".join(f"{sentence}." for sentence in said)

    def _of_place(self, nodes: str) -> str:
        subject = nodes or self._cluster
        return f"{subject} {self._conjugated(self._lead, len(self._nodes))}"

    def _said(self, hit: _Hit, nodes: str = "") -> str:
        """With each workload's count, where it has one."""
        predicate = self._conjugated(hit.predicate, len(hit.worst), nodes or _nodes_in_words(hit.nodes))
        if len(hit.worst) == 1:
            [(workload, part)] = hit.worst.items()
            return joined(" ", self._names[workload], predicate, _count(part))
        names = (joined(" ", self._names[workload], _count(part)) for workload, part in hit.worst.items())
        return f"{first_listed(names, len(hit.worst), _MOST_NAMED)} {predicate}"

    def _in_short(self) -> str:
        """`pay/redis is down, 2 more are short`."""
        if not self._hits:
            return ""
        [(first, workloads), *others] = _merged(self._hits)
        names = first_listed(map(self._names.__getitem__, workloads), len(workloads), 1)
        said = f"{names} {self._conjugated(first, len(workloads), _nodes_in_short(self._hits[0].nodes))}"
        if not (more := sum(len(workloads) for _, workloads in others)):
            return said
        return f"{said}, {more:,} more {self._conjugated(_AFFECTED if others[1:] else others[0][0], more)}"

    def _conjugated(self, predicate: str, subjects: int, nodes: str = "") -> str:
        form = (2 if self._is_past else 0) + (1 if subjects > 1 else 0)
        verbs = {verb: forms[form] for verb, forms in _VERBS.items()}
        return predicate.format(**verbs, nodes=nodes or "some nodes", on_nodes=nodes and f" on {nodes}")


@lru_cache(maxsize=256)
def _standing(type: str, severity: str, is_counted: bool) -> tuple[str, Rule]:
    """What is said of such a part."""
    rule = RULES_BY_TYPE[type]
    if rule.is_shortage and severity == Severity.CRITICAL:
        return _DOWN, rule
    return _SHORT if is_counted else rule.predicate, rule


def _worst_first(part: Part) -> tuple[object, ...]:
    predicate, rule = _standing(part.type, part.severity, bool(part.pods))
    working, wanted = part.pods or (1, 1)
    # In a drain, it is the node's own part that knows what holds it.
    is_incidental = rule.is_about_place and bool(part.workload)
    return (
        predicate != _DOWN,
        SEVERITY_RANK[part.severity],
        is_incidental,
        working / (wanted or 1),
        _ORDER[part.type],
        -len(part.nodes),
    )


def _hits(parts: Sequence[Part]) -> list[_Hit]:
    hits: dict[str, _Hit] = {}
    said_of: dict[Workload, str] = {}
    for part in parts:
        predicate, rule = _standing(part.type, part.severity, bool(part.pods))
        workload = None if rule.is_about_place else part.workload
        if workload and said_of.setdefault(workload, predicate) == predicate:
            if not (hit := hits.get(predicate)):
                hit = hits[predicate] = _Hit(predicate, {}, set())
            hit.worst.setdefault(workload, part)
            hit.nodes.update(part.nodes)
    return list(hits.values())


def _merged(hits: Sequence[_Hit]) -> list[tuple[str, list[Workload]]]:
    """A title has no room to tell one family's shortage from another's."""
    merged = defaultdict[str, list[Workload]](list)
    for predicate, worst, _ in hits:
        rule = RULES_BY_TYPE[next(iter(worst.values())).type]
        merged[_SHORT if rule.is_shortage and predicate != _DOWN else predicate] += worst
    return list(merged.items())


def _nodes_in_short(nodes: Collection[str]) -> str:
    return counted(len(nodes), "node") if len(nodes) > 2 else listed(nodes)


def _nodes_in_words(nodes: Collection[str]) -> str:
    return f"{_nodes_in_short(nodes)} ({listed(nodes)})" if len(nodes) > 2 else listed(nodes)


def _count(part: Part) -> str:
    return "({:,} of {:,})".format(*part.pods) if part.pods else ""
