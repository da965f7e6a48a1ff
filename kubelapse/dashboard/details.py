"""What the pages about one workload or node have in common."""

from collections.abc import Callable, Iterable

from markupsafe import Markup

from kubelapse.base.words import listed, percent
from kubelapse.dashboard import cards, markup, sections, targets, workloads
from kubelapse.dashboard.view import View
from kubelapse.history.rows.observed import Observed
from kubelapse.history.workloads.restarts import restarts_in_words
from kubelapse.history.workloads.status import Status, dataset_of
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.node import NODES
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload

_MOST_INCIDENTS = 4


def of_named(
    view: View, dataset: Dataset, name: str, noun: str, parts: Callable[[View, Workload], Iterable[Markup]]
) -> Iterable[Markup]:
    """The `parts` of the object that the URL names. Where several have the name, it asks which is meant."""
    clusters = view.url.all("in") or view.only.clusters
    found = view.querier.named([dataset], name, view.url.get("kind") * (dataset is not NODES), clusters)
    if len(found) == 1:
        return parts(view, found[0])
    if found:
        lines = [(view.object_link(about),) for about in found]
        return [markup.section(f"Which {name} do you mean?", markup.render("found.html", lines=lines))]
    where = f" in {listed(clusters)}" if clusters and view.has_many_clusters else ""
    advice = "It may be misspelt, not observed, or gone for longer than history is kept."
    everyone = markup.link(view.url.to(view.url.page), f"See every {noun}")
    return [markup.empty(f"{name} is not on record{where}", advice, everyone)]


def absence(observed: Observed) -> tuple[Markup, str]:
    """A badge and a sentence, for an object that has no row at the moment."""
    if observed.is_complete:
        return markup.badge("idle", "absent"), "It did not exist at this time."
    return markup.badge("unobserved", "not observed"), "Whether it existed at this time is unknown."


def status_of(view: View, workload: Workload) -> Status | None:
    only = Filter(workload=workload)
    incidents = view.querier.open_incidents(only, view.moment)
    return next(iter(view.querier.statuses(only, view.moment, incidents, [dataset_of(workload)])), None)


def _detail(view: View, status: Status) -> str:
    """The table below the heading has the causes."""
    restarts = restarts_in_words(filter(None, [status.finding]), view.moment)
    return " — ".join(filter(None, (status.health.detail, restarts)))


def heading(
    view: View,
    workload: Workload,
    status: Status | None,
    facts: dict[str, object],
) -> Markup:
    only = Filter(workload=workload)
    badge, detail = (
        (workloads.state_badges(status), _detail(view, status))
        if status
        else absence(view.querier.observed([dataset_of(workload)], only, view.moment))
    )
    incidents = view.querier.open_incidents(only, view.moment)
    totals = view.querier.totals(workload, view.span)
    if totals.observed:
        observed = view.querier.observed([dataset_of(workload)], only, view.span)
        facts = {
            "Fully available": f"{percent(totals.available / totals.observed)} of the observed time",
            "Capacity": totals.capacity is not None and f"{percent(totals.capacity)} of the replicas wanted",
            "Status observed": f"{percent(observed.share)} of the range",
        } | facts
    return markup.render(
        "workload_heading.html",
        workload=workload,
        badge=badge,
        where=workload.full_kind + f" in {workload.cluster}" * view.has_many_clusters,
        detail=detail,
        facts=markup.facts(facts | targets.facts(view, workload)),
        caveat=sections.caveat(view, incidents.observed),
        incidents=cards.briefly(view, incidents[:_MOST_INCIDENTS]),
    )
