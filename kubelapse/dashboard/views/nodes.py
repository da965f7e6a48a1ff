"""Nodes against DaemonSets, problems first, or the one node that the URL names."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import streamlit as st
from markupsafe import Markup

from kubelapse.base.labels import Requirement, format_selector
from kubelapse.base.words import joined, listed, shortened
from kubelapse.dashboard import details, filters, markup, sections, workloads
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.node_matrix import matrix
from kubelapse.dashboard.view import View
from kubelapse.dashboard.views import node
from kubelapse.history.querying import state_at
from kubelapse.history.rows.observed import Answer
from kubelapse.history.tables.selection import Selection
from kubelapse.history.workloads.explanation import Group
from kubelapse.history.workloads.node_states import NodeHealth, label_keys, list_nodes
from kubelapse.history.workloads.why import explain
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.listings import NODE_STATUSES
from kubelapse.model.datasets.node import NODES
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload

_GROUPS_AT_ONCE = 12
# No label's value can have brackets.
_NO_LABEL, _EMPTY_VALUE = "(none)", "(empty)"


def draw_controls(view: View) -> None:
    if view.url.get("node"):
        return
    rows = state_at(view.reader, DAEMONSETS, replace(view.filter.of_team, selector=()), view.moment)
    by_text = {view.in_cluster(row.workload.cluster, row.workload.path): row.workload for row in rows}
    path, cluster = view.url.get("workload"), view.url.get("in")

    def narrow(text: str) -> None:
        chosen = by_text.get(text)
        filters.go(
            workload=chosen.path if chosen else None,
            in_=chosen.cluster if chosen and view.has_many_clusters else None,
            **dict.fromkeys(("state", "why")),
        )

    with st.container(horizontal=True):
        filters.selectbox(
            "Group by label",
            label_keys(view.reader, _clusters(view), view.moment),
            view.url.get("group"),
            "Not grouped",
            lambda key: filters.go(group=key, value=None),
        )
        shown = view.in_cluster(cluster, path) if cluster and path else path
        filters.selectbox("Only one DaemonSet", by_text, shown, "All DaemonSets", narrow)


def parts(view: View) -> Iterable[Markup]:
    if name := view.url.get("node"):
        return details.of_named(view, NODES, name, "node", node.parts)
    if name := view.url.get("workload"):
        return details.of_named(view, DAEMONSETS, name, "DaemonSet", _all_nodes)
    return _all_nodes(view)


def _all_nodes(view: View, daemonset: Workload | None = None) -> Iterator[Markup]:
    filter = replace(view.filter, clusters=_clusters(view))
    if daemonset:
        filter = Filter(selector=filter.selector, search=filter.search, workload=daemonset)
    found = list_nodes(view.reader, filter, view.moment)
    nodes, daemonsets, of_daemonsets = found
    download = view.at_moment(NODE_STATUSES, filter)
    if_none, advice = workloads.no_match(view, "node or DaemonSet" if found.matches_no_daemonset else "node")
    notes: list[object] = []
    if of_daemonsets.selector:
        notes.append(
            f"No node has such a label, so {format_selector(of_daemonsets.selector)} picks DaemonSets"
        )
    if daemonset and (state := view.url.get("state")):
        groups = _groups_linked_to(view, daemonset, state)
        members = {name for group in groups for name in group.nodes}
        nodes = nodes.where(lambda health: health.name in members)
        reasons = {shortened(reason, 120) for group in groups if (reason := group.detail or group.reason)}
        where = f"where {daemonset.path} is {state}" + (f" ({listed(reasons)})" if reasons else "")
        everyone = view.url.on_first_pages.changed(state=None, why=None)
        if_none, advice = f"There is no node {where}", markup.link(everyone, "Show all")
        notes += [where, advice]
        download = view.at_moment(NODE_STATUSES, filter, state=state, **_columns_of(groups))
    if (label := view.url.get("group")) and nodes:
        yield _groups(view, nodes, label, download)
        nodes.sort(key=lambda health: (not health.has_problem, _value(health, label)))
        if value := view.url.get("value"):
            nodes = nodes.where(lambda health: _value(health, label) == value)
            if_none, advice = (
                f"There is no node with {label}={value}",
                markup.link(view.url.changed(value=None, page=None), "Show all"),
            )
            notes += [f"with {label}={value}", advice]
            selector = (*filter.selector, _term(label, value))
            download = download._replace(filter=replace(filter, selector=selector))
    yield sections.listing(
        view,
        "Nodes",
        nodes,
        matrix(view, nodes, daemonsets, of_daemonsets, lambda health: _value(health, label) if label else ""),
        if_none=if_none,
        advice=advice,
        aside=markup.joined((_tally(nodes), *notes), " · "),
        download=download,
    )


def _clusters(view: View) -> tuple[str, ...]:
    return view.url.all("in") or view.filter.clusters


def _groups_linked_to(view: View, daemonset: Workload, state: str) -> list[Group]:
    """The rows of "Nodes, and why" that the URL names."""
    groups = explain(view.reader, daemonset, view.moment).groups
    return [group for group in groups if group.state == state and view.url.get("why") in ("", group.key)]


def _columns_of(groups: Sequence[Group]) -> dict[str, object]:
    """What tells one such row's nodes from the others of their state, in the download."""
    if len(groups) != 1:
        return {}
    [group] = groups
    return {"reason": group.reason, "detail": group.detail, "restarted": str(group.has_restarted).lower()}


def _tally(nodes: Sequence[NodeHealth]) -> str:
    unknown, troubled = (
        sum(health.is_unknown for health in nodes),
        sum(health.has_problem for health in nodes),
    )
    with_problem = f"{troubled:,} with a problem" if troubled or not unknown else ""
    counts = joined(" and ", with_problem, f"{unknown:,} unknown" if unknown else "")
    return f"{len(nodes):,}, of which {counts}"


def _value(health: NodeHealth, label: str) -> str:
    return health.labels.get(label, _NO_LABEL) or _EMPTY_VALUE


def _term(label: str, value: str) -> Requirement:
    if value == _NO_LABEL:
        return Requirement(label, "DoesNotExist")
    return Requirement(label, "Equals", ("" if value == _EMPTY_VALUE else value,))


def _groups(view: View, nodes: Answer[NodeHealth], label: str, download: Selection) -> Markup:
    groups = defaultdict(list)
    for health in nodes:
        groups[_value(health, label)].append(health)
    ranked = sorted(
        groups.items(), key=lambda pair: (-sum(health.has_problem for health in pair[1]), pair[0])
    )
    shown, pages = page_of(view.url, ranked, _GROUPS_AT_ONCE, "groups")
    rows = (_group(view, value, members) for value, members in shown)
    return markup.section(
        f"By {label}",
        markup.table(("Value", "Nodes without a problem", "Pods"), rows),
        pages,
        links=[view.download_link(download, "Each node CSV")],
    )


def _group(view: View, value: str, members: Sequence[NodeHealth]) -> tuple[object, ...]:
    states = Counter(state for health in members for state in health.faults.values())
    unknown = sum(health.is_unknown for health in members)
    fine = sum(not health.has_problem for health in members) - unknown
    share = markup.bar(fine, len(members), "ok" if fine == len(members) else "degraded")
    return (
        markup.link(view.url.changed(value=value, page=None), value, class_="name"),
        markup.joined(
            (
                share if unknown < len(members) else None,
                markup.badge("unobserved", f"{unknown:,} unknown") if unknown else None,
            ),
            " ",
        ),
        markup.joined(
            (markup.badge(state, f"{count:,} {state}") for state, count in states.most_common()), " "
        ),
    )
