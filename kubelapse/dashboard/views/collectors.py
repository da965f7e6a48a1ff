"""What is being observed, what is not, and how to mend that."""

from markupsafe import Markup

from kubelapse.dashboard import html, plots
from kubelapse.dashboard.view import View
from kubelapse.history.observing import ResourceStatus
from kubelapse.model.conditions import CollectorCondition, ConditionState, JobKind
from kubelapse.model.times import format_duration

_MOST_LANES = 30


def draw(view: View) -> None:
    found = view.querier.resource_statuses(view.only, view.moment, view.span)
    conditions = view.querier.conditions(view.only)
    problems = [condition for condition in conditions if condition.job_kind is not JobKind.EXPORT]
    html.show(
        _problems(problems) if problems and view.is_live else None,
        _clusters(view),
        _resources(view, found) if found else None,
    )
    if found:
        chart = plots.new_chart(view)
        lanes = {
            f"{resource.cluster}: " * view.has_many_clusters + resource.name: resource.history
            for resource in found[:_MOST_LANES]
        }
        chart.states("", lanes, ["unobserved", "ok"])
        plots.show(view, chart, "Observed time", (), {})


def _clusters(view: View) -> Markup:
    querier = view.querier
    rows = (
        (
            cluster.name,
            html.badge("live", "recording")
            if cluster.is_recording
            else html.badge("idle", "no collector is running"),
            f"{format_duration(querier.now - cluster.sealed)} ago" if cluster.is_recording else None,
        )
        for cluster in querier.clusters.values()
    )
    table = (
        html.table(("Cluster", "Now", "#Last commit"), rows)
        if querier.clusters
        else html.empty("No cluster has been reached yet")
    )
    return html.section("Clusters", table, aside=f"The store holds {querier.store.size() / 1e6:,.1f} MB")


def _resources(view: View, found: list[ResourceStatus]) -> Markup:
    rows = (
        (
            html.badge("ok", "observed")
            if resource.is_observed
            else html.badge("unobserved", "not observed"),
            f"{resource.cluster}: " * view.has_many_clusters + resource.name,
            ", ".join(resource.namespaces) or "all",
            view.time_link(resource.since) if resource.since else None,
        )
        for resource in found
    )
    return html.section("Resources", html.table(("State", "Resource", "Namespaces", "Since"), rows))


def _problems(problems: list[CollectorCondition]) -> Markup:
    def row(problem: CollectorCondition) -> tuple[object, ...]:
        badge = html.badge("failing" if problem.state is ConditionState.FAILING else "warning", problem.state)
        needs = html.joined(map(html.code, problem.needs), " ")
        return badge, problem.cluster or str(problem.subject), problem.message, needs

    return html.section(
        "Problems",
        html.table(("State", "Where", "What", "The RBAC rule that would mend it"), map(row, problems)),
    )
