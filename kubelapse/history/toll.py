"""How much the incidents of a range affected, and whom longest."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from kubelapse.history.incidents import IncidentRow
from kubelapse.history.series import Series, paired
from kubelapse.model.incident import IncidentValues, Subject, Type
from kubelapse.model.rows import Span


class Toll(NamedTuple):
    incidents: int
    workloads: int
    nodes: int


def toll(open: Collection[tuple[str, IncidentValues]]) -> Toll:
    """Each incident comes with its cluster."""
    if len(open) == 1:
        [(_, values)] = open
        return Toll(1, len(values.subjects), len(values.node_names))
    workloads = {(cluster, one) for cluster, values in open for one in values.subjects}
    nodes = {(cluster, one) for cluster, values in open for one in values.node_names}
    return Toll(len(open), len(workloads), len(nodes))


def toll_over_time(rows: Iterable[IncidentRow], span: Span, gaps: Sequence[Span]) -> Series[Toll]:
    """Of the incidents that were open and not muted. In a gap, nothing is known."""
    open: dict[int, tuple[str, IncidentValues]] = {}
    tolls = [(span.start, toll(()))]
    for time, about, life, _, _, _, values, _ in rows:
        if not values or values.closed or values.muted:
            open.pop(life, None)
        elif values.clearSince and life in open:
            # It lists what it did before.
            continue
        else:
            open[life] = (about.cluster, values)
        tolls.append((time, toll(open.values())))
    in_gap = [point for gap in gaps for point in ((gap.start, True), (gap.end, False))]
    return [(time, None if is_gap else its) for time, its, is_gap in paired(tolls, in_gap) if time < span.end]


def time_in_incidents(rows: Iterable[IncidentRow], until: int) -> Counter[tuple[str, Subject]]:
    """By cluster and workload. An autoscaler at its maximum does not make its workload unhealthy."""
    spent: Counter[tuple[str, Subject]] = Counter()
    for row in {row.life: row for row in rows}.values():
        if (values := row.values) and values.type != Type.AUTOSCALER_HELD:
            for subject in values.subjects:
                spent[row.workload.cluster, subject] += (values.clearSince or until) - values.since + 1
    return spent
