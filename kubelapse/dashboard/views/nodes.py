"""Nodes against DaemonSets, problems first, or the one node that the URL names."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import streamlit as st
from markupsafe import Markup

from kubelapse.dashboard import filters, html, workloads
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.palette import LOOKS
from kubelapse.dashboard.view import View
from kubelapse.dashboard.views import node
from kubelapse.history.node_states import NodeHealth, node_healths, placements_on
from kubelapse.history.timeline import Timeline
from kubelapse.model.placement import COVERAGE, FINE, PLACEMENTS, UNOBSERVED, Placed, PlacementValues
from kubelapse.model.rows import Filter, Workload

_MOST_COLUMNS = 10
_MOST_GROUPS = 12
_NO_VALUE = "(none)"


def draw(view: View) -> None:
    if view.place.get("node"):
        node.draw(view)
        return
    # Here the search is for nodes; the other filters pick the DaemonSets.
    only = replace(view.only, search="", clusters=view.place.all("in") or view.only.clusters)
    nodes = [one for one in node_healths(view.reader, view.moment, only) if view.only.finds(one.name)]
    daemonsets = [row.workload for row in Timeline(view.reader, COVERAGE, only).state_at(view.moment)]
    narrowed = None
    if (path := view.place.get("workload")) and (state := view.place.get("state")):
        daemonsets = [one for one in daemonsets if one.path == path]
        rows = (
            row
            for one in daemonsets
            for row in Timeline(view.reader, PLACEMENTS, Filter(workload=one)).state_at(view.moment)
        )
        names = {row.node for row in rows if row.values and row.values.state == state}
        nodes = [one for one in nodes if one.name in names]
        narrowed = html.joined((f"where {path} is {state} · ", html.link(view.place.to("nodes"), "Show all")))
    if not nodes:
        html.show(workloads.no_match(view, "node"))
        return
    label = view.place.get("group")
    keys = sorted({key for one in nodes for key in one.labels} | ({label} - {""}))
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
    if label and (value := view.place.get("value")):
        nodes = [one for one in nodes if _value(one, label) == value]
        narrowed = html.joined(
            (f"with {label}={value} · ", html.link(view.place.changed(value=None, page=None), "Show all"))
        )
    aside = html.joined(
        (f"{len(nodes):,}, of which {sum(one.has_problem for one in nodes):,} with a problem", narrowed), " "
    )
    html.show(groups, html.section("Nodes", _matrix(view, nodes, daemonsets, only, label), aside=aside))


def _value(one: NodeHealth, label: str) -> str:
    return one.labels.get(label) or _NO_VALUE


def _groups(view: View, nodes: Sequence[NodeHealth], label: str) -> Markup:
    groups = defaultdict(list)
    for one in nodes:
        groups[_value(one, label)].append(one)
    ranked = sorted(groups.items(), key=lambda pair: (-sum(one.has_problem for one in pair[1]), pair[0]))
    rows = []
    for value, its in ranked[:_MOST_GROUPS]:
        states = Counter(state for one in its for state in one.troubles.values())
        fine = sum(not one.has_problem for one in its)
        rows.append(
            (
                html.link(view.place.changed(value=value, page=None), value, class_="name"),
                html.bar(fine, len(its), "ok" if fine == len(its) else "degraded"),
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
    troubles = Counter(workload for one in nodes for workload in one.troubles)
    columns = sorted(daemonsets, key=lambda one: -troubles[one])[:_MOST_COLUMNS]
    if label:
        nodes = sorted(nodes, key=lambda one: (not one.has_problem, _value(one, label)))
    shown, pages = page_of(view.place, nodes)
    only = replace(only, names=tuple(one.name for one in columns))
    rows = []
    for one in shown:
        placed = {
            row.workload: row.values
            for row in placements_on(view.reader, one.cluster, one.name, view.moment, only)
        }
        name = html.joined(
            (view.node_link(one.cluster, one.name), html.dim(_value(one, label)) if label else None), " "
        )
        rows.append(
            (
                name,
                html.badge(*one.condition),
                *(_cell(placed[key]) if key in placed else None for key in columns),
            )
        )
    heads = [
        (one.name, html.link(view.place.to_workload(one, view.has_many_clusters), one.name, one.path))
        for one in columns
    ]
    legend = html.joined((html.badge(state) for state in Placed), " ")
    hidden = f"The worst {len(columns)} of {len(daemonsets):,} DaemonSets. Filter to see others."
    return html.joined(
        (
            html.tag("div", html.table(("Node", "Condition", *heads), rows), class_="matrix"),
            pages,
            html.tag("p", legend, html.dim(f" {hidden}") if len(columns) < len(daemonsets) else None),
        )
    )


def _cell(values: PlacementValues | None) -> Markup:
    state = values.state if values else UNOBSERVED
    title = ": ".join(filter(None, (state, values and values.reason, values and values.detail)))
    kind = None if state in (*FINE, UNOBSERVED) else "trouble"
    return html.tag(
        "i", LOOKS[state].glyph, style=f"--c:{LOOKS[state].color}", title=title, aria_label=title, class_=kind
    )
