"""The labels that a summary can carry beside its figures."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence

from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import labels_from_json
from kubelapse.base.labels import selects
from kubelapse.history.rows.tracks import TrackHistory
from kubelapse.model.datasets.fields import Values
from kubelapse.model.datasets.summary import Summary
from kubelapse.model.families import REPLICATED_DATASETS
from kubelapse.model.rows import Filter
from kubelapse.store.reader import Reader


def with_label_cells(
    reader: Reader, filter: Filter, span: Interval, rows: Iterable[Summary], keys: Sequence[str]
) -> Iterator[Values]:
    """Each row with a cell for each key: the workload's last such label, else its namespace's."""
    tracks = {
        track.workload: track
        for dataset in REPLICATED_DATASETS
        for track, _ in TrackHistory(reader, dataset, filter).tracks(("labels",), span, seldom_change=True)
    }
    for row in rows:
        track = tracks.get(row.about)
        earlier = reversed(track.states[: bisect_left(track.times, row.end)]) if track else ()
        own = next((state[0] for state in earlier if state and selects(filter.selector, state[0])), "{}")
        of_namespace = reader.namespace_labels.get((row.cluster, row.namespace), "{}")
        labels = {**labels_from_json(of_namespace), **labels_from_json(own)}
        yield (*row, *map(labels.get, keys))
