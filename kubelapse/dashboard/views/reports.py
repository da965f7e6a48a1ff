"""The report, the targets, and the audit of the DaemonSet that the URL names."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import streamlit as st
from markupsafe import Markup

from kubelapse.base.intervals import Interval
from kubelapse.base.labels import parse_selector
from kubelapse.base.times import format_minutes, parse_allowance
from kubelapse.base.words import joined
from kubelapse.dashboard import details, filters, markup, sections, targets
from kubelapse.dashboard.listing import PAGE_SIZE, page_of
from kubelapse.dashboard.view import View
from kubelapse.history.figures.audit import audit_coverage
from kubelapse.history.figures.review import review_of
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.history.rows.row_history import RowHistory
from kubelapse.history.tables.selection import Selection
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.listings import AUDIT
from kubelapse.model.datasets.summary import SUMMARY
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload
from kubelapse.reports.page import ReportPage

_MOST_DAEMONSETS = 60
_VERDICTS = {False: "critical", None: "unknown", True: "ok"}


def draw_controls(view: View) -> None:
    if view.url.get("workload"):
        with st.container(horizontal=True):
            filters.text_input("Only nodes with", "nodes", view.url, "pool=general", width=260)
            filters.text_input("Grace for new nodes", "grace", view.url, "5m", width=260)


def parts(view: View) -> Iterable[Markup]:
    if name := view.url.get("workload"):
        return details.of_named(view, DAEMONSETS, name, "DaemonSet", _audit)
    advice = markup.joined(("Add one under ", markup.code("targets:"), " in the settings file."))
    no_targets = markup.section("Targets", markup.empty("There is no target", advice))
    return [
        _report(view),
        targets.section(view, PAGE_SIZE) if view.targets.has_any(view.reader, view.moment) else no_targets,
        _audits(view),
    ]


def _period(view: View) -> Interval:
    """The range, up to the chosen moment if that lies in it."""
    start, end = view.past
    return Interval(start, view.moment if start < view.moment < end else end)


def _report(view: View) -> Markup:
    times = tuple(map(view.url.get, ("range", "since", "until", "at")))
    asked = view.reader.access, view.filter, times, view.zone, tuple(view.targets.configured)
    return view.background.latest(asked, lambda: _written_report(view)) or markup.section(
        "Reports", markup.empty("The report is being written", "It will show here in a moment.")
    )


def _written_report(view: View) -> Markup:
    """With its downloads, so that they are of the very period that it shows."""
    review = review_of(view.reader, view.filter, _period(view), targets=view.targets.configured)
    summary = Selection(SUMMARY, view.filter, *review.period.span)
    file = replace(summary.url(str(view.zone)), page="download/report.html")
    body = (
        ReportPage(review, view.zone).html().partition("<body")[2].partition(">")[2].rpartition("</body>")[0]
    )
    return markup.section(
        "Reports",
        # The report's own template has escaped it.
        markup.render("report.html", body=Markup(body)),
        aside=markup.joined(
            ("To get this by mail, add it under ", markup.code("reports:"), " in the settings file")
        ),
        links=[markup.download_link(file, "Download the report"), view.download_link(summary, "Summary CSV")],
    )


def _audits(view: View) -> Markup:
    period, history = _period(view), RowHistory(view.reader, DAEMONSETS, view.filter)
    present = {row.workload for row in history.state_at(period.end)}
    found = sorted(present | {row.workload for row in history.deletions(period)})
    shown, pages = page_of(view.url, found, _MOST_DAEMONSETS)

    def link(about: Workload) -> Markup:
        url, name = (
            view.url.to_audit(about, view.has_many_clusters),
            view.in_cluster(about.cluster, about.path),
        )
        deleted = None if about in present else markup.dim("(deleted)")
        return markup.tooltip(markup.joined((markup.link(url, name), deleted), " "), None)

    return sections.listing(
        view,
        "Audit a DaemonSet",
        Answer(found, Observed(view.reader, [DAEMONSETS], view.filter, period)),
        markup.first_few(list(map(link, shown)), len(shown)),
        pages,
        if_none="There was no DaemonSet in this range",
        aside="Was its pod ready on every node, throughout the range?",
        download={},
    )


def _audit(view: View, daemonset: Workload) -> Iterator[Markup]:
    nodes, grace = parse_selector(view.url.get("nodes")), parse_allowance(view.url.get("grace"))
    found = audit_coverage(view.reader, daemonset, _period(view), nodes, grace)
    yield markup.heading(
        markup.joined(("Audit of ", view.object_link(daemonset, with_kind=False))),
        markup.dim(" to ".join(map(view.clock, found.span))),
    )
    yield markup.render(
        "verdict.html", state=_VERDICTS[found.was_everywhere], text=found.verdict, caveat=None
    )
    yield from (markup.notice("unobserved", note) for note in found.notes)
    titles = ("Node-minutes", "Covered", "Uncovered", "Not observed")
    waits = found.waits.in_words("node") or "none was seen to join"
    yield markup.facts(dict(zip(titles, found.minutes_in_words, strict=True)) | {"Wait on new nodes": waits})
    shown, pages = page_of(view.url, found.gaps)
    # A time leads to the DaemonSet as it was then. Here it would only cut the audit short.
    its_page = replace(view, url=view.url.to_workload(daemonset, view.has_many_clusters))
    rows = (
        (
            view.node_link(daemonset.cluster, gap.node),
            its_page.time_link(gap.start),
            its_page.time_link(gap.end),
            format_minutes(gap.minutes),
            joined(": ", gap.reason, gap.detail),
        )
        for gap in shown
    )
    yield sections.listing(
        view,
        "Gaps",
        Answer(found.gaps, found.observed),
        markup.table(("Node", "From", "To", "#For", "Why"), rows),
        pages,
        if_none="No node was without the pod",
        download=Selection(AUDIT, Filter(selector=nodes, workload=daemonset), *found.span, grace=grace),
    )
