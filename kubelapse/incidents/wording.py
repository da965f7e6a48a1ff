"""An incident in words for people. They are made when it is read, so they fit any part of it and any time."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from kubelapse.base.caching import cached_by_size
from kubelapse.base.json_text import to_json
from kubelapse.base.times import format_time
from kubelapse.base.words import capitalised, counted, joined, listed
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


@cached_by_size(lambda _, values: values.size)
def words_for(cluster: str, values: IncidentValues) -> IncidentWords:
    made = values.acknowledgements
    notes = [
        ListedNote(time=format_time(time), author=author, text=note) for time, author, note, _ in made if note
    ]
    return _of_parts(cluster, values)._replace(
        acknowledgedBy=made[-1].author if made else None, notes=to_json(notes)
    )


def _ranked_parts(values: IncidentValues) -> Sequence[Part]:
    """Worst first. A page words an incident in several tenses, and sorts its parts once."""
    return _ranked(values.parts, values.workloadRefs, values.nodes)


@cached_by_size(lambda *texts: sum(map(len, texts)))
def _ranked(parts: str, workloads: str, nodes: str) -> Sequence[Part]:
    return sorted(decoded_parts(parts, workloads, nodes), key=_worst_first)


def _of_parts(cluster: str, values: IncidentValues) -> IncidentWords:
    parts = _ranked_parts(values)
    wording = _Wording(cluster, values, parts)
    changes = " ".join(_first_few(part.change for part in parts))
    runbook = next((part.runbook for part in parts if part.runbook), "")
    if values.is_over:
        return IncidentWords(wording.title(), wording.impact(), changes, "", "[]", runbook)
    advice = _first_few(part.advice for part in parts)
    commands = to_json(_first_few(part.command for part in parts))
    return IncidentWords(wording.title(), wording.impact(), changes, " ".join(advice), commands, runbook)


def worst_hit_first(values: IncidentValues) -> list[Workload]:
    parts = _ranked_parts(values)
    return list(dict.fromkeys(part.workload for part in parts if part.workload))


def cause_in_brief(values: IncidentValues) -> str:
    """A few words that incidents with the same kind of cause share."""
    return capitalised(next(iter(briefs_of(values.causes)), RULES_BY_TYPE[values.type].brief))


class _Wording:
    def __init__(self, cluster: str, values: IncidentValues, parts: Sequence[Part]) -> None:
        self._cluster, self._is_past = cluster, values.is_over
        self._hits = _hits(parts)
        self._names = distinct_names(values.affected, with_cluster=False)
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
        names = [joined(" ", self._names[workload], _count(part)) for workload, part in hit.worst.items()]
        return f"{listed(names, _MOST_NAMED, keep_order=True)} {predicate}"

    def _in_short(self) -> str:
        """`pay/redis is down, 2 more are short`."""
        if not self._hits:
            return ""
        [(first, workloads), *others] = _merged(self._hits)
        names = listed(map(self._names.__getitem__, workloads), 1, keep_order=True)
        said = f"{names} {self._conjugated(first, len(workloads), _nodes_in_short(self._hits[0].nodes))}"
        if not (more := sum(len(workloads) for _, workloads in others)):
            return said
        return f"{said}, {more:,} more {self._conjugated(_AFFECTED if others[1:] else others[0][0], more)}"

    def _conjugated(self, predicate: str, subjects: int, nodes: str = "") -> str:
        form = (2 if self._is_past else 0) + (1 if subjects > 1 else 0)
        verbs = {verb: forms[form] for verb, forms in _VERBS.items()}
        return predicate.format(**verbs, nodes=nodes or "some nodes", on_nodes=nodes and f" on {nodes}")


def _predicate(rule: Rule, part: Part) -> str:
    if rule.is_shortage and part.severity == Severity.CRITICAL:
        return _DOWN
    return _SHORT if part.pods else rule.predicate


def _worst_first(part: Part) -> tuple[object, ...]:
    is_down = _predicate(RULES_BY_TYPE[part.type], part) == _DOWN
    working, wanted = part.pods or (1, 1)
    # In a drain, it is the node's own part that knows what holds it.
    is_incidental = bool(part.workload) and RULES_BY_TYPE[part.type].is_about_place
    share = working / max(wanted, 1)
    return (
        not is_down,
        SEVERITY_RANK[part.severity],
        is_incidental,
        share,
        _ORDER[part.type],
        -len(part.nodes),
    )


def _hits(parts: Sequence[Part]) -> list[_Hit]:
    hits: dict[str, _Hit] = {}
    said_of: dict[Workload, str] = {}
    for part in parts:
        rule = RULES_BY_TYPE[part.type]
        if part.workload and not rule.is_about_place:
            predicate = _predicate(rule, part)
            if said_of.setdefault(part.workload, predicate) == predicate:
                hit = hits.setdefault(predicate, _Hit(predicate, {}, set()))
                hit.worst.setdefault(part.workload, part)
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


def _first_few(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))[:MOST_SAID]
