"""What is being observed, what is not, and how to mend that."""

from markupsafe import Markup

from kubelapse.dashboard import html, plots
from kubelapse.dashboard.view import View
from kubelapse.history.observing import Sighting, sightings
from kubelapse.model.observations import FAILING, NOT_PERMITTED, POLLING_ONLY
from kubelapse.model.rbac import rule_for
from kubelapse.model.rows import Problem
from kubelapse.model.times import format_duration
from kubelapse.store.problems import read_problems

_MOST_LANES = 30


def draw(view: View) -> None:
    reader = view.reader
    found = sightings(reader, view.moment, view.span, view.only.clusters)
    problems = [
        one
        for one in read_problems(reader.store, reader.now)
        if not one.subject.startswith("export ")
        and (not view.only.clusters or one.cluster in ("", *view.only.clusters))
    ]
    html.show(
        _problems(problems) if problems and view.is_live else None,
        _clusters(view),
        _resources(view, found) if found else None,
    )
    if found:
        chart = plots.new_chart(view)
        lanes = {
            f"{one.cluster}: " * view.has_many_clusters + one.name: one.history for one in found[:_MOST_LANES]
        }
        chart.states("", lanes, ["unobserved", "ok"])
        plots.show(view, chart, "Observed time", (), {})


def _clusters(view: View) -> Markup:
    reader = view.reader
    rows = (
        (
            one.name,
            html.badge("live", "recording")
            if one.is_recording
            else html.badge("idle", "no collector is running"),
            f"{format_duration(reader.now - one.sealed)} ago" if one.is_recording else None,
        )
        for one in reader.clusters.values()
    )
    table = (
        html.table(("Cluster", "Now", "#Last commit"), rows)
        if reader.clusters
        else html.empty("No cluster has been reached yet")
    )
    return html.section("Clusters", table, aside=f"The store holds {reader.store.size() / 1e6:,.1f} MB")


def _resources(view: View, found: list[Sighting]) -> Markup:
    rows = (
        (
            html.badge("ok", one.how) if one.how else html.badge("unobserved", "not observed"),
            f"{one.cluster}: " * view.has_many_clusters + one.name,
            ", ".join(one.namespaces) or "all",
            view.time_link(one.since) if one.since else None,
        )
        for one in found
    )
    return html.section("Resources", html.table(("State", "Resource", "Namespaces", "Since"), rows))


def _problems(problems: list[Problem]) -> Markup:
    def row(problem: Problem) -> tuple[object, ...]:
        rule = rule_for(problem.subject) if problem.state in (NOT_PERMITTED, POLLING_ONLY) else None
        badge = html.badge("failing" if problem.state == FAILING else "warning", problem.state)
        return badge, problem.cluster, problem.message, rule and html.tag("code", rule)

    return html.section(
        "Problems",
        html.table(("State", "Cluster", "What", "The RBAC rule that would mend it"), map(row, problems)),
    )
