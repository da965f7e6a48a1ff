"""The table of nodes against DaemonSets."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from markupsafe import Markup

from kubelapse.dashboard import markup
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.history.querying import state_at
from kubelapse.history.story.wording import placement
from kubelapse.history.workloads.node_states import NodeHealth
from kubelapse.model.datasets.placement import FINE, PLACEMENTS, SHOWN_ORDER, UNOBSERVED, PlacementValues
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload

_MOST_COLUMNS = 10


def matrix(
    view: View,
    nodes: Sequence[NodeHealth],
    daemonsets: Sequence[Workload],
    filter: Filter,
    note: Callable[[NodeHealth], str],
) -> Markup:
    """DaemonSets of one path share a column, since each row's node is in one cluster."""
    faults = Counter(workload.path for health in nodes for workload in health.faults)
    by_path = {daemonset.path: daemonset for daemonset in daemonsets}
    columns = sorted(by_path.values(), key=lambda daemonset: -faults[daemonset.path])[:_MOST_COLUMNS]
    shown, pages = page_of(view.url, nodes)
    filter = replace(filter, names=tuple(daemonset.name for daemonset in columns))
    rows = []
    for health in shown:
        here = replace(filter, clusters=(health.cluster,), node=health.name)
        placed = {
            row.workload.path: row.values for row in state_at(view.reader, PLACEMENTS, here, view.moment)
        }
        rows.append(
            (
                markup.joined((view.node_link(health.cluster, health.name), markup.dim(note(health))), " "),
                markup.badge(*health.condition),
                *(
                    _cell(placed.get(column.path))
                    if column.path in placed or not health.is_observed
                    else None
                    for column in columns
                ),
            )
        )
    return markup.render(
        "node_matrix.html",
        table=markup.table(("Node", "Condition", *_headers(view, columns, daemonsets)), rows),
        paging=pages,
        states=SHOWN_ORDER,
        shown=len(columns),
        total=len(by_path),
    )


def _headers(
    view: View, columns: Sequence[Workload], daemonsets: Sequence[Workload]
) -> Iterator[markup.Header]:
    names = Counter(name for _, name in {(workload.namespace, workload.name) for workload in daemonsets})
    paths = Counter(daemonset.path for daemonset in daemonsets)
    for daemonset in columns:
        text = daemonset.name if names[daemonset.name] == 1 else daemonset.path
        # Without a cluster, the link asks which one is meant.
        url = view.url.to_workload(daemonset, view.has_many_clusters and paths[daemonset.path] == 1)
        yield markup.Header(text, markup.link(url, text, daemonset.path))


def _cell(values: PlacementValues | None) -> Markup:
    if values is None:
        return markup.glyph(UNOBSERVED, "not observed", is_highlighted=False)
    return markup.glyph(values.shown_state, placement(values), is_highlighted=values.shown_state not in FINE)
