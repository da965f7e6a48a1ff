"""What is being observed, what is not, and how to mend that."""

from collections.abc import Iterator

from markupsafe import Markup

from kubelapse.base.times import format_duration
from kubelapse.dashboard import markup, plots
from kubelapse.dashboard.view import View
from kubelapse.history.collecting import (
    Recording,
    ResourceStatus,
    cluster_statuses,
    conditions_in,
    resource_statuses,
)
from kubelapse.history.tables.selection import Selection
from kubelapse.model.conditions import CollectorCondition, ConditionState
from kubelapse.model.datasets.listings import OBSERVED, PROBLEMS, RESOURCES
from kubelapse.model.rows import Filter

_MOST_LANES = 30
_STATES = {Recording.YES: "live", Recording.NO_COLLECTOR: "idle"}


def parts(view: View) -> Iterator[Markup]:
    found = resource_statuses(view.reader, view.filter, view.moment, view.span)
    problems = conditions_in(view.reader, view.filter)
    if problems and view.is_live:
        yield _problems(view, problems)
    yield _clusters(view)
    if found:
        yield _resources(view, found)
        chart = plots.new_chart(view)
        lanes = {
            view.in_cluster(status.cluster, status.name): status.history for status in found[:_MOST_LANES]
        }
        chart.states("", lanes, ["unobserved", "ok"])
        aside = plots.hint(chart) + (
            f" · the first {_MOST_LANES} resources" if len(found) > _MOST_LANES else ""
        )
        yield markup.section("Observed time", plots.drawn(view, chart), aside=aside)


def _clusters(view: View) -> Markup:
    reader = view.reader
    rows = [
        (
            name,
            markup.badge(_STATES.get(recording, "failing"), recording),
            f"{format_duration(reader.now - last)} ago" if last else "never",
        )
        for name, recording, last in cluster_statuses(reader, view.filter)
    ]
    table = (
        markup.table(("Cluster", "Now", "#Last observed"), rows)
        if rows
        else markup.empty("No cluster has been reached yet")
    )
    size = None if reader.access.is_team else f"The store holds {reader.store.size() / 1e6:,.1f} MB"
    return markup.section("Clusters", table, aside=size)


def _resources(view: View, found: list[ResourceStatus]) -> Markup:
    rows = (
        (
            markup.badge("ok", "observed")
            if resource.is_observed
            else markup.badge("unobserved", "not observed"),
            view.in_cluster(resource.cluster, resource.name),
            ", ".join(resource.namespaces) or ("all" if resource.is_observed else ""),
            view.time_link(resource.since) if resource.since else None,
        )
        for resource in found
    )
    clusters = Filter(view.filter.clusters)
    links = [
        view.download_link(view.at_moment(RESOURCES, clusters), "CSV"),
        view.download_link(view.over_range(OBSERVED, clusters), "Observed times CSV"),
    ]
    table = markup.table(("State", "Resource", "Namespaces", "Since"), rows)
    return markup.section("Resources", table, links=links)


def _problems(view: View, problems: list[CollectorCondition]) -> Markup:
    def row(problem: CollectorCondition) -> tuple[object, ...]:
        badge = markup.badge(
            "failing" if problem.state is ConditionState.FAILING else "warning", problem.state
        )
        needs = markup.joined(map(markup.code, problem.needs), " ")
        return badge, problem.cluster or str(problem.subject), problem.message, needs

    return markup.section(
        "Problems",
        markup.table(("State", "Where", "What", "The RBAC rule that would mend it"), map(row, problems)),
        links=[view.download_link(Selection(PROBLEMS, Filter(view.filter.clusters)), "CSV")],
    )
