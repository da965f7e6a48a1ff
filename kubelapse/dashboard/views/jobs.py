"""Every CronJob and Job, worst first, or the one that the URL names with its runs."""

from collections.abc import Iterable, Iterator, Sequence

from markupsafe import Markup

from kubelapse.base.intervals import Interval
from kubelapse.base.times import FOREVER, HOUR, MINUTE, SECOND, format_duration
from kubelapse.base.words import joined
from kubelapse.dashboard import details, markup, palette, plots, sections, timeline, workloads
from kubelapse.dashboard.bars import Mark
from kubelapse.dashboard.charts import Line
from kubelapse.dashboard.listing import Column, page_of
from kubelapse.dashboard.view import View
from kubelapse.history.rows.observed import Answer
from kubelapse.history.rows.series import Series
from kubelapse.history.story.wording import running_images
from kubelapse.history.workloads.health import Status
from kubelapse.history.workloads.jobs import explain, schedule_in_words
from kubelapse.history.workloads.runs import Run, runs_during
from kubelapse.history.workloads.status import statuses
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.datasets.job import BATCH, JOBS, BatchValues
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload

_AT_ONCE = 12
_RUN_ORDER = ("failed", "pending", "unknown", "deleted", "suspended", "running", "succeeded")
_UNITS = ((HOUR, "hours"), (MINUTE, "minutes"), (SECOND, "seconds"))


def parts(view: View) -> Iterable[Markup]:
    if name := view.url.get("workload"):
        return details.of_named(view, BATCH, name, "Job and CronJob", _workload)
    found = statuses(view.reader, view.filter, view.moment, view.open_incidents, [BATCH])

    def kind(status: Status) -> str:
        return status.row.workload.kind

    def schedule(status: Status) -> str:
        values = status.row.values
        return schedule_in_words(values) if isinstance(values, BatchValues) else ""

    columns: list[Column[Status]] = [
        *workloads.leading_columns(view),
        Column("Kind", kind, kind),
        Column(
            "Schedule", lambda status: markup.code(text) if (text := schedule(status)) else None, schedule
        ),
        Column("Detail", lambda status: status.health.detail),
        workloads.changed_column(view),
    ]
    return [workloads.listing(view, "Jobs and CronJobs", "Job or CronJob", found, columns, BATCH)]


def _workload(view: View, workload: Workload) -> Iterator[Markup]:
    filter, found = Filter(workload=workload), explain(view.reader, workload, view.moment)
    facts: dict[str, object] = {}
    if isinstance(values := found.reported, BatchValues):
        facts = {
            "Schedule": schedule_in_words(values),
            "Concurrency": values.concurrencyPolicy,
            "Last success": values.lastSuccess and view.clock(values.lastSuccess),
            "Owner": values.owner,
            "Images": running_images(values.images, None),
        }
    yield details.heading(view, workload, details.status_of(view, workload), facts)
    runs = runs_during(view.reader, workload, view.past)
    yield _history(view, filter, runs)
    yield _runs(view, filter, runs, found.notes)
    yield timeline.section(view, filter, timeline.of_one(view, filter))


def _history(view: View, filter: Filter, runs: Answer[Run]) -> Markup:
    chart = plots.new_chart(view)
    marks = [
        Mark(
            run.values.state,
            Interval(run.values.started, max(run.end or FOREVER, run.values.started + 1)),
            joined(": ", f"{run.name} {run.values.state}", run.why),
        )
        for run in runs
        if (run.end or FOREVER) >= view.span.start
    ]
    chart.marks({"Incidents": plots.incident_marks(view, filter), "Runs": marks}, (*Severity, *_RUN_ORDER))
    lengths = sorted(
        (run.values.finished or 0, run.values.length or 0) for run in runs if run.values.finished
    )
    longest = max((length for _, length in lengths), default=0)
    size, unit = next((unit for unit in _UNITS if longest >= 10 * unit[0]), _UNITS[-1])
    series: Series[int] = [(max(time, view.span.start), round(length / size)) for time, length in lengths]
    chart.lines(f"How long the last run took, in {unit}", {Line("Duration", palette.CHANGING): series}, 150)
    return plots.history(view, chart, runs.observed, {"Runs CSV": view.over_range(JOBS, filter)})


def _runs(view: View, filter: Filter, runs: Answer[Run], notes: Sequence[str]) -> Markup:
    shown, pages = page_of(view.url, runs, _AT_ONCE, "runs")
    rows = (
        (
            markup.badge(run.values.state),
            run.name,
            view.clock(run.values.started),
            None if run.values.length is None else format_duration(run.values.length),
            run.why,
        )
        for run in shown
    )
    return sections.listing(
        view,
        "Runs",
        runs,
        *(markup.notice("unobserved", note) for note in notes),
        markup.table(("State", "Job", "Started", "#Took", "Why"), rows),
        pages,
        if_none="There was none in this range",
        advice="Choose a longer one.",
        download=view.over_range(JOBS, filter),
    )
