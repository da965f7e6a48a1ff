"""Everything that can be scaled, or the one workload that the URL names."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from markupsafe import Markup

from kubelapse.base.intervals import Interval, total_length
from kubelapse.base.times import format_duration
from kubelapse.base.words import joined, percent
from kubelapse.dashboard import (
    details,
    explanation,
    markup,
    palette,
    plots,
    pods,
    rollouts,
    sections,
    timeline,
    workloads,
)
from kubelapse.dashboard.bars import Mark
from kubelapse.dashboard.charts import Line
from kubelapse.dashboard.listing import Column, page_of
from kubelapse.dashboard.view import View
from kubelapse.history.figures.waits import scale_up_waits
from kubelapse.history.querying import field_series, rows_of_note
from kubelapse.history.rows.field_changes import FieldChange, field_changes
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.rows.series import LANE_BUCKETS, stretches
from kubelapse.history.story.wording import running_images
from kubelapse.history.tables.selection import Selection
from kubelapse.history.workloads.explanation import STATE_ORDER
from kubelapse.history.workloads.health import Status
from kubelapse.history.workloads.health_series import counts_over_time
from kubelapse.history.workloads.pod_reasons import pods_through_time
from kubelapse.history.workloads.rollouts import rollouts_during
from kubelapse.history.workloads.scaling import autoscaler_rows, autoscalers_at
from kubelapse.history.workloads.status import statuses
from kubelapse.history.workloads.why import explain
from kubelapse.model.causes.sentences import describe_readings
from kubelapse.model.datasets.autoscaler import AUTOSCALERS, AutoscalerValues, Scaling
from kubelapse.model.datasets.finding import FINDINGS
from kubelapse.model.datasets.scale import SCALES, UNKNOWN_WRITER, ScaleValues
from kubelapse.model.rows import Event, Filter, Row
from kubelapse.model.workload import Workload

_LINES = {
    "statusReplicas": Line("Actual", palette.EXISTING),
    "specReplicas": Line("Wanted", palette.NEUTRAL),
    "readyReplicas": Line("Ready", palette.WORKING),
}
_WORKING = Line("Working, by its pods", palette.WORKING, "dot")
_WHY_UNKNOWN = (
    "Kubernetes names a writer only while one owns the field. None does after some scalings to zero, "
    "or if managedFields were cleared. For a custom resource, kubelapse also needs the permission to get "
    "its definition."
)


def parts(view: View) -> Iterable[Markup]:
    if name := view.url.get("workload"):
        return details.of_named(view, SCALES, name, "scalable workload", _workload)
    found = statuses(view.reader, view.filter, view.moment, view.open_incidents, [SCALES])
    known = autoscalers_at(view.reader, view.filter, view.moment)
    autoscalers = dict(known)
    blind = {resource.cluster for resource in known.observed.missing}

    def kind(status: Status) -> str:
        return status.row.workload.full_kind

    def writer(status: Status) -> str:
        return getattr(status.row.values, "scaledBy", None) or ""

    def autoscaler(status: Status) -> Markup | None:
        workload = status.row.workload
        return _bounds(autoscalers.get(workload), is_observed=workload.cluster not in blind)

    columns: list[Column[Status]] = [
        *workloads.leading_columns(view),
        Column("Kind", kind, kind),
        *workloads.coverage_columns(view),
        workloads.number_column(SCALES, "statusReplicas"),
        Column("Autoscaler", autoscaler),
        Column("Scaled by", lambda status: _writer(writer(status)), writer, SCALES.fields["scaledBy"].help),
        workloads.changed_column(view),
    ]
    return [workloads.listing(view, "Scalable workloads", "scalable workload", found, columns, SCALES)]


def _bounds(values: AutoscalerValues | None, is_observed: bool) -> Markup | None:
    if values is None:
        return None if is_observed else markup.badge("unobserved", "not observed")
    state = None if values.state == Scaling.OK else markup.badge(values.state)
    return markup.joined((f"{values.minReplicas:,}\u00a0to\u00a0{values.maxReplicas:,}", state), " ")


def _writer(name: str | None) -> Markup:
    return markup.tooltip(name, _WHY_UNKNOWN if name == UNKNOWN_WRITER else None)


def _workload(view: View, workload: Workload) -> Iterator[Markup]:
    filter, span = Filter(workload=workload), view.span
    wanted = rows_of_note(view.reader, SCALES, workload, span, ["specReplicas"])
    scalings = Answer(field_changes(RowHistory(view.reader, SCALES), wanted, "specReplicas"), wanted.observed)
    autoscaling = autoscaler_rows(view.reader, workload, span, ("desiredReplicas",), LANE_BUCKETS)
    end = min(span.end, view.reader.now)
    scaling = stretches(autoscaling, end)
    # The chart's rows are too few to add up, so the time is taken from all.
    is_ever_held = any(values.state == Scaling.HELD for _, values in scaling)
    exact = stretches(autoscaler_rows(view.reader, workload, span), end) if is_ever_held else ()
    held = [during for during, values in exact if values.state == Scaling.HELD]
    status = details.status_of(view, workload)
    found = explain(view.reader, workload, view.moment)
    present = autoscalers_at(view.reader, filter, view.moment)
    facts: dict[str, object] = {
        "Autoscaler": _bounds(dict(present).get(workload), present.observed.is_complete)
    }
    if scaling or autoscaling.observed.is_nothing:
        facts["Held at its maximum"] = _time_held(total_length(held), autoscaling.observed)
    if scalings:
        counted = rows_of_note(
            view.reader, SCALES, workload, span, ("specReplicas", "statusReplicas", "availableReplicas")
        )
        facts["Wait for more replicas"] = scale_up_waits(counted).in_words("scale-up")
    if status and isinstance(values := status.row.values, ScaleValues):
        facts |= {
            "Selector": values.selector,
            "Owner": values.owner,
            "Images": running_images(values.images, found.images),
        }
    yield details.heading(view, workload, status, facts)
    if status:
        yield explanation.reasons(view, found)

    rolled = rollouts_during(view.reader, workload, span)
    lanes = {"Incidents": plots.incident_marks(view, filter), "Rollouts": rollouts.marks(rolled)}
    if scaling:
        lanes["Autoscaler"] = list(_autoscaler_marks(scaling))
    chart = plots.new_chart(view)
    chart.marks(lanes, plots.MARK_ORDER)
    bounds = [(during, values.minReplicas, values.maxReplicas) for during, values in scaling]
    replicas = field_series(view.reader, SCALES, workload, span, list(_LINES))
    lines = dict(zip(_LINES.values(), replicas, strict=True))
    if not any(ready is not None for _, ready in lines[_LINES["readyReplicas"]]):
        # A custom resource says only how many exist.
        lines = {line: lines[line] for line in (_LINES["specReplicas"], _LINES["statusReplicas"])}
    if rows_of_note(view.reader, FINDINGS, workload, span, ["wanted"]):
        by_pods = counts_over_time(view.reader, workload, span)
        lines[_WORKING] = [(time, counted and counted.working) for time, counted in by_pods]
    chart.lines("Replicas", lines, 200, ("Autoscaler's range", bounds))
    histories = pods_through_time(view.reader, workload, span)
    if by_reason := pods.lanes(histories):
        chart.states("Pods that did not work, by reason", by_reason, STATE_ORDER)
    downloads = {"Replicas CSV": view.over_range(SCALES, filter)} | _autoscaler_downloads(view, autoscaling)
    yield plots.history(view, chart, replicas.observed, downloads)
    yield timeline.section(view, filter, timeline.of_one(view, filter))
    yield pods.through_time(view, workload, histories)
    yield _changes(view, filter, scalings)
    if workload.apiGroup == "apps" and workload.kind != "ReplicaSet":
        yield rollouts.table(view, workload, rolled)
    if found.reported:
        yield explanation.counters(found)


def _autoscaler_downloads(view: View, rows: Iterable[Row[AutoscalerValues]]) -> dict[str, Selection]:
    """By name, since a row that tells of a gap or a deletion has no target."""
    found = sorted({row.workload for row in rows})
    return {
        f"Autoscaler {about.name} CSV" if len(found) > 1 else "Autoscaler CSV": Selection(
            AUTOSCALERS,
            Filter((about.cluster,), (about.namespace,)),
            *view.span,
            where=(f"name={about.name}",),
        )
        for about in found
    }


def _autoscaler_marks(scaling: Sequence[tuple[Interval, AutoscalerValues]]) -> Iterator[Mark]:
    """The stretches in which it was held or unable, and the moments at which it asked for other replicas."""
    for (_, before), (during, values) in pairwise((scaling[0], *scaling)):
        readings = describe_readings(values.readings)
        if values.state in (Scaling.HELD, Scaling.UNABLE):
            words = "held at its maximum" if values.state == Scaling.HELD else f"unable ({values.reason})"
            yield Mark("held", during, joined(": ", words, readings))
        elif values.desiredReplicas != before.desiredReplicas:
            words = f"asked for {values.desiredReplicas:,}"
            yield Mark("updating", Interval(during.start, during.start), joined(": ", words, readings))


def _time_held(length: int, observed: Observed) -> str:
    if observed.is_complete:
        return format_duration(length) if length else "never in this range"
    if observed.is_nothing:
        return "unknown: autoscalers were not observed"
    seen = f"the {percent(observed.share)} of the range in which autoscalers were observed"
    return f"{format_duration(length)}, in {seen}" if length else f"not in {seen}"


def _changes(view: View, filter: Filter, changes: Answer[FieldChange[ScaleValues]]) -> Markup:
    shown, pages = page_of(view.url, changes[::-1], 12)
    lines = (
        (
            view.time_link(row.time),
            f"{'unknown' if before is None else format(before, ',')} → {row.values.specReplicas:,}",
            markup.joined(
                (
                    _writer(row.values.scaledBy),
                    markup.dim("(deleted and made again)") if is_new_object else None,
                    markup.dim("(changed while not observed)") if row.event is Event.RESUMED else None,
                ),
                " ",
            ),
        )
        for row, before, is_new_object in shown
        if row.values
    )
    has_unknown = any(row.values and row.values.scaledBy == UNKNOWN_WRITER for row, *_ in shown)
    return sections.listing(
        view,
        "Who changed the wanted replicas",
        changes,
        markup.table(("Time", "Wanted", "Written by"), lines),
        pages,
        markup.notice("unknown", _WHY_UNKNOWN) if has_unknown else None,
        if_none="Nobody did in this range",
        advice="Choose a longer one.",
        download={"These rows": view.over_range(SCALES, filter, changed="specReplicas")},
    )
