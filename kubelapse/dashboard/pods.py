"""A scalable workload's pods, and a node's: at the moment, and through the range."""

from collections import Counter
from collections.abc import Mapping, Sequence

from markupsafe import Markup

from kubelapse.base.times import MINUTE, format_duration
from kubelapse.base.words import counted, listed, shortened
from kubelapse.dashboard import markup, sections
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.history.rows.observed import Answer
from kubelapse.history.rows.series import Series, Shown
from kubelapse.history.workloads.pods import (
    COUNTERS,
    POD_ORDER,
    PodGroup,
    ReasonHistory,
    ReplicaExplanation,
)
from kubelapse.history.workloads.restarts import restarts_in_words
from kubelapse.model.causes.causes import ROUTINE_REASONS
from kubelapse.model.datasets.placement import PlacementValues
from kubelapse.model.datasets.pod import PODS, PodValues, pod_name
from kubelapse.model.datasets.scale import SCALES
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload

_AT_ONCE = 10
_MOST_LINKS = 4


def reasons(view: View, found: ReplicaExplanation) -> Markup:
    def row(group: PodGroup) -> tuple[object, ...]:
        names = [pod.name for pod in group.pods if pod.name]
        count = markup.strong(counted(len(group.pods), "pod" if names else "replica"))
        why = markup.joined((count, group.detail or group.reason), ": ")
        return (
            markup.badge(group.state),
            markup.with_restarts(
                markup.joined((why, markup.dim(group.reason) if group.detail else None), " "),
                group.restarts(found.time),
            ),
            markup.tooltip(listed(names, 1), listed(names, 30)),
            _node_links(view, found.workload.cluster, group.nodes),
        )

    shown, pages = page_of(view.url, found.groups, _AT_ONCE, "pods")
    download = view.download_link(view.at_moment(PODS, Filter(workload=found.workload)), "CSV")
    return markup.section(
        "Pods, and why",
        *(markup.notice("unobserved", note) for note in found.notes),
        markup.table(("State", "Why", "Pods", "Nodes"), map(row, shown)) if shown else None,
        markup.empty("It has no pod") if found.computed and not shown else None,
        pages,
        links=[download] * bool(shown),
    )


def counters(found: ReplicaExplanation) -> Markup:
    computed = found.computed or {}
    rows = (
        (
            markup.joined((field.label, markup.dim(field.name)), " "),
            getattr(found.reported, field.name),
            computed.get(field.name),
            field.help,
        )
        for field in map(SCALES.fields.__getitem__, COUNTERS)
    )
    return markup.section(
        "Counters",
        markup.table(("Field", "#Reported", "#Computed", "What it counts"), rows),
        aside="Computed from its pods" if computed else "Not computed: its pods are not known",
    )


def lanes(histories: Sequence[ReasonHistory]) -> Mapping[str, Series[Shown]]:
    """One for each reason. Working pods are the chart's green line."""
    failing = [
        history
        for history in histories
        if history.reason and (history.reason not in ROUTINE_REASONS or history.length >= MINUTE)
    ][:_AT_ONCE]
    uses = Counter(history.reason for history in failing)
    return {str(one.reason) + f", {one.state}" * (uses[one.reason] > 1): one.lane for one in failing}


def through_time(view: View, workload: Workload, found: Answer[ReasonHistory]) -> Markup:
    def row(history: ReasonHistory) -> tuple[object, ...]:
        details = [shortened(text, 300) for text, _ in history.details.most_common(1)]
        details += [f"(and {len(history.details) - 1:,} more)"] * (len(history.details) > 1)
        return (
            markup.badge(history.state),
            markup.joined((markup.strong(history.reason), markup.dim(" ".join(details))), " "),
            len(history.pods) or None,
            _node_links(view, workload.cluster, sorted(history.nodes)),
            view.time_link(history.first) + " or earlier" * (history.first == view.span.start),
            view.time_link(history.last) if history.last else None,
            format_duration(history.length),
        )

    failing = found.where(lambda history: bool(history.reason))
    shown, pages = page_of(view.url, failing, _AT_ONCE, "reasons")
    return sections.listing(
        view,
        "Pods through time",
        failing,
        markup.table(
            ("State", "Reason", "#Pods", "Nodes", "First seen", "Last seen", "#In all"), map(row, shown)
        ),
        pages,
        if_none="No pod started, stopped or failed in this range",
        download=view.over_range(PODS, Filter(workload=workload)),
    )


def on_node(view: View, only: Filter) -> Markup:
    found = view.querier.state_at(PODS, only, view.moment)
    found.sort(key=lambda row: POD_ORDER.index(row.values.state) if row.values else 0)
    shown, pages = page_of(view.url, found, parameter="pods")
    rows = (
        (
            markup.badge(row.values.state if row.values else "unobserved"),
            view.object_link(row.workload),
            row.values and why_of(row.values, view.moment),
            pod_name(row.uid),
        )
        for row in shown
    )
    return sections.listing(
        view,
        "Other workloads' pods",
        found,
        markup.table(("State", "Workload", "Why", "Pod"), rows),
        pages,
        if_none="There was none on this node",
        download=view.at_moment(PODS, only),
    )


def why_of(pod: PodValues | PlacementValues, moment: int) -> Markup:
    why = shortened(": ".join(filter(None, (pod.reason, pod.detail))))
    return markup.with_restarts(why or None, restarts_in_words([pod], moment, pod.detail))


def _node_links(view: View, cluster: str, nodes: Sequence[str]) -> Markup:
    links = [view.node_link(cluster, node) for node in nodes]
    few, rest = links[:_MOST_LINKS], links[_MOST_LINKS:]
    more = markup.folded(f"and {len(rest):,} more", markup.first_few(rest, len(rest))) if rest else None
    return markup.joined((markup.first_few(few, len(few)), more))
