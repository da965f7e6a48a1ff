"""The answer of `kubelapse audit`."""

from collections.abc import Iterator

from kubelapse.answers.printout import Printout, Table
from kubelapse.answers.questions import AuditQuestion
from kubelapse.answers.request import Asking
from kubelapse.base.labels import parse_selector
from kubelapse.base.times import format_minutes, parse_allowance
from kubelapse.exports.csv_format import csv_chunks
from kubelapse.history.figures.audit import Audit
from kubelapse.model.datasets.listings import AUDIT


def audit(asking: Asking, question: AuditQuestion) -> Printout:
    selector, allowance = parse_selector(question.nodes), parse_allowance(question.grace)
    daemonset = asking.querier.find_ever(question.name.strip(), "DaemonSet", asking.only)
    found = asking.querier.audit(
        daemonset, asking.past_range(question.since, question.until), selector, allowance
    )
    notes = [*found.notes, str(found.observed)]
    if question.output == "json":
        return Printout(json=found.to_json(), notes=notes)
    if question.output == "csv":
        return Printout(document="".join(text for text, _ in csv_chunks(AUDIT, found.gaps)), notes=notes)
    return Printout(list(_blocks(asking, found)), notes=notes)


def _blocks(asking: Asking, found: Audit) -> Iterator[str | Table]:
    start, end = map(asking.written, found.span)
    yield (
        found.daemonset.path
        + f" in {found.daemonset.cluster}" * asking.has_many_clusters
        + f", from {start} to {end}"
    )
    yield from (found.verdict, "")
    yield Table(
        ["", "TOTAL", "COVERED", "UNCOVERED", "NOT OBSERVED"], [["node-minutes", *found.minutes_in_words]]
    )
    yield from ("", f"Wait on new nodes: {found.waits.in_words('node') or 'none was seen to join'}.")
    if found.gaps:
        rows = [
            [
                node,
                asking.written(since),
                asking.written(until),
                format_minutes(minutes),
                ": ".join(filter(None, (reason, detail))),
            ]
            for node, since, until, reason, detail, minutes in found.gaps
        ]
        yield from ("", Table(["NODE", "FROM", "TO", "FOR", "WHY"], rows))
