"""Incidents, each with links to its workloads, its nodes and its chart."""

from collections.abc import Iterable

from markupsafe import Markup

from kubelapse.dashboard import html
from kubelapse.dashboard.palette import LOOKS
from kubelapse.dashboard.place import Value, stamp
from kubelapse.dashboard.view import View
from kubelapse.history.incidents import Incident
from kubelapse.model.incident import IncidentValues, Type
from kubelapse.model.rows import Workload
from kubelapse.model.times import MINUTE, format_duration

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


def _framing(view: View, values: IncidentValues) -> dict[str, Value]:
    """A range with some of the time before and after, and a moment at which it was open."""
    end = values.closed and values.clearSince
    margin = max(((end or view.moment) - values.since) // 4, 5 * MINUTE)
    framing: dict[str, Value] = {"from_": stamp(values.since - margin), "search": None}
    return framing | {"to": stamp(end + margin), "at": stamp(min(values.opened, end - 1))} if end else framing


def _card(view: View, incident: Incident) -> Markup:
    number, cluster, values = incident
    framing = _framing(view, values)
    moved = framing if values.closed else {}
    workloads = [Workload(cluster, one.namespace, "", one.kind, one.name) for one in values.subjects]
    nodes = values.node_names
    if values.type == Type.STUCK_DRAIN or (nodes and not workloads):
        chart = view.place.to(
            "nodes", node=nodes[0], in_=cluster if view.has_many_clusters else None, **framing
        )
    elif workloads:
        chart = view.place.to_workload(workloads[0], view.has_many_clusters, **framing)
    else:
        chart = view.place.to("collectors", **framing)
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
