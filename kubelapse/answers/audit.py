"""The answer of `kubelapse audit`."""

from collections.abc import Iterator
from typing import Annotated as A
from typing import NamedTuple

from kubelapse.answers.printout import Table
from kubelapse.answers.questions import AuditQuestion
from kubelapse.answers.reply import Reply
from kubelapse.answers.request import Request
from kubelapse.base.labels import parse_selector
from kubelapse.base.times import MINUTE, SECOND, format_minutes, parse_allowance
from kubelapse.base.words import joined
from kubelapse.exports.csv_format import csv_chunks
from kubelapse.history.figures.audit import Audit, audit_coverage
from kubelapse.history.resolver import find_workload
from kubelapse.history.rows.observed import Unobserved
from kubelapse.model.datasets.fields import INLINE, Time
from kubelapse.model.datasets.listings import AUDIT, CoverageGap
from kubelapse.model.workload import Workload


class NodeMinutes(NamedTuple):
    total: float
    covered: float
    uncovered: float
    unobserved: float


class NewNodeWaits(NamedTuple):
    # It hides the method of that name that every tuple has.
    count: int  # type: ignore[assignment]
    medianSeconds: float | None
    p95Seconds: float | None
    worstSeconds: float | None
    unfinished: int
    unobserved: int


class AuditAnswer(NamedTuple):
    nodeMinutes: NodeMinutes
    gaps: list[CoverageGap]
    everywhere: bool | None
    nodes: int
    forgivenNodeMinutes: float
    newNodeWaits: NewNodeWaits
    notes: list[str]
    start: Time
    end: Time
    daemonset: A[Workload, INLINE]
    unobserved: list[Unobserved]


def answer(request: Request, question: AuditQuestion) -> Reply[AuditAnswer]:
    selector, allowance = parse_selector(question.nodes), parse_allowance(question.grace)
    daemonset = find_workload(request.reader, question.name, "DaemonSet", request.filter)
    span = request.past_range(question.since, question.until)
    found = audit_coverage(request.reader, daemonset, span, selector, allowance)
    waits = found.waits
    median, p95, worst = (length and length / SECOND for length in waits.figures.values())
    return Reply(
        AuditAnswer(
            NodeMinutes(**found.node_minutes),
            found.gaps,
            found.was_everywhere,
            found.nodes,
            round(found.times["forgiven"] / MINUTE, 5),
            NewNodeWaits(len(waits.lengths), median, p95, worst, waits.unfinished, waits.unobserved),
            found.notes,
            *found.span,
            daemonset,
            found.observed.unobserved,
        ),
        [*found.notes, str(found.observed)],
        lambda: _tables(request, found),
        lambda: "".join(text for text, _ in csv_chunks(AUDIT, found.gaps)),
    )


def _tables(request: Request, found: Audit) -> Iterator[str | Table]:
    start, end = map(request.written, found.span)
    yield f"{request.path_of(found.daemonset)}, from {start} to {end}"
    yield from (found.verdict, "")
    yield Table(
        ["", "TOTAL", "COVERED", "UNCOVERED", "NOT OBSERVED"], [["node-minutes", *found.minutes_in_words]]
    )
    yield from ("", f"Wait on new nodes: {found.waits.in_words('node') or 'none was seen to join'}.")
    if found.gaps:
        rows = [
            [
                node,
                request.written(since),
                request.written(until),
                format_minutes(minutes),
                joined(": ", reason, detail),
            ]
            for node, since, until, reason, detail, minutes in found.gaps
        ]
        yield from ("", Table(["NODE", "FROM", "TO", "FOR", "WHY"], rows))
