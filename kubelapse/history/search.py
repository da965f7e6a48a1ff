"""Finds workloads, nodes, incidents and reasons by a few words, whether or not they are still there."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from kubelapse.base.intervals import Interval
from kubelapse.base.words import counted, has_words, joined, shortened
from kubelapse.history.incidents.incident import Incident
from kubelapse.history.incidents.incident_history import IncidentHistory
from kubelapse.history.rows.observed import ALL_INPUTS, Answer, Observed
from kubelapse.history.rows.placements import PlacementHistory
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.workloads.health import health_of
from kubelapse.history.workloads.scaling import autoscalers_at
from kubelapse.model.causes.jobs import why_failed
from kubelapse.model.datasets.fields import Dataset, StoredV
from kubelapse.model.datasets.job import BATCH
from kubelapse.model.datasets.node import NODES
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.families import WORKLOAD_DATASETS
from kubelapse.model.rows import MOST_NAMES, Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader

_FAILURE_FIELDS = ("error", "replicaFailure", "progressing")


class NameMatch(NamedTuple):
    about: Workload
    # When it was seen to be gone, and whether it may have gone earlier.
    deleted: int | None = None
    went_in_a_gap: bool = False


class ReasonMatch(NamedTuple):
    about: Workload
    words: str
    # A time at which the reason held, if it may no longer.
    time: int | None = None


Match = NameMatch | Incident | ReasonMatch


def search(reader: Reader, filter: Filter, span: Interval, enough: int | None = None) -> Answer[Match]:
    """Names first, an exact one at the top, then incidents, then reasons until there are enough matches."""
    span = Interval(min(span.start, reader.now), min(span.end, reader.now + 1))
    wanted, unsearched = filter.search.strip().lower(), replace(filter, search="")
    names = sorted(
        _names(reader, filter, span), key=lambda found: wanted not in (found.about.name, found.about.path)
    )
    incidents = IncidentHistory(reader, filter).during(*span)
    matches: list[Match] = [*names, *(one for one in incidents if filter.finds(one.searchable_text))]
    reasons = chain(
        _of_pods(reader, unsearched, span, filter.words),
        _of_jobs(reader, unsearched, span),
        _reasons(reader, unsearched, span, wanted),
    )
    matches += islice(
        (found for found in reasons if filter.finds(found.words)), enough and max(enough - len(matches), 0)
    )
    return Answer(matches, Observed(reader, ALL_INPUTS, filter, span))


def _names(reader: Reader, filter: Filter, span: Interval) -> Iterator[NameMatch]:
    for dataset in (*WORKLOAD_DATASETS, NODES):
        history = RowHistory(reader, dataset, replace(filter, selector=()) if dataset is NODES else filter)
        present = dict.fromkeys(row.workload for row in history.state_at(span.end - 1))
        yield from map(NameMatch, present)
        gone = {row.workload: row.time for row in sorted(history.deletions(span), key=lambda row: row.time)}
        for about, time in gone.items():
            if about not in present:
                yield NameMatch(about, time, history.follows_gap(time))


def _of_pods(reader: Reader, filter: Filter, span: Interval, words: list[str]) -> Iterator[ReasonMatch]:
    """By when each workload's pods last had the words, which can be after the span. The latest come first."""
    times = RowHistory(reader, PODS, filter).look_up_reason(span, words)
    for workload in sorted(times, key=lambda workload: (-times[workload].end, workload)):
        history = RowHistory(reader, PODS, Filter(selector=filter.selector, workload=workload))
        start, end = times[workload]
        groups = defaultdict(list)
        for row in chain(history.last_known(start + 1), history.changes(Interval(start + 1, end))):
            if row.values and row.values.reason:
                groups[row.values.reason_in_words].append(row)
        for reason, rows in groups.items():
            if has_words(reason, words):
                count = counted(len({row.object_id for row in rows}), "pod")
                yield ReasonMatch(workload, f"{reason}, in {count}", max(start, *(row.time for row in rows)))


def _of_jobs(reader: Reader, filter: Filter, span: Interval) -> Iterator[ReasonMatch]:
    latest = {
        (row.workload, words): max(row.time, span.start)
        for row in RowHistory(reader, BATCH, filter).rows(*span)
        if row.values
        for words in (why_failed(row.values.reason, row.values.detail), row.values.lateDetail)
        if words
    }
    return (ReasonMatch(workload, words, time) for (workload, words), time in latest.items())


def _reasons(reader: Reader, filter: Filter, span: Interval, wanted: str) -> Iterator[ReasonMatch]:
    """Those of placements at any time in the span, and the others at its end."""
    moment = span.end - 1
    chosen = (
        {
            row.workload
            for dataset in WORKLOAD_DATASETS
            for row in RowHistory(reader, dataset, filter).state_at(moment)
        }
        if filter.selector or filter.namespace_selector
        else None
    )
    # The database narrows them by the words that cannot be part of the count of nodes which is added here.
    stored = [word for word in re.findall(r"[a-z]+", wanted.lower()) if word not in "on nodes"]
    held = PlacementHistory(reader, filter).reasons(span, stored)
    for daemonset, reason, detail, nodes, began in sorted(held, key=lambda found: -found.last_began):
        if chosen is None or daemonset in chosen:
            words = joined(": ", reason, detail and shortened(detail))
            yield ReasonMatch(daemonset, f"{words}, on {counted(nodes, 'node')}", max(began, span.start))
    for about, values in _having(reader, SCALES, filter, moment, _FAILURE_FIELDS, _is_failing):
        reason = values.replicaFailureReason or values.progressingReason or "Error"
        yield ReasonMatch(about, f"{reason}: {health_of(values).detail}")
    for target, autoscaler in autoscalers_at(reader, filter, moment):
        if autoscaler.reason and (chosen is None or target in chosen):
            yield ReasonMatch(target, f"{autoscaler.reason}: {shortened(autoscaler.message or '')}")
    for about, node in _having(reader, NODES, Filter(filter.clusters), moment, ("readyReason",), bool):
        yield ReasonMatch(about, f"not ready: {node.readyReason}")


def _is_failing(error: object, replica_failure: object, progressing: object) -> bool:
    return bool(error) or replica_failure == "True" or progressing == "False"


def _having(
    reader: Reader,
    dataset: Dataset[StoredV],
    filter: Filter,
    moment: int,
    fields: tuple[str, ...],
    is_wanted: Callable[..., bool],
) -> Iterator[tuple[Workload, StoredV]]:
    """Those for which `is_wanted(*fields)`. They are usually few, so their names are found first."""
    groups = RowHistory(reader, dataset, filter).groups_at(moment, fields)
    ids = [number for own, _ in groups for state in own if is_wanted(*state) for number in own[state]]
    names = {workload.name for workload in reader.workloads_by_id(ids)}
    named = replace(filter, names=tuple(names)) if len(names) <= MOST_NAMES else filter
    for row in RowHistory(reader, dataset, named).state_at(moment) if names else ():
        if row.values and is_wanted(*(getattr(row.values, name) for name in fields)):
            yield row.workload, row.values
