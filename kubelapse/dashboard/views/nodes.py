"""Nodes against DaemonSets, problems first, or the one node that the URL names."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import streamlit as st
from markupsafe import Markup

from kubelapse.dashboard import filters, html, workloads
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.dashboard.views import node
from kubelapse.history.node_states import NodeHealth
from kubelapse.model.placement import COVERAGE, FINE, PLACEMENTS, UNOBSERVED, PlacementState, PlacementValues
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload

_MOST_COLUMNS = 10
_MOST_GROUPS = 12
_NO_VALUE = "(none)"


def draw(view: View) -> None:
    if view.url.get("node"):
        node.draw(view)
        return
    # Here the search is for nodes; the other filters pick the DaemonSets.
    only = replace(view.only, search="", clusters=view.url.all("in") or view.only.clusters)
    nodes = [
        health for health in view.querier.node_healths(only, view.moment) if view.only.finds(health.name)
    ]
    daemonsets = [row.workload for row in view.querier.state_at(COVERAGE, only, view.moment)]
    narrowed = None
    if (path := view.url.get("workload")) and (state := view.url.get("state")):
        daemonsets = [daemonset for daemonset in daemonsets if daemonset.path == path]
        rows = (
            row
            for daemonset in daemonsets
            for row in view.querier.state_at(PLACEMENTS, Filter(workload=daemonset), view.moment)
        )
        names = {row.node for row in rows if row.values and row.values.state == state}
        nodes = [health for health in nodes if health.name in names]
        narrowed = html.joined((f"where {path} is {state} · ", html.link(view.url.to("nodes"), "Show all")))
    if not nodes:
        html.show(workloads.no_match(view, "node"))
        return
    label = view.url.get("group")
    keys = sorted({key for health in nodes for key in health.labels} | ({label} - {""}))
    st.selectbox(
        "Group by label",
        keys,
        placeholder="Group by a node label",
        label_visibility="collapsed",
        width=380,
        index=None,
        **filters.bound("group", label or None, lambda key: filters.go(group=key, value=None, page=None)),
    )
    groups = _groups(view, nodes, label) if label else None
    if label and (value := view.url.get("value")):
        nodes = [health for health in nodes if _value(health, label) == value]
        narrowed = html.joined(
            (f"with {label}={value} · ", html.link(view.url.changed(value=None, page=None), "Show all"))
        )
    aside = html.joined(
        (
            f"{len(nodes):,}, of which {sum(health.has_problem for health in nodes):,} with a problem",
            narrowed,
        ),
        " ",
    )
    html.show(groups, html.section("Nodes", _matrix(view, nodes, daemonsets, only, label), aside=aside))


def _value(health: NodeHealth, label: str) -> str:
    return health.labels.get(label) or _NO_VALUE


def _groups(view: View, nodes: Sequence[NodeHealth], label: str) -> Markup:
    groups = defaultdict(list)
    for health in nodes:
        groups[_value(health, label)].append(health)
    ranked = sorted(
        groups.items(), key=lambda pair: (-sum(health.has_problem for health in pair[1]), pair[0])
    )
    rows = []
    for value, members in ranked[:_MOST_GROUPS]:
        states = Counter(state for health in members for state in health.faults.values())
        fine = sum(not health.has_problem for health in members)
        rows.append(
            (
                html.link(view.url.changed(value=value, page=None), value, class_="name"),
                html.bar(fine, len(members), "ok" if fine == len(members) else "degraded"),
                html.joined(
                    (html.badge(state, f"{count:,} {state}") for state, count in states.most_common()), " "
                ),
            )
        )
    aside = f"The worst {_MOST_GROUPS} of {len(ranked):,} values" if len(ranked) > _MOST_GROUPS else None
    return html.section(
        f"By {label}", html.table(("Value", "Nodes without a problem", "Pods"), rows), aside=aside
    )


def _matrix(
    view: View, nodes: Sequence[NodeHealth], daemonsets: Sequence[Workload], only: Filter, label: str
) -> Markup:
    faults = Counter(workload for health in nodes for workload in health.faults)
    columns = sorted(daemonsets, key=lambda daemonset: -faults[daemonset])[:_MOST_COLUMNS]
    if label:
        nodes = sorted(nodes, key=lambda health: (not health.has_problem, _value(health, label)))
    shown, pages = page_of(view.url, nodes)
    only = replace(only, names=tuple(daemonset.name for daemonset in columns))
    rows = []
    for health in shown:
        placed = {
            row.workload: row.values
            for row in view.querier.state_at(
                PLACEMENTS, replace(only, clusters=(health.cluster,), node=health.name), view.moment
            )
        }
        name = html.joined(
            (view.node_link(health.cluster, health.name), html.dim(_value(health, label)) if label else None),
            " ",
        )
        rows.append(
            (
                name,
                html.badge(*health.condition),
                *(_cell(placed[key]) if key in placed else None for key in columns),
            )
        )
    heads = [
        html.Header(
            daemonset.name,
            html.link(
                view.url.to_workload(daemonset, view.has_many_clusters), daemonset.name, daemonset.path
            ),
        )
        for daemonset in columns
    ]
    table = html.table(("Node", "Condition", *heads), rows)
    return html.render(
        "node_matrix.html",
        table=table,
        paging=pages,
        states=list(PlacementState),
        shown=len(columns),
        total=len(daemonsets),
    )


def _cell(values: PlacementValues | None) -> Markup:
    state = values.state if values else UNOBSERVED
    title = ": ".join(filter(None, (state, values and values.reason, values and values.detail)))
    return html.glyph(state, title, is_highlighted=state not in (*FINE, UNOBSERVED))
