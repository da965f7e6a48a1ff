"""One node: its DaemonSets at the chosen moment, and its own history."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from kubelapse.base.json_text import labels_from_json, names_from_json
from kubelapse.dashboard import cards, details, markup, plots, pods, sections, timeline
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.querying import rows_during, state_at
from kubelapse.history.rows.observed import Answer
from kubelapse.history.rows.series import NOT_OBSERVED, Shown, series_of
from kubelapse.history.workloads.daemonsets import placements_at
from kubelapse.history.workloads.explanation import Member
from kubelapse.history.workloads.node_states import node_condition, placed_daemonsets, placement_lane
from kubelapse.model.datasets.listings import TimelineEntry
from kubelapse.model.datasets.node import NODES, NodeValues
from kubelapse.model.datasets.placement import (
    PLACEMENTS,
    SHOWN_ORDER,
    UNOBSERVED,
    PlacementState,
)
from kubelapse.model.families import DAEMONSET_FAMILY, family_of
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload

_AT_ONCE = 50
_MOST_LANES = 30

Placed = tuple[Workload, Member | None]


def parts(view: View, node: Workload) -> Iterator[Markup]:
    reader, filter = view.reader, Filter((node.cluster,), node=node.name)
    current = state_at(reader, NODES, filter, view.moment)
    values = current[0].values if current else None
    state = markup.badge(*node_condition(values)) if current else details.absence(current.observed)[0]
    yield markup.heading(view.in_cluster(node.cluster, node.name), state)
    if values:
        yield _facts(view, values)
    yield cards.briefly(view, open_incidents(reader, filter, view.moment))
    placed = placements_at(reader, filter, view.moment)
    placed.sort(key=lambda pair: SHOWN_ORDER.index(_state(pair)))
    if current or not current.observed.is_complete:
        yield _daemonsets(view, filter, placed)
        yield pods.on_node(view, filter)
    story = timeline.of_one(view, filter)
    yield _history(view, filter, placed, story)
    yield timeline.section(view, filter, story)


def _history(view: View, filter: Filter, placed: Sequence[Placed], story: Sequence[TimelineEntry]) -> Markup:
    rows = rows_during(view.reader, NODES, filter, view.span)
    lanes = {"The node": series_of(rows, _shown, NOT_OBSERVED)}
    running = (
        daemonset for daemonset, state in placed if _state((daemonset, state)) != PlacementState.EXCLUDED
    )
    changed = (change.about for change in story if family_of(change.about) is DAEMONSET_FAMILY)
    earlier = placed_daemonsets(view.reader, filter, view.span)
    daemonsets = dict.fromkeys((*running, *changed, *earlier, *(daemonset for daemonset, _ in placed)))
    for daemonset in list(daemonsets)[:_MOST_LANES]:
        if lane := placement_lane(view.reader, daemonset, filter.node or "", view.span):
            lanes[daemonset.path] = lane
    chart = plots.new_chart(view)
    chart.marks({"Incidents": plots.incident_marks(view, filter)}, plots.MARK_ORDER)
    title = (
        f"The first {_MOST_LANES} of {len(daemonsets):,} DaemonSets" if len(daemonsets) > _MOST_LANES else ""
    )
    chart.states(title, lanes, SHOWN_ORDER)
    downloads = {
        "Node CSV": view.over_range(NODES, filter),
        "Placements CSV": view.over_range(PLACEMENTS, filter),
    }
    return plots.history(view, chart, rows.observed, downloads)


def _shown(values: NodeValues) -> Shown:
    return Shown("ready") if values.ready else Shown("unready", values.readyReason or "")


def _state(placed: Placed) -> str:
    return placed[1].values.shown_state if placed[1] else UNOBSERVED


def _facts(view: View, values: NodeValues) -> Markup:
    def codes(texts: Sequence[str]) -> Markup:
        return markup.joined(map(markup.code, texts), " ")

    requests = values.waiting_certificates
    return markup.facts(
        {
            "Kubelet": values.kubeletVersion,
            "Cordoned": "yes" if values.cordoned else None,
            "Taints": codes(names_from_json(values.taints)) or "none",
            "Why not ready": values.readyReason,
            "Terminating since": values.terminatingSince and view.clock(values.terminatingSince),
            "Certificate requests": ", ".join(
                f"{request['state']}: {request['signer']}" for request in requests
            ),
            "Labels": codes([f"{key}={value}" for key, value in labels_from_json(values.labels).items()]),
        }
    )


def _daemonsets(view: View, filter: Filter, placed: Answer[Placed]) -> Markup:
    def row(pair: Placed) -> tuple[object, ...]:
        daemonset, state = pair
        return (
            markup.badge(_state(pair)),
            view.object_link(daemonset, with_kind=False),
            state and pods.why_of(state.values, view.moment),
            state and state.pod,
            state and view.time_link(state.since) + (" or earlier" if state.may_be_older else ""),
        )

    def table(pairs: Sequence[Placed], parameter: str) -> Markup:
        shown, pages = page_of(view.url, pairs, _AT_ONCE, parameter)
        return markup.joined((markup.table(("State", "Name", "Why", "Pod", "Since"), map(row, shown)), pages))

    meant = [pair for pair in placed if _state(pair) != PlacementState.EXCLUDED]
    excluded = placed[len(meant) :]
    return sections.listing(
        view,
        "DaemonSets on this node",
        placed,
        table(meant, "meant") if meant else None,
        markup.folded(f"{len(excluded):,} not meant for this node", table(excluded, "excluded"))
        if excluded
        else None,
        if_none="There is no DaemonSet",
        download=view.at_moment(PLACEMENTS, filter),
    )
