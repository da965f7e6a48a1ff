"""Incidents, each with links to its workloads, its nodes and its chart."""

from collections.abc import Iterable

from markupsafe import Markup

from kubelapse.dashboard import html
from kubelapse.dashboard.palette import LOOKS
from kubelapse.dashboard.view import View
from kubelapse.history.incidents import Incident
from kubelapse.model.place import framing
from kubelapse.model.rows import Workload
from kubelapse.model.times import format_duration

_MOST_LINKS = 6


def incidents(view: View, found: Iterable[Incident]) -> Markup:
    return html.joined(_card(view, one) for one in found)


def briefly(view: View, found: Iterable[Incident]) -> Markup:
    return html.joined(
        html.notice(
            "muted" if one.muted else one.severity,
            html.tag(
                "strong",
                f"{'Muted' if one.muted else one.severity.capitalize()} incident for {view.age(one.since)}.",
            ),
            one.cause,
        )
        for _, _, one in found
    )


def _card(view: View, incident: Incident) -> Markup:
    number, cluster, values = incident
    moved = framing(values, view.moment) if values.closed else {}
    workloads = [Workload(cluster, one.namespace, "", one.kind, one.name) for one in values.subjects]
    nodes = values.node_names
    chart = view.place.to_incident(cluster, values, view.moment, view.has_many_clusters)
    lasted = format_duration((values.clearSince or view.moment) - values.since)
    head = html.tag(
        "div",
        html.badge(values.severity),
        html.tag("strong", values.type.replace("_", " ").capitalize()),
        None if values.stage == "open" else html.badge(values.stage),
        html.tag(
            "span",
            "from " if values.clearSince else "since ",
            view.time_link(values.since),
            f", for {lasted}",
        ),
        html.dim(f"{cluster} · {number}" if view.has_many_clusters else number),
        html.link(chart, "Open chart", class_="go"),
    )
    members = (
        html.tag("span", html.dim(f"{title} "), html.some(links, total))
        for title, links, total in (
            (
                "Workloads",
                [view.workload_link(one, **moved) for one in workloads[:_MOST_LINKS]],
                len(workloads),
            ),
            ("Nodes", [view.node_link(cluster, one, **moved) for one in nodes[:_MOST_LINKS]], len(nodes)),
        )
        if total
    )
    color = LOOKS["muted" if values.muted else values.severity].color
    return html.tag(
        "article",
        head,
        html.tag("p", values.cause),
        html.tag("div", *members),
        class_="incident",
        style=f"--c:{color}",
    )
