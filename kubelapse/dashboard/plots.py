"""Puts a chart in a section, and makes the lanes that several charts have."""

from collections.abc import Sequence
from datetime import timedelta

from markupsafe import Markup

from kubelapse.base.intervals import Interval
from kubelapse.base.times import FOREVER
from kubelapse.dashboard import markup, sections
from kubelapse.dashboard.bars import Mark
from kubelapse.dashboard.charts import Chart
from kubelapse.dashboard.time_axis import TimeAxis
from kubelapse.dashboard.view import View
from kubelapse.history.incidents.incident import Incident
from kubelapse.history.incidents.incident_history import incidents_during
from kubelapse.history.rows.observed import Observed
from kubelapse.model.datasets.incident import Severity
from kubelapse.model.rows import Filter

# Worst first, the states that a mark can have.
MARK_ORDER = (*Severity, "held", "stalled", "superseded", "waiting", "updating")


def new_chart(view: View) -> Chart:
    return Chart(TimeAxis(view.span, view.zone, view.reader.now))


def drawn(view: View, chart: Chart, gaps: Sequence[Interval] = ()) -> Markup:
    moment = view.moment if view.url.get("at") else None
    return markup.render(
        "chart.html",
        # What the reader hid in the legend stays hidden for as long as this stays the same.
        key=[view.url.page, *map(view.url.get, ("workload", "kind", "node", "incident"))],
        offset=chart.axis.offset.utcoffset(None) // timedelta(milliseconds=1),
        figure=chart.figure(gaps, moment),
        legend=chart.legend(gaps, moment),
        zoomed=view.url.on_first_pages.changed(at=None, since=None, until=None),
    )


def hint(chart: Chart) -> str:
    return f"Drag to zoom · times in {chart.axis.offset}"


def history(view: View, chart: Chart, observed: Observed, downloads: sections.Downloads) -> Markup:
    """One object's chart. The time in which it was not observed is shaded."""
    return sections.section(
        view, "History", observed, drawn(view, chart, observed.gaps), aside=hint(chart), download=downloads
    )


def incident_marks(view: View, filter: Filter) -> list[Mark]:
    return [incident_mark(incident) for incident in incidents_during(view.reader, filter, view.span)]


def incident_mark(incident: Incident) -> Mark:
    values = incident.values
    lasted = Interval(values.since, values.clearSince or FOREVER)
    return Mark(values.severity, lasted, f"{values.severity}: {incident.title}")
