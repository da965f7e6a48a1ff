"""What was being observed, resource by resource."""

from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from kubelapse.history.series import Series
from kubelapse.model.intervals import Interval, uncovered
from kubelapse.model.placement import COVERAGE, PLACEMENTS
from kubelapse.model.times import FOREVER
from kubelapse.store.reader import Reader


class ResourceStatus(NamedTuple):
    cluster: str
    name: str
    is_observed: bool
    # Where it is observed. Empty for everywhere.
    namespaces: list[str]
    # When it began to be observed or, if it is not, when it last was.
    since: int | None
    history: Series[str]


def resource_statuses(
    reader: Reader, moment: int, span: Interval, clusters: Sequence[str]
) -> list[ResourceStatus]:
    found = []
    for source in reader.sources.values():
        dataset = source.dataset
        if dataset.is_over or dataset is COVERAGE or (clusters and source.cluster not in clusters):
            continue
        last = {
            namespace: past[-1] for namespace, past in reader.observed(source, -FOREVER, moment + 1).items()
        }
        current = {namespace: interval.start for namespace, interval in last.items() if interval.end > moment}
        history: list[tuple[int, str | None]] = [(span.start, "ok")]
        for gap in uncovered(chain.from_iterable(reader.observed(source, *span).values()), *span):
            history += [(gap.start, "unobserved"), (gap.end, "ok")]
        found.append(
            ResourceStatus(
                source.cluster,
                "placements (pods and nodes)" if dataset is PLACEMENTS else str(source.resource),
                bool(current),
                sorted(filter(None, current)),
                min(current.values()) if current else max((end for _, end in last.values()), default=None),
                [point for point in history if point[0] < span.end],
            )
        )
    return sorted(found, key=attrgetter("is_observed", "cluster", "name"))
