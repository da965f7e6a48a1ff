"""What was being observed, resource by resource."""

from collections.abc import Sequence
from typing import NamedTuple

from kubelapse.history.series import Series
from kubelapse.history.timeline import uncovered
from kubelapse.model.datasets import DATASETS
from kubelapse.model.placement import COVERAGE, PLACEMENTS
from kubelapse.model.rows import Span
from kubelapse.model.times import FOREVER
from kubelapse.store.reader import Reader


class Sighting(NamedTuple):
    """`how` is empty if it was not observed. `since` is when that, or its observation, began."""

    cluster: str
    name: str
    how: str
    namespaces: list[str]
    since: int | None
    history: Series[str]


def sightings(reader: Reader, moment: int, span: Span, clusters: Sequence[str]) -> list[Sighting]:
    """Those not observed first."""
    found = []
    for source in reader.sources.values():
        dataset = DATASETS[source.resource.dataset]
        if dataset.is_over or dataset is COVERAGE or (clusters and source.cluster not in clusters):
            continue
        past = reader.observed(source, -FOREVER, moment + 1)
        current = [one for one in past if one.until > moment]
        history: list[tuple[int, str | None]] = [(span.start, "ok")]
        for gap in uncovered(reader.observed(source, *span), *span):
            history += [(gap.start, "unobserved"), (gap.end, "ok")]
        found.append(
            Sighting(
                source.cluster,
                "placements (pods and nodes)" if dataset is PLACEMENTS else str(source.resource),
                "observed" if current else "",
                sorted(one.namespace for one in current if one.namespace),
                min(one.since for one in current)
                if current
                else max((one.until for one in past), default=None),
                [point for point in history if point[0] < span.end],
            )
        )
    return sorted(found, key=lambda one: (bool(one.how), one.cluster, one.name))
