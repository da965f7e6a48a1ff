"""From what a user typed to the workload or node that is meant. Every way of asking comes through here."""

from collections.abc import Sequence
from dataclasses import replace

from kubelapse.base.errors import KubelapseError, UsageError, suggest
from kubelapse.base.intervals import Interval
from kubelapse.base.patterns import is_pattern
from kubelapse.base.times import format_time
from kubelapse.base.words import joined, listed
from kubelapse.history.rows.observed import Observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.kube.watching.namespace_patterns import LIST_NAMESPACES
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.namespace import NAMESPACES
from kubelapse.model.datasets.node import NODES
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


def check_filter(reader: Reader, filter: Filter) -> None:
    """Raises for a filter that could match nothing, where an empty answer would mislead."""
    for name in filter.clusters:
        if name not in reader.clusters:
            raise UsageError(f"The store has no cluster {name!r}. {suggest(name, reader.clusters)}")
    for name in filter.namespaces:
        if not (is_pattern(name) or reader.access.allows_namespace(name)):
            only = f", only {listed(reader.access.namespaces)}" if reader.access.namespaces else ""
            raise UsageError(f"The namespace {name!r} is not shown here{only}.")
    if filter.namespace_selector and reader.clusters and not reader.sources_of(NAMESPACES, filter.clusters):
        raise KubelapseError(
            "No namespace's labels are on record, so a namespace selector matches nothing. "
            f"Grant {LIST_NAMESPACES}."
        )


def named(
    reader: Reader,
    text: str,
    kind: str,
    filter: Filter,
    moment: int | None = None,
    datasets: Sequence[Dataset] = WORKLOAD_DATASETS,
) -> list[Workload]:
    """What NAMESPACE/NAME or NAME can mean, among what the filter allows at the moment, or else at any time.

    `kind` is KIND, KIND.GROUP or empty. The first dataset with the name wins, as does a built-in kind.
    """
    found: list[Workload] = []
    for history in _histories(reader, text, filter, datasets):
        existing = (
            history.workloads(0) if moment is None else [row.workload for row in history.state_at(moment)]
        )
        own = sorted({workload for workload in existing if _is_meant(workload, text, kind)})
        exact = {workload.cluster for workload in own if workload.full_kind.lower() == kind.lower()}
        taken = {workload[:2] for workload in found}
        found += (
            workload
            for workload in own
            if workload[:2] not in taken
            if workload.cluster not in exact or workload.full_kind.lower() == kind.lower()
        )
    return found


def find_workload(
    reader: Reader,
    text: str,
    kind: str,
    filter: Filter,
    moment: int | None = None,
    datasets: Sequence[Dataset] = WORKLOAD_DATASETS,
) -> Workload:
    """As `named`, but it raises unless there is exactly one."""
    match named(reader, text, kind, filter, moment, datasets):
        case [workload]:
            return workload
        case []:
            raise KubelapseError(_why_not_found(reader, text, kind, filter, moment, datasets))
        case several:
            choices = listed(f"the {found.full_kind} {found.path} in {found.cluster}" for found in several)
            raise UsageError(
                f"{text!r} names several: {choices}. Write NAMESPACE/NAME, and give --kind or --cluster."
            )


def find_node(reader: Reader, name: str, filter: Filter) -> Workload:
    match named(reader, name, "", Filter(filter.clusters), datasets=[NODES]):
        case [node]:
            return node
        case []:
            unknown = Observed(reader, [NODES], filter, reader.now)
            raise KubelapseError(f"There is no node {name!r} on record. {unknown}".strip())
        case several:
            clusters = listed(node.cluster for node in several)
            raise UsageError(f"{clusters} each have a node {name!r}. Give --cluster.")


def _histories(reader: Reader, text: str, filter: Filter, datasets: Sequence[Dataset]) -> list[RowHistory]:
    """The name alone picks. Labels and a search narrow lists, and hide nothing that is asked for by name."""
    by_name = replace(filter, names=(text, text.rpartition("/")[2]), selector=(), search="", node=None)
    return [RowHistory(reader, dataset, by_name) for dataset in datasets]


def _is_meant(workload: Workload, text: str, kind: str) -> bool:
    return text in (workload.path, workload.name) and workload.is_of_kind(kind)


def _why_not_found(
    reader: Reader, text: str, kind: str, filter: Filter, moment: int | None, datasets: Sequence[Dataset]
) -> str:
    if moment is not None and named(reader, text, kind, filter, None, datasets):
        deletions = [
            (row, history)
            for history in _histories(reader, text, filter, datasets)
            for row in history.deletions(Interval(0, moment + 1))
            if _is_meant(row.workload, text, kind)
        ]
        if not deletions:
            unknown = Observed(reader, datasets, filter, moment)
            absent = f"{text} was not on record at {format_time(moment)}. Choose another time with --at."
            return joined(" ", absent, str(unknown))
        row, history = max(deletions, key=lambda pair: pair[0].time)
        # A deletion that fell into a gap is dated at the gap's end.
        time = format_time(row.time)
        when = f"before {time}, while not observed" if history.follows_gap(row.time) else f"at {time}"
        return f"{row.workload} was deleted {when}. Give an earlier time with --at to see it as it was."
    known = [
        workload
        for dataset in WORKLOAD_DATASETS
        for workload in RowHistory(reader, dataset, replace(filter, search="", node=None)).workloads(0)
    ]
    if kinds := sorted({workload.full_kind for workload in known if _is_meant(workload, text, "")}):
        missing = f"{kind} {text!r}" if kind else f"workload {text!r} that this applies to"
        return f"There is no {missing} on record, only a {' and a '.join(kinds)}."
    where = f" in {listed(filter.namespaces)}" if filter.namespaces else ""
    paths = {workload.path for workload in known}
    return f"There is no workload {text!r} on record{where}. {suggest(text, paths)}"
