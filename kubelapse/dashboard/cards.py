"""Incidents, each with links to its workloads, its nodes and its chart."""

from collections.abc import Iterable
from dataclasses import replace

from markupsafe import Markup

from kubelapse.dashboard import markup
from kubelapse.dashboard.view import View
from kubelapse.history.incidents.incident import Incident, length_in_words
from kubelapse.history.page_url import time_around
from kubelapse.incidents.wording import worst_hit_first
from kubelapse.model.datasets.incident import Mute

_MOST_LINKS = 6


def incidents(view: View, found: Iterable[Incident]) -> Markup:
    return markup.joined(_card(view, incident) for incident in found)


def briefly(view: View, found: Iterable[Incident]) -> Markup:
    """One line for each, for the page of a workload or node."""

    def line(incident: Incident) -> Markup:
        values = incident.values
        state = "muted" if values.muted else values.severity
        title = markup.strong(f"{incident.title}.")
        links = [
            markup.link(view.url.changed(unmute=mute.id), "Unmute", class_="in-place")
            for mute in _mutes(view, incident)
        ] or [markup.link(view.url.changed(mute=incident.id), "Mute", class_="in-place")]
        return markup.notice(
            state,
            title,
            f"{state.capitalize()} incident for {_length(view, incident)}.",
            values.cause,
            (who := incident.words.acknowledgedBy) and f"Acknowledged by {who}.",
            markup.link(view.url.to_incident(incident.id), "Timeline"),
            *(links if view.can_mute(incident) else []),
        )

    return markup.joined(map(line, found))


def _length(view: View, incident: Incident) -> str:
    return length_in_words(view.reader, incident.cluster, incident.values, view.moment)


def _mutes(view: View, incident: Incident) -> list[Mute]:
    is_muted = incident.values.muted and not incident.values.closed
    return view.mutes.covering(incident, view.moment) if is_muted else []


def _card(view: View, incident: Incident) -> Markup:
    _, cluster, values = incident
    moved = time_around(values, view.moment) if values.closed else {}
    workloads, nodes = worst_hit_first(values), values.node_names
    members = (
        (
            "Workloads",
            [view.object_link(workload, with_kind=True, **moved) for workload in workloads[:_MOST_LINKS]],
            len(workloads),
        ),
        ("Nodes", [view.node_link(cluster, node, **moved) for node in nodes[:_MOST_LINKS]], len(nodes)),
    )
    chart = view.url.to_chart_of(cluster, values, view.moment, view.has_many_clusters)
    can_mute = view.can_mute(incident) and not (values.muted or values.closed)
    is_own_page = view.url.get("incident") == incident.id
    return markup.render(
        "incident.html",
        mute_link=view.url.changed(mute=incident.id) if can_mute else None,
        mutes=_mutes(view, incident),
        view=view,
        incident=incident,
        values=values,
        length=_length(view, incident),
        is_own_page=is_own_page,
        # That page looks the same at any moment, so its times lead to the overview.
        since=(replace(view, url=view.url.to("")) if is_own_page else view).time_link(values.since),
        chart=chart,
        members=members,
    )
