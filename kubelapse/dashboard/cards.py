"""Incidents, each with links to its workloads, its nodes and its chart."""

from collections.abc import Iterable

from markupsafe import Markup

from kubelapse.dashboard import html
from kubelapse.dashboard.view import View
from kubelapse.history.incidents import Incident
from kubelapse.history.page_url import time_around
from kubelapse.model.incident import IncidentValues

_MOST_LINKS = 6


def incidents(view: View, found: Iterable[Incident]) -> Markup:
    return html.joined(_card(view, incident) for incident in found)


def briefly(view: View, found: Iterable[Incident]) -> Markup:
    """One line for each, for the page of a workload or node."""

    def line(values: IncidentValues) -> Markup:
        state = "muted" if values.muted else values.severity
        lasted = html.strong(f"{state.capitalize()} incident for {view.age(values.since)}.")
        return html.notice(state, lasted, values.cause)

    return html.joined(line(incident.values) for incident in found)


def _card(view: View, incident: Incident) -> Markup:
    _, cluster, values = incident
    moved = time_around(values, view.moment) if values.closed else {}
    workloads, nodes = values.affected, values.node_names
    members = (
        (
            "Workloads",
            [view.workload_link(workload, **moved) for workload in workloads[:_MOST_LINKS]],
            len(workloads),
        ),
        ("Nodes", [view.node_link(cluster, node, **moved) for node in nodes[:_MOST_LINKS]], len(nodes)),
    )
    chart = view.url.to_incident(cluster, values, view.moment, view.has_many_clusters)
    return html.render(
        "incident.html", view=view, incident=incident, values=values, chart=chart, members=members
    )
