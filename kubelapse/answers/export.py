"""The answer of `kubelapse export`."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC
from itertools import chain

import msgspec

from kubelapse.answers.questions import ExportQuestion
from kubelapse.answers.reply import Reply
from kubelapse.answers.request import Request
from kubelapse.base.chunks import chunks
from kubelapse.base.errors import KubelapseError, UsageError
from kubelapse.base.labels import label_keys
from kubelapse.base.times import parse_allowance
from kubelapse.config.cadence import parse_step
from kubelapse.config.values import split_names
from kubelapse.exports.csv_format import csv_chunks
from kubelapse.history.resolver import find_workload
from kubelapse.history.tables.cells import Cells, read_cells
from kubelapse.history.tables.selection import Selection
from kubelapse.model.datasets.catalog import OPTIONS, dataset_named
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.summary import with_label_columns
from kubelapse.model.families import FAMILIES, WORKLOAD_DATASETS

_ROWS_IN_A_LINE = 500


def answer(request: Request, question: ExportQuestion) -> Reply[Iterator[tuple[str, int]]]:
    """The CSV in pieces, each with its number of rows. A bad question raises at once."""
    zone = request.chosen_zone or UTC
    return Reply(csv_chunks(table_of(question), cells_of(request, question), zone, question.excel))


def cells_as_json(request: Request, question: ExportQuestion) -> Iterator[bytes]:
    """A line with the columns' names, then lines of rows. Unlike CSV, it keeps every cell just as it is."""
    names = [column.name for column in table_of(question).columns]
    parts = chain([names], chunks(cells_of(request, question), _ROWS_IN_A_LINE))
    return (msgspec.json.encode(part) + b"\n" for part in parts)


def table_of(question: ExportQuestion) -> Dataset:
    return with_label_columns(dataset_named(question.dataset), _labels(question))


def _labels(question: ExportQuestion) -> tuple[str, ...]:
    return label_keys(split_names(question.labels))


def cells_of(request: Request, question: ExportQuestion) -> Iterator[Cells]:
    dataset, filter = dataset_named(question.dataset), replace(request.filter, node=question.node)
    if filter.namespaces and "namespace" not in OPTIONS[dataset]:
        raise UsageError(f"The rows of {dataset.name} have no namespace. Leave 'namespace' out.")
    if question.workload:
        # Where the dataset is a family's own, no other family's workload can be meant.
        own = [
            family.dataset for family in FAMILIES if dataset in (family.dataset, family.pods, family.evidence)
        ]
        try:
            workload = find_workload(
                request.reader, question.workload, question.kind, filter, None, own or WORKLOAD_DATASETS
            )
        except KubelapseError as error:
            raise UsageError(str(error)) from None
        filter = replace(filter, workload=workload)
    elif question.kind:
        raise UsageError("'kind' says which workload is meant. Give 'workload' too.")
    selection = Selection(
        dataset,
        filter,
        request.time(question.since),
        request.time(question.until),
        None if question.step is None else parse_step(question.step, request.chosen_zone or UTC),
        request.time(question.at),
        question.changed,
        tuple(question.where),
        question.incident,
        parse_allowance(question.grace),
        labels=_labels(question),
    )
    return read_cells(request.reader, selection, request.targets)
