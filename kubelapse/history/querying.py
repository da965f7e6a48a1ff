"""What can be asked of any stored dataset. Each answer says what was not observed."""

from collections.abc import Iterable, Sequence
from typing import cast

from kubelapse.base.intervals import Interval
from kubelapse.history.incidents.incident_history import IncidentHistory
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.history.rows.placements import PlacementHistory
from kubelapse.history.rows.pods import PodHistory
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.rows.series import LINE_BUCKETS, Series, member_series
from kubelapse.model.datasets.fields import Dataset, StoredV
from kubelapse.model.datasets.incident import INCIDENTS
from kubelapse.model.datasets.placement import PLACEMENTS
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.rows import Filter, Row
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


def history_of(reader: Reader, dataset: Dataset[StoredV], filter: Filter) -> RowHistory[StoredV]:
    """With the rows that are not stored but worked out, for the datasets that have such."""
    kinds = {INCIDENTS.name: IncidentHistory, PODS.name: PodHistory, PLACEMENTS.name: PlacementHistory}
    if dataset.name in kinds:
        return cast("RowHistory[StoredV]", kinds[dataset.name](reader, filter))
    return RowHistory(reader, dataset, filter)


def state_at(reader: Reader, dataset: Dataset[StoredV], filter: Filter, moment: int) -> Answer[Row[StoredV]]:
    """Each object's row that was in force at the moment."""
    return Answer(
        history_of(reader, dataset, filter).state_at(moment), Observed(reader, [dataset], filter, moment)
    )


def rows_during(
    reader: Reader, dataset: Dataset[StoredV], filter: Filter, span: Interval
) -> Answer[Row[StoredV]]:
    """The state at the start, then every change."""
    return Answer(history_of(reader, dataset, filter).rows(*span), Observed(reader, [dataset], filter, span))


def rows_of_note(
    reader: Reader, dataset: Dataset[StoredV], workload: Workload, span: Interval, fields: Iterable[str]
) -> Answer[Row[StoredV]]:
    """The workload's rows in which one of `fields` changed."""
    filter = Filter(workload=workload)
    found = RowHistory(reader, dataset, filter).rows_of_note(span, tuple(fields))
    return Answer(found, Observed(reader, [dataset], filter, span))


def field_series(
    reader: Reader, dataset: Dataset, workload: Workload, span: Interval, fields: Sequence[str]
) -> Answer[Series[int]]:
    """Each field over time, with only as many points as a chart can show."""
    filter = Filter(workload=workload)
    whole = RowHistory(reader, dataset, filter).series(
        fields, lambda *values: values, span, None, LINE_BUCKETS
    )
    found = (member_series(whole.get("", []), index) for index in range(len(fields)))
    return Answer(found, Observed(reader, [dataset], filter, span))
