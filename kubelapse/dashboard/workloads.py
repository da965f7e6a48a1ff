"""What the pages about workloads have in common."""

from collections.abc import Sequence

from markupsafe import Markup

from kubelapse.dashboard import cards, html, palette
from kubelapse.dashboard.listing import Column
from kubelapse.dashboard.view import View
from kubelapse.history.health import RANK, State
from kubelapse.history.series import worst
from kubelapse.history.status import Status, dataset_of
from kubelapse.history.wording import last_change
from kubelapse.model.daemonset import DAEMONSETS
from kubelapse.model.fields import Dataset
from kubelapse.model.replicas import WorkloadValues, counts, working_replicas
from kubelapse.model.rows import Filter, Row
from kubelapse.model.workload import Workload

_SPARK_POINTS = 48
_MOST_INCIDENTS = 4


def no_match(view: View, noun: str) -> Markup:
    cleared = view.url.changed(namespace=None, selector=None, search=None, cluster=None)
    if cleared == view.url:
        return html.empty(
            f"No {noun} was on record at this time",
            html.link(view.url.to("collectors"), "See what is being observed"),
        )
    return html.empty(f"No {noun} matches", html.link(cleared, "Clear the filters"))


def leading_columns(view: View) -> list[Column[Status]]:
    return [
        Column(
            "State", lambda status: html.badge(status.health.state), lambda status: RANK[status.health.state]
        ),
        Column(
            "Name", lambda status: view.workload_link(status.row.workload), lambda status: status.row.workload
        ),
    ]


def coverage_columns(view: View) -> list[Column[Status]]:
    return [
        Column(
            "Available",
            _bar,
            _share,
            "Of what it asks for, as reported. For a custom resource: replicas that exist.",
        ),
        Column(
            "Over the range",
            lambda status: _sparkline(view, status.row.workload),
            help="The fewest available at each time",
        ),
    ]


def changed_column(view: View) -> Column[Status]:
    return Column(
        "#Changed", lambda status: last_change(status.row, view.moment), lambda status: status.row.time
    )


def number_column(dataset: Dataset, name: str) -> Column[Status]:
    def value(status: Status) -> int | None:
        return getattr(status.row.values, name, None)

    field = dataset.fields[name]
    return Column(f"#{field.label}", value, lambda status: value(status) or 0, field.help)


def _share(status: Status) -> float:
    replicas = counts(status.row.values)
    return replicas.working / replicas.wanted if replicas and replicas.wanted else 1


def _bar(status: Status) -> Markup | None:
    replicas = counts(status.row.values)
    return (
        html.bar(
            replicas.working, replicas.wanted, "ok" if replicas.working >= replicas.wanted else "degraded"
        )
        if replicas
        else None
    )


def _sparkline(view: View, workload: Workload) -> Markup:
    dataset = dataset_of(workload)
    fields = (
        ("desiredNumberScheduled", "numberAvailable")
        if dataset is DAEMONSETS
        else ("specReplicas", "statusReplicas", "availableReplicas")
    )
    series = view.querier.series(dataset, Filter(workload=workload), view.span, fields, _working_and_most)
    working = [(time, pair and pair[0]) for time, pair in series]
    top = max((pair[1] for _, pair in series if pair), default=1)
    return html.sparkline(worst(working, view.span, _SPARK_POINTS, int), palette.WORKING, top)


def _working_and_most(
    wanted: int | None, actual: int | None, available: int | None = None
) -> tuple[int, int] | None:
    """None if the workload's scale could not be read, or it does not report its replicas."""
    return (
        None
        if wanted is None or actual is None
        else (working_replicas(actual, available), max(wanted, actual))
    )


def chosen(view: View, dataset: Dataset) -> Workload | None:
    """The workload that the URL names, if it was ever on record."""
    namespace, _, name = view.url.get("workload").rpartition("/")
    kind, _, group = view.url.get("kind", "DaemonSet").partition(".")
    return view.querier.find(dataset, Workload(view.url.get("in"), namespace, group, kind, name))


def unknown(view: View, name: str, noun: str) -> Markup:
    advice = "It may be misspelt, in another store, or gone for longer than history is kept."
    return html.empty(
        f"{name} is not on record", advice, html.link(view.url.to(view.url.page), f"See every {noun}")
    )


def status_of(view: View, workload: Workload) -> Status | None:
    return next(
        iter(view.querier.statuses(Filter(workload=workload), view.moment, (), [dataset_of(workload)])), None
    )


def heading(
    view: View,
    workload: Workload,
    status: Status | None,
    rows: Sequence[Row[WorkloadValues]],
    facts: dict[str, object],
) -> Markup:
    state, detail = status.health if status else (State.IDLE, "It did not exist at this time.")
    badge = html.badge(state, None if status else "absent")
    where = f"{workload.kind} in {workload.cluster}" if view.has_many_clusters else workload.kind
    incidents = view.querier.open_incidents(Filter(workload=workload), view.moment)
    summary = view.querier.summarize(workload, rows, view.span)
    if summary and summary.availableShare is not None:
        facts = {
            "Fully available": f"{percent(summary.availableShare)} of the observed time",
            "Observed": f"{percent(summary.observedShare)} of the range",
        } | facts
    return html.render(
        "workload_heading.html",
        workload=workload,
        badge=badge,
        where=where,
        detail=detail,
        facts=html.facts(facts),
        incidents=cards.briefly(view, incidents[:_MOST_INCIDENTS]),
    )


def percent(share: float) -> str:
    """A share as a percentage. It is rounded down, so that 100% means all of it."""
    return f"{int(share * 10_000) / 100:g}%"
