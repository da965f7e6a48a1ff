"""What the pages about workloads have in common."""

from collections.abc import Sequence
from typing import Any

from markupsafe import Markup

from kubelapse.analysis.health import RANK, State, counts
from kubelapse.dashboard import cards, html, palette
from kubelapse.dashboard.listing import Column
from kubelapse.dashboard.view import View
from kubelapse.history.incidents import IncidentTimeline
from kubelapse.history.series import worst
from kubelapse.history.status import Status, dataset_of, statuses
from kubelapse.history.summary import summarize
from kubelapse.history.timeline import Timeline
from kubelapse.history.wording import last_change
from kubelapse.model.daemonset import DAEMONSETS
from kubelapse.model.fields import Dataset
from kubelapse.model.rows import Filter, Row, Workload

_SPARK_POINTS = 48
_MOST_INCIDENTS = 4


def no_match(view: View, noun: str) -> Markup:
    cleared = view.place.changed(namespace=None, selector=None, search=None, cluster=None)
    if cleared == view.place:
        return html.empty(
            f"No {noun} was on record at this time",
            html.link(view.place.to("collectors"), "See what is being observed"),
        )
    return html.empty(f"No {noun} matches", html.link(cleared, "Clear the filters"))


def leading_columns(view: View) -> list[Column[Status]]:
    return [
        Column("State", lambda one: html.badge(one.health.state), lambda one: RANK[one.health.state]),
        Column("Name", lambda one: view.workload_link(one.row.workload), lambda one: one.row.workload),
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
            lambda one: _sparkline(view, one.row.workload),
            help="The fewest available at each time",
        ),
    ]


def changed_column(view: View) -> Column[Status]:
    return Column("#Changed", lambda one: last_change(one.row, view.moment), lambda one: one.row.time)


def number_column(dataset: Dataset[Any], name: str) -> Column[Status]:
    def value(one: Status) -> int | None:
        return getattr(one.row.values, name, None)

    field = dataset.fields[name]
    return Column(f"#{field.label}", value, lambda one: value(one) or 0, field.help)


def _share(status: Status) -> float:
    its = counts(status.row.values)
    return its.working / its.wanted if its and its.wanted else 1


def _bar(status: Status) -> Markup | None:
    its = counts(status.row.values)
    return (
        html.bar(its.working, its.wanted, "ok" if its.working >= its.wanted else "degraded") if its else None
    )


def _sparkline(view: View, workload: Workload) -> Markup:
    dataset = dataset_of(workload)
    fields = (
        ("desiredNumberScheduled", "numberAvailable")
        if dataset is DAEMONSETS
        else ("specReplicas", "statusReplicas", "availableReplicas")
    )
    timeline = Timeline(view.reader, dataset, Filter(workload=workload))
    series = timeline.series(fields, _working_and_most, view.span).get("", [])
    working = [(time, its and its[0]) for time, its in series]
    top = max((its[1] for _, its in series if its), default=1)
    return html.sparkline(worst(working, view.span, _SPARK_POINTS, int), palette.WORKING, top)


def _working_and_most(
    wanted: int | None, actual: int, available: int | None = None
) -> tuple[int, int] | None:
    # A custom resource says only how many replicas exist, and not even that if its scale cannot be read.
    return None if wanted is None else (actual if available is None else available, max(wanted, actual))


def chosen(view: View, dataset: Dataset[Any]) -> Workload | None:
    """The workload that the URL names, if it was ever on record."""
    namespace, _, name = view.place.get("workload").rpartition("/")
    kind, _, group = view.place.get("kind", "DaemonSet").partition(".")
    for source in view.reader.sources.values():
        resource = source.resource
        is_kind = (resource.dataset, resource.kind) == (dataset.name, kind) and group in ("", resource.group)
        if (
            is_kind
            and view.place.get("in", source.cluster) == source.cluster
            and view.reader.knows(source, namespace, name)
        ):
            return source.workload(namespace, name)
    return None


def unknown(view: View, name: str, noun: str) -> Markup:
    advice = "It may be misspelt, in another store, or gone for longer than history is kept."
    return html.empty(
        f"{name} is not on record", advice, html.link(view.place.to(view.place.page), f"See every {noun}")
    )


def status_of(view: View, workload: Workload) -> Status | None:
    return next(
        iter(statuses(view.reader, view.moment, Filter(workload=workload), (), [dataset_of(workload)])), None
    )


def heading(
    view: View, workload: Workload, status: Status | None, rows: Sequence[Row[Any]], facts: dict[str, object]
) -> Markup:
    state, detail = status.health if status else (State.IDLE, "It did not exist at this time.")
    badge = html.badge(state, None if status else "absent")
    where = f"{workload.kind} in {workload.cluster}" if view.has_many_clusters else workload.kind
    incidents = IncidentTimeline(view.reader, Filter(workload=workload)).open_at(view.moment)
    summary = summarize(workload, rows, view.span.start, min(view.span.end, view.reader.now))
    if summary and summary.availableShare is not None:
        facts = {
            "Fully available": f"{percent(summary.availableShare)} of the observed time",
            "Observed": f"{percent(summary.observedShare)} of the range",
        } | facts
    return html.joined(
        (
            html.tag("h1", workload.path, badge),
            html.tag("p", html.dim(f"{where} · "), detail),
            html.facts(facts),
            cards.briefly(view, incidents[:_MOST_INCIDENTS]),
        )
    )


def percent(share: float) -> str:
    """Rounded down, so that 100% means all of it."""
    return f"{int(share * 10_000) / 100:g}%"
