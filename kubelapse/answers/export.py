"""The answer of `kubelapse export`."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC

from kubelapse.answers.questions import ExportQuestion
from kubelapse.answers.request import Asking
from kubelapse.base.times import parse_allowance
from kubelapse.config.cadence import parse_step
from kubelapse.exports.csv_format import csv_chunks
from kubelapse.history.tables.selection import Selection
from kubelapse.model.datasets.catalog import dataset_named


def export(asking: Asking, question: ExportQuestion) -> Iterator[tuple[str, int]]:
    """The CSV in pieces, each with its number of rows. A bad question raises at once."""
    querier, dataset, zone = asking.querier, dataset_named(question.dataset), asking.chosen_zone or UTC
    only = replace(asking.only, search=question.search, node=question.node)
    selection = Selection(
        dataset,
        querier.narrowed(only, dataset, question.workload, question.kind),
        asking.time(question.since),
        asking.time(question.until),
        None if question.step is None else parse_step(question.step, zone),
        asking.time(question.at),
        question.changed,
        tuple(question.where),
        question.incident,
        parse_allowance(question.grace),
    )
    return csv_chunks(dataset, querier.cells(selection), zone, question.excel)
