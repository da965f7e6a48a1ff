"""Gets any question's answer as plain values, from a store or from a running kubelapse."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, tzinfo
from itertools import islice
from typing import NamedTuple

from markupsafe import Markup

from kubelapse.answers.export import cells_of, table_of
from kubelapse.answers.printout import Printout
from kubelapse.answers.questions import (
    ExportQuestion,
    IncidentsQuestion,
    Question,
    StatusQuestion,
    TimelineQuestion,
)
from kubelapse.answers.remote import Remote
from kubelapse.answers.reply import printout_of
from kubelapse.answers.request import Request
from kubelapse.assistants.results import MOST_MEMBERS, Found
from kubelapse.base.times import format_time, parse_zone
from kubelapse.history.figures.targets import Targets
from kubelapse.history.tables.cells import Cells
from kubelapse.model.datasets.catalog import OPTIONS, dataset_named
from kubelapse.model.datasets.fields import Kind
from kubelapse.store.reader import Reader


class Local(NamedTuple):
    """Answers from a reader as `Remote` does from a server."""

    reader: Reader
    zone: tzinfo | None
    targets: Targets

    def printout(self, question: Question) -> Printout:
        return printout_of(self._request(question), question)

    def cells(self, question: ExportQuestion, columns: Sequence[str]) -> Iterator[Cells]:
        return cells_of(self._request(question), question)

    def _request(self, question: Question) -> Request:
        return Request(self.reader, question, self.zone, self.targets)


Source = Local | Remote


def ask(source: Source, question: Question) -> Found:
    if isinstance(question, ExportQuestion):
        return _rows(source, question)
    printout = source.printout(question)
    return Found(_lines(printout.document) if printout.json is None else printout.json, printout.notes)


def _lines(document: str) -> list[str]:
    if not document.startswith("<!DOCTYPE html>"):
        return document.splitlines()
    # Most of a page is styles. Its values are escaped, so every "<" begins a tag.
    spaced = re.sub(r"</t[dh]>", " | ", document.partition("</head>")[2]).replace("<", " <")
    lines = (Markup(part).striptags().strip(" |") for part in re.split(r"</(?:tr|h\d|p)>", spaced))
    return list(filter(None, lines))


def _rows(source: Source, question: ExportQuestion) -> Found:
    columns = table_of(question).columns
    names = tuple(column.name for column in columns)
    zone = parse_zone(question.timezone) if question.timezone else UTC
    rows = [
        tuple(
            format_time(cell, zone) if column.kind is Kind.TIME and isinstance(cell, int) else cell
            for column, cell in zip(columns, row, strict=True)
        )
        for row in islice(source.cells(question, names), MOST_MEMBERS)
    ]
    notes = source.printout(_about_the_same_time(question)).notes
    return Found({"columns": names, "rows": rows}, notes, may_have_more=len(rows) == MOST_MEMBERS)


def _about_the_same_time(export: ExportQuestion) -> Question:
    """An export has no notes. Those of this question say what was not observed."""
    question: Question
    if export.incident:
        question = TimelineQuestion(
            incident=export.incident, since=export.since, until=export.until, partial=True
        )
    elif export.at or "since" not in OPTIONS[dataset_named(export.dataset)]:
        question = StatusQuestion(at=export.at)
    else:
        question = IncidentsQuestion(since=export.since, until=export.until or "now", partial=True)
    question.clusters, question.namespaces = export.clusters, export.namespaces
    question.timezone = export.timezone
    return question
