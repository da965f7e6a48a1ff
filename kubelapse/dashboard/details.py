"""What the pages about one workload or node have in common."""

from collections.abc import Callable, Iterable

from markupsafe import Markup

from kubelapse.base.words import joined, listed, percent
from kubelapse.dashboard import cards, markup, sections, targets, workloads
from kubelapse.dashboard.view import View
from kubelapse.history.figures.tallier import totals_of
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.resolver import named
from kubelapse.history.rows.observed import Observed
from kubelapse.history.workloads.health import Status
from kubelapse.history.workloads.restarts import restarts_in_words
from kubelapse.history.workloads.status import statuses
from kubelapse.history.workloads.team_settings import settings_of
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.node import NODES
from kubelapse.model.datasets.team_settings import NO_SETTINGS
from kubelapse.model.families import family_of
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload

_MOST_INCIDENTS = 4


def of_named(
    view: View, dataset: Dataset, name: str, noun: str, parts: Callable[[View, Workload], Iterable[Markup]]
) -> Iterable[Markup]:
    """The `parts` of the object that the URL names. Where several have the name, it asks which is meant."""
    clusters = view.url.all("in") or view.filter.clusters
    found = named(
        view.reader,
        name,
        "" if dataset is NODES else view.url.get("kind"),
        Filter(clusters),
        datasets=[dataset],
    )
    if len(found) == 1:
        return parts(view, found[0])
    if found:
        lines = [(_choice(view, about), markup.dim(about.full_kind)) for about in found]
        return [markup.section(f"Which {name} do you mean?", markup.render("found.html", lines=lines))]
    where = f" in {listed(clusters)}" if clusters and view.has_many_clusters else ""
    advice = "It may be misspelt, not observed, or gone for longer than history is kept."
    everyone = markup.link(view.url.to(view.url.page), f"See every {noun}")
    return [markup.empty(f"{name} is not on record{where}", advice, everyone)]


def _choice(view: View, about: Workload) -> Markup:
    """A link to the same view, about this one."""
    name = {} if about.is_node else {"workload": about.path, "kind": about.full_kind}
    url = view.url.changed(in_=about.cluster if view.has_many_clusters else None, **name)
    return markup.link(url, view.in_cluster(about.cluster, about.path), class_="name")


def absence(observed: Observed) -> tuple[Markup, str]:
    """A badge and a sentence, for an object that has no row at the moment."""
    if observed.is_complete:
        return markup.badge("idle", "absent"), "It did not exist at this time."
    return markup.badge("unobserved", "not observed"), "Whether it existed at this time is unknown."


def status_of(view: View, workload: Workload) -> Status | None:
    filter = Filter(workload=workload)
    incidents = open_incidents(view.reader, filter, view.moment)
    return next(
        iter(statuses(view.reader, filter, view.moment, incidents, [family_of(workload).dataset])), None
    )


def _detail(view: View, status: Status) -> str:
    """The table below the heading has the causes."""
    restarts = restarts_in_words(filter(None, [status.finding]), view.moment)
    return joined(" — ", status.health.detail, restarts)


def heading(
    view: View,
    workload: Workload,
    status: Status | None,
    facts: dict[str, object],
) -> Markup:
    filter = Filter(workload=workload)
    badge, detail = (
        (workloads.state_badges(status), _detail(view, status))
        if status
        else absence(Observed(view.reader, [family_of(workload).dataset], filter, view.moment))
    )
    incidents = open_incidents(view.reader, filter, view.moment)
    totals = totals_of(view.reader, workload, view.span)
    if totals.observed:
        observed = Observed(view.reader, [family_of(workload).dataset], filter, view.span)
        facts = {
            "Fully available": f"{percent(totals.available / totals.observed)} of the observed time",
            "Capacity": totals.capacity is not None and f"{percent(totals.capacity)} of the replicas wanted",
            "Status observed": f"{percent(observed.share)} of the range",
        } | facts
    settings = settings_of(view.reader, workload, view.moment) if status else NO_SETTINGS
    own = {"Hold": settings.hold, "Runbook": settings.runbook and markup.outside_link(settings.runbook)}
    return markup.render(
        "workload_heading.html",
        workload=workload,
        badge=badge,
        where=workload.full_kind + (f" in {workload.cluster}" if view.has_many_clusters else ""),
        detail=joined(" — ", detail, settings.remarks),
        facts=markup.facts(facts | own | targets.facts(view, workload)),
        caveat=sections.caveat(view, incidents.observed),
        incidents=cards.briefly(view, incidents[:_MOST_INCIDENTS]),
    )
