"""A scalable workload's pods, and a node's: at the moment, and through the range."""

from collections import Counter
from collections.abc import Mapping, Sequence

from markupsafe import Markup

from kubelapse.base.times import MINUTE, format_duration
from kubelapse.base.words import joined, shortened
from kubelapse.dashboard import markup, sections
from kubelapse.dashboard.explanation import node_links
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.history.querying import state_at
from kubelapse.history.rows.observed import Answer
from kubelapse.history.rows.series import Series, Shown
from kubelapse.history.workloads.explanation import STATE_ORDER
from kubelapse.history.workloads.pod_reasons import ReasonHistory
from kubelapse.history.workloads.restarts import restarts_in_words
from kubelapse.model.causes.causes import ROUTINE_REASONS
from kubelapse.model.datasets.placement import PlacementValues
from kubelapse.model.datasets.pod import PODS, PodValues, pod_name
from kubelapse.model.datasets.workload_listings import PAST_REASONS
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload

_AT_ONCE = 10


def lanes(histories: Sequence[ReasonHistory]) -> Mapping[str, Series[Shown]]:
    """One for each reason. Working pods are the chart's green line."""
    failing = [
        history
        for history in histories
        if history.reason and (history.reason not in ROUTINE_REASONS or history.length >= MINUTE)
    ][:_AT_ONCE]
    uses = Counter(history.reason for history in failing)
    return {
        str(history.reason) + (f", {history.state}" if uses[history.reason] > 1 else ""): history.lane
        for history in failing
    }


def through_time(view: View, workload: Workload, found: Answer[ReasonHistory]) -> Markup:
    def row(history: ReasonHistory) -> tuple[object, ...]:
        details = [shortened(text, 300) for text, _ in history.details.most_common(1)]
        details += [f"(and {len(history.details) - 1:,} more)"] if len(history.details) > 1 else []
        return (
            markup.badge(history.state),
            markup.joined((markup.strong(history.reason), markup.dim(" ".join(details))), " "),
            len(history.pods) or None,
            node_links(view, workload.cluster, sorted(history.nodes)),
            view.time_link(history.first) + (" or earlier" if history.first == view.span.start else ""),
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
        download={
            text: view.over_range(dataset, Filter(workload=workload))
            for text, dataset in (("CSV", PAST_REASONS), ("Pod changes CSV", PODS))
        },
    )


def on_node(view: View, filter: Filter) -> Markup:
    found = state_at(view.reader, PODS, filter, view.moment)
    found.sort(key=lambda row: STATE_ORDER.index(row.values.state) if row.values else 0)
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
        download=view.at_moment(PODS, filter),
    )


def why_of(pod: PodValues | PlacementValues, moment: int) -> Markup:
    why = shortened(joined(": ", pod.reason, pod.detail))
    return markup.with_restarts(why or None, restarts_in_words([pod], moment, pod.detail))
