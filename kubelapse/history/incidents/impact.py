"""How much the incidents of a range affected, and whom longest."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from kubelapse.base.intervals import Interval
from kubelapse.history.incidents.incident import IncidentRow
from kubelapse.history.rows.series import Series, paired
from kubelapse.incidents.rules import autoscaler_held
from kubelapse.model.datasets.incident import IncidentValues
from kubelapse.model.workload import Workload


class IncidentImpact(NamedTuple):
    incidents: int
    workloads: int
    nodes: int


def impact(open: Collection[tuple[str, IncidentValues]]) -> IncidentImpact:
    """How many incidents, workloads and nodes these are. Each incident comes with its cluster."""
    if len(open) == 1:
        [(_, values)] = open
        return IncidentImpact(1, len(values.affected), len(values.node_names))
    workloads = {workload for _, values in open for workload in values.affected}
    nodes = {(cluster, node) for cluster, values in open for node in values.node_names}
    return IncidentImpact(len(open), len(workloads), len(nodes))


def impact_over_time(
    rows: Iterable[IncidentRow], span: Interval, gaps: Sequence[Interval]
) -> Series[IncidentImpact]:
    """The impact of the incidents that were open and not muted. In a gap, nothing is known."""
    open: dict[int, tuple[str, IncidentValues]] = {}
    impacts = [(span.start, impact(()))]
    for time, about, object_id, _, _, _, values, _ in rows:
        if not values or values.closed or values.muted:
            open.pop(object_id, None)
        elif values.clearSince and object_id in open:
            # It lists what it did before.
            continue
        else:
            open[object_id] = (about.cluster, values)
        impacts.append((time, impact(open.values())))
    in_gap = [point for gap in gaps for point in ((gap.start, True), (gap.end, False))]
    return [
        (time, None if is_gap else total)
        for time, total, is_gap in paired(impacts, in_gap)
        if time < span.end
    ]


def time_in_incidents(rows: Iterable[IncidentRow], until: int) -> Counter[Workload]:
    """How long each workload was in incidents. An autoscaler at its maximum does not count."""
    spent: Counter[Workload] = Counter()
    for row in {row.object_id: row for row in rows}.values():
        if (values := row.values) and values.type != autoscaler_held.RULE.type:
            for workload in values.affected:
                spent[workload] += (values.clearSince or until) - values.since + 1
    return spent
