"""One workload's health and counts over time."""

from functools import lru_cache
from typing import Literal

from kubelapse.base.intervals import Interval
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.rows.series import Series, Shown, paired
from kubelapse.history.workloads.health import JUDGED_BY, health_of
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.fields import Dataset, StoredV
from kubelapse.model.datasets.finding import FINDINGS, FindingValues
from kubelapse.model.datasets.placement import COVERAGE, CoverageValues
from kubelapse.model.families import family_of
from kubelapse.model.replicas import Counts, WorkloadValues, counts
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


def _over_time(
    reader: Reader, dataset: Dataset[StoredV], workload: Workload, span: Interval
) -> Series[StoredV | Literal[False]]:
    """The fields that health goes by. False where it was not observed, and None where it did not exist."""
    history = RowHistory(reader, dataset, Filter(workload=workload))
    fields = [name for name in dataset.fields if name in JUDGED_BY]
    found: dict[str, Series[StoredV | Literal[False]]]
    found = history.series(fields, lambda *read: dataset.partly(fields, read), span, unobserved=False)
    return found.get("", [])


def health_over_time(reader: Reader, workload: Workload, span: Interval) -> Series[Shown]:
    dataset = family_of(workload).dataset
    computed = _over_time(reader, COVERAGE, workload, span) if dataset is DAEMONSETS else []
    amendments = [
        (time, both) for time, *both in paired(computed, _over_time(reader, FINDINGS, workload, span))
    ]
    return [
        (
            time,
            None
            if reported is None
            else _shown(reported or None, *(values or None for values in both or ())),
        )
        for time, reported, both in paired(_over_time(reader, dataset, workload, span), amendments)
    ]


def counts_over_time(reader: Reader, workload: Workload, span: Interval) -> Series[Counts]:
    reported = _over_time(reader, family_of(workload).dataset, workload, span)
    findings = _over_time(reader, FINDINGS, workload, span)
    return [
        (time, counts(values or None, finding or None))
        for time, values, finding in paired(reported, findings)
    ]


@lru_cache(maxsize=4096)
def _shown(
    reported: WorkloadValues | None,
    computed: CoverageValues | None = None,
    finding: FindingValues | None = None,
) -> Shown:
    return Shown(*health_of(reported, computed, finding))
