"""What the lists of workloads have in common."""

from collections.abc import Sequence

from markupsafe import Markup

from kubelapse.dashboard import markup, palette, sections
from kubelapse.dashboard.listing import Column, sortable
from kubelapse.dashboard.view import View
from kubelapse.history.page_url import FILTER_PARAMETERS
from kubelapse.history.rows.observed import Answer
from kubelapse.history.rows.series import worst
from kubelapse.history.story.wording import last_change
from kubelapse.history.workloads.health import RANK, Status
from kubelapse.history.workloads.health_series import counts_over_time
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.listings import STATUSES
from kubelapse.model.workload import Workload

_SPARK_POINTS = 48


def listing(
    view: View,
    title: str,
    noun: str,
    found: Answer[Status],
    columns: Sequence[Column[Status]],
    dataset: Dataset,
) -> Markup:
    if_none, advice = no_match(view, noun)
    return sections.listing(
        view,
        title,
        found,
        sortable(view.url, columns, found),
        if_none=if_none,
        advice=advice,
        aside=f"{len(found):,}" + ("" if view.url.get("sort") else ", worst first"),
        download={
            "CSV": view.at_moment(STATUSES, view.filter)._replace(where=(f"dataset={dataset.name}",)),
            "Reported fields CSV": view.at_moment(dataset, view.filter),
        },
    )


def no_match(view: View, noun: str) -> tuple[str, Markup | None]:
    """What an empty list means, and what to do about it."""
    cleared = view.url.changed(**dict.fromkeys(FILTER_PARAMETERS))
    if cleared == view.url:
        return f"There was no {noun} at this time", None
    return f"No {noun} matches", markup.link(cleared, "Clear the filters")


def state_badges(status: Status) -> Markup:
    return markup.joined(
        (markup.badge(status.health.state), markup.badge("muted") if status.is_muted else None), " "
    )


def leading_columns(view: View) -> list[Column[Status]]:
    return [
        Column("State", state_badges, lambda status: RANK[status.health.state]),
        Column(
            "Name",
            lambda status: view.object_link(status.row.workload, with_kind=False),
            lambda status: status.row.workload,
        ),
    ]


def coverage_columns(view: View) -> list[Column[Status]]:
    return [
        Column(
            "Available",
            _bar,
            _share,
            "Of what it asks for. For a custom resource with no known pods: replicas that exist.",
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
    replicas = status.counts
    return replicas.working / replicas.wanted if replicas and replicas.wanted else 1


def _bar(status: Status) -> Markup | None:
    replicas = status.counts
    return (
        markup.bar(
            replicas.working, replicas.wanted, "ok" if replicas.working >= replicas.wanted else "degraded"
        )
        if replicas
        else None
    )


def _sparkline(view: View, workload: Workload) -> Markup:
    series = counts_over_time(view.reader, workload, view.span)
    working = [(time, counts and counts.working) for time, counts in series]
    top = max((max(counts.wanted, counts.working) for _, counts in series if counts), default=1)
    return markup.sparkline(worst(working, view.span, _SPARK_POINTS, int), palette.WORKING, top)
