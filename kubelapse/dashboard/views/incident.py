"""One incident: its cause, its impact, a chart, and the timeline from shortly before it began."""

from collections.abc import Iterator
from dataclasses import replace

from markupsafe import Markup

from kubelapse.base.intervals import Interval
from kubelapse.base.times import MINUTE
from kubelapse.base.words import counted
from kubelapse.dashboard import cards, markup, palette, plots, sections, timeline
from kubelapse.dashboard.charts import Line
from kubelapse.dashboard.listing import page_of
from kubelapse.dashboard.view import View
from kubelapse.history.page_url import PageUrl, stamp, time_around
from kubelapse.history.rows.series import Series
from kubelapse.history.story.postmortem import Postmortem, impact_in_words, postmortem_of
from kubelapse.history.tables.selection import Selection
from kubelapse.history.workloads.health import State
from kubelapse.history.workloads.health_series import counts_over_time, health_over_time
from kubelapse.model.datasets.listings import TIMELINE
from kubelapse.model.datasets.summary import SUMMARY
from kubelapse.model.rows import EVERYTHING
from kubelapse.model.workload import distinct_names

_MOST_LANES = 8
_LINES_AT_ONCE = 30


def parts(view: View, incident_id: str) -> Iterator[Markup]:
    since, until = (view.url.time(name, view.reader.now, view.zone) for name in ("since", "until"))
    found = postmortem_of(view.reader, incident_id, EVERYTHING, since, until, for_a_page=True)
    incident, (start, end) = found.incident, found.timeline.observed.span
    # Rounded, so that an open incident's chart is not drawn again with every refresh.
    shown = replace(view, span=Interval(start, end + -end % MINUTE))
    draft = PageUrl("download/postmortem.md").changed(incident=incident.id, timezone=str(view.zone))
    yield markup.heading(incident.title)
    if since or until:
        whole = markup.link(view.url.to_incident(incident.id), "Show its whole time")
        yield markup.notice("past", "The chart and the timeline show only the chosen time.", whole)
    yield markup.section(
        "Summary",
        cards.incidents(shown, [incident]),
        links=[markup.download_link(draft, "Download as Markdown")],
    )
    if made := incident.values.acknowledgements:
        rows = [
            (view.clock(time), author, note or markup.dim("acknowledged it"))
            for time, author, note, _ in made
        ]
        yield markup.section("Handover", markup.table(("When", "Who", "Note"), rows))
    if (count := len(found.workloads)) < (total := len(incident.values.affected)):
        yield markup.notice(
            "unknown",
            f"The impact and the timeline are of the hardest hit {count:,} of its {total:,} workloads.",
            "The downloads have all of them.",
        )
    yield _impact(shown, found)
    yield _chart(shown, found)
    if found.sent is not None:
        told = [(view.clock(time), route, news) for time, route, news in found.told]
        table = markup.table(("When", "Route", "Was told"), told)
        yield markup.section(
            "Who was told", table if told else markup.dim("No message about it is on record.")
        )
    # Its times lead to the overview, since this page looks the same at any moment.
    lines, pages = page_of(view.url, found.timeline, _LINES_AT_ONCE)
    yield sections.listing(
        shown,
        "Timeline",
        found.timeline,
        timeline.table(replace(shown, url=view.url.to("", since=stamp(start), until=stamp(end))), lines),
        pages,
        if_none="Nothing is on record for this time",
        aside=f"From {view.clock(start)}",
        download=Selection(TIMELINE, since=start, until=end, incident=incident.id),
    )


def _impact(view: View, found: Postmortem) -> Markup:
    values, times = found.incident.values, time_around(found.incident.values, view.moment)
    shown, pages = page_of(view.url, found.impact, _MOST_LANES, "impact")
    size = f"{counted(len(values.affected), 'workload')} and {counted(len(values.node_names), 'node')}"
    rows = (
        (view.object_link(summary.about, with_kind=True, **times), *impact_in_words(summary))
        for summary in shown
    )
    return sections.listing(
        view,
        "Impact",
        found.impact,
        markup.table(("Name", "#Capacity", "#Lowest ready", "#Short for", "#Down for"), rows),
        pages,
        if_none="Jobs and single pods have no capacity figures"
        if values.affected
        else "It lists no workload",
        aside=f"{size}, while it lasted",
        download=Selection(SUMMARY, incident=found.incident.id),
    )


def _chart(view: View, found: Postmortem) -> Markup:
    chart = plots.new_chart(view)
    chart.marks({"The incident": [plots.incident_mark(found.incident)]}, plots.MARK_ORDER)
    names = distinct_names((summary.about for summary in found.impact[:_MOST_LANES]), with_cluster=False)
    if hardest_hit := next(iter(names), None):
        counted = counts_over_time(view.reader, hardest_hit, view.span)
        lines: dict[Line, Series[int]] = {
            Line("Wanted", palette.NEUTRAL): [(time, count and count.wanted) for time, count in counted],
            Line("Available", palette.WORKING): [(time, count and count.working) for time, count in counted],
        }
        chart.lines(names[hardest_hit], lines, 150)
        lanes = {name: health_over_time(view.reader, workload, view.span) for workload, name in names.items()}
        chart.states("Health", lanes, list(State))
    return plots.history(view, chart, found.timeline.observed, {})
