"""The rows in which one field took a new value."""

from collections.abc import Iterable, Iterator
from typing import Generic, NamedTuple

from kubelapse.history.rows.row_history import RowHistory
from kubelapse.model.datasets.fields import StoredV
from kubelapse.model.rows import Event, Row


class FieldChange(NamedTuple, Generic[StoredV]):
    row: Row[StoredV]
    before: object
    # Whether the object was deleted and made again in between.
    is_new_object: bool


def field_changes(
    history: RowHistory[StoredV], rows: Iterable[Row[StoredV]], name: str
) -> Iterator[FieldChange[StoredV]]:
    """Follows each name through gaps and deletions. Becoming empty is no change."""
    last: dict[object, tuple[object, int]] = {}
    for row in rows:
        # Rollouts and incidents share their names.
        key = row.object_id if history.dataset.is_over else (row.workload, row.node)
        if key not in last and (row.event is Event.RESUMED or row.event is Event.DELETED):
            # The range began in a gap, so its baseline was empty.
            last[key] = getattr(history.values_before(row), name, None), row.object_id
        if row.values is None:
            continue
        value = getattr(row.values, name)
        before, object_id = last.setdefault(key, (value, row.object_id))
        if value is not None:
            if value != before:
                yield FieldChange(row, before, object_id != row.object_id)
            last[key] = value, row.object_id
