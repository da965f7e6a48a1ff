"""Nodes against DaemonSets, problems first, or the one node that the URL names."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import streamlit as st
from markupsafe import Markup

from kubelapse.base.json_text import labels_from_json
from kubelapse.base.labels import Requirement, format_selector
from kubelapse.base.words import joined, listed, shortened
from kubelapse.dashboard import details, filters, markup, sections, workloads
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.node_matrix import matrix
from kubelapse.dashboard.view import View
from kubelapse.dashboard.views import node
from kubelapse.history.querying import state_at
from kubelapse.history.rows.observed import Answer
from kubelapse.history.workloads.explanation import Group
from kubelapse.history.workloads.node_states import NodeHealth, node_healths
from kubelapse.history.workloads.why import explain
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.node import NODES
from kubelapse.model.datasets.placement import PLACEMENTS
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload

_GROUPS_AT_ONCE = 12
# No label's value can have brackets.
_NO_LABEL, _EMPTY_VALUE = "(none)", "(empty)"


def draw_controls(view: View) -> None:
    if view.url.get("node"):
        return
    label = view.url.get("group")
    st.selectbox(
        "Group by label",
        sorted(_label_keys(view) | ({label} - {""})),
        placeholder="Group by a node label",
        label_visibility="collapsed",
        width=380,
        index=None,
        **filters.bound("group", label or None, lambda key: filters.go(group=key, value=None, page=None)),
    )


def parts(view: View) -> Iterable[Markup]:
    if name := view.url.get("node"):
        return details.of_named(view, NODES, name, "node", node.parts)
    return _all_nodes(view)


def _all_nodes(view: View) -> Iterator[Markup]:
    of_nodes, of_daemonsets = _filters(view)
    path, state = view.url.get("workload"), view.url.get("state")
    if path and state:
        namespace, _, name = path.rpartition("/")
        of_daemonsets = Filter(of_daemonsets.clusters, (namespace,), names=(name,))
    nodes = node_healths(view.reader, of_nodes, of_daemonsets, view.moment)
    daemonsets = [row.workload for row in state_at(view.reader, DAEMONSETS, of_daemonsets, view.moment)]
    if_none, advice = workloads.no_match(view, "node")
    notes: list[object] = []
    if of_daemonsets.selector:
        notes.append(
            f"No node has such a label, so {format_selector(of_daemonsets.selector)} picks DaemonSets"
        )
    if not daemonsets and of_daemonsets.picks_workloads:
        # With no DaemonSet to judge them by, every node would look fine.
        nodes, (if_none, advice) = nodes.where(lambda _: False), workloads.no_match(view, "node or DaemonSet")
    download = view.at_moment(NODES, of_nodes)
    if path and state:
        groups = _groups_linked_to(view, daemonsets, state)
        members = {(daemonset.cluster, name) for daemonset, group in groups for name in group.nodes}
        nodes = nodes.where(lambda health: (health.cluster, health.name) in members)
        reasons = {shortened(reason, 120) for _, group in groups if (reason := group.detail or group.reason)}
        where = f"where {path} is {state}" + (f" ({listed(reasons)})" if reasons else "")
        if_none, advice = f"There is no node {where}", markup.link(view.url.to("nodes"), "Show all")
        notes += [where, advice]
        if len(groups) == 1:
            [(daemonset, group)] = groups
            values = group.members[0].values
            download = view.at_moment(
                PLACEMENTS,
                Filter(workload=daemonset),
                state=values.state,
                reason=values.reason,
                detail=values.detail,
            )
    if (label := view.url.get("group")) and nodes:
        yield _groups(view, nodes, label)
        nodes.sort(key=lambda health: (not health.has_problem, _value(health, label)))
        if value := view.url.get("value"):
            nodes = nodes.where(lambda health: _value(health, label) == value)
            if_none, advice = (
                f"There is no node with {label}={value}",
                markup.link(view.url.changed(value=None, page=None), "Show all"),
            )
            notes += [f"with {label}={value}", advice]
            if download.dataset is NODES:
                download = view.at_moment(
                    NODES, replace(of_nodes, selector=(*of_nodes.selector, _term(label, value)))
                )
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


def _label_keys(view: View) -> set[str]:
    rows = state_at(view.reader, NODES, Filter(_clusters(view)), view.moment)
    return {key for labels in {row.labels for row in rows} for key in labels_from_json(labels)}


def _filters(view: View) -> tuple[Filter, Filter]:
    """For the nodes, and for the DaemonSets. A label that no node has is taken to be a DaemonSet's."""
    filter, clusters = view.filter, _clusters(view)
    keys = _label_keys(view) if filter.selector else set()
    return (
        Filter(clusters, (), tuple(term for term in filter.selector if term.key in keys), filter.search),
        Filter(
            clusters,
            filter.namespaces,
            tuple(term for term in filter.selector if term.key not in keys),
            namespace_selector=filter.namespace_selector,
        ),
    )


def _groups_linked_to(view: View, daemonsets: Sequence[Workload], state: str) -> list[tuple[Workload, Group]]:
    """The rows of "Nodes, and why" that the URL names."""
    return [
        (daemonset, group)
        for daemonset in daemonsets
        for group in explain(view.reader, daemonset, view.moment).groups
        if group.state == state and view.url.get("why") in ("", group.key)
    ]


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


def _groups(view: View, nodes: Answer[NodeHealth], label: str) -> Markup:
    groups = defaultdict(list)
    for health in nodes:
        groups[_value(health, label)].append(health)
    ranked = sorted(
        groups.items(), key=lambda pair: (-sum(health.has_problem for health in pair[1]), pair[0])
    )
    shown, pages = page_of(view.url, ranked, _GROUPS_AT_ONCE, "groups")
    rows = (_group(view, value, members) for value, members in shown)
    return markup.section(
        f"By {label}", markup.table(("Value", "Nodes without a problem", "Pods"), rows), pages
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
