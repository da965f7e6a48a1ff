"""The report, the targets, and the audit of the DaemonSet that the URL names."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import streamlit as st
from markupsafe import Markup

from kubelapse.base.labels import parse_selector
from kubelapse.base.times import format_minutes, parse_allowance
from kubelapse.base.words import joined
from kubelapse.dashboard import details, filters, markup, sections, targets
from kubelapse.dashboard.listing import PAGE_SIZE, page_of
from kubelapse.dashboard.view import View
from kubelapse.history.figures.audit import audit_coverage
from kubelapse.history.querying import state_at
from kubelapse.history.rows.observed import ALL_INPUTS, Answer, Observed
from kubelapse.history.tables.selection import Selection
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.listings import AUDIT
from kubelapse.model.datasets.summary import SUMMARY
from kubelapse.model.rows import Filter
from kubelapse.model.workload import Workload

_MOST_DAEMONSETS = 60
_VERDICTS = {False: "critical", None: "unknown", True: "ok"}


def draw_controls(view: View) -> None:
    if view.url.get("workload"):
        with st.container(horizontal=True):
            for label, name, example in (
                ("Only nodes with", "nodes", "pool=general"),
                ("Grace for new nodes", "grace", "5m"),
            ):
                st.text_input(
                    label, placeholder=example, width=260, **filters.bound(name, view.url.get(name))
                )


def parts(view: View) -> Iterable[Markup]:
    if name := view.url.get("workload"):
        return details.of_named(view, DAEMONSETS, name, "DaemonSet", _audit)
    advice = markup.joined(("Add one under ", markup.code("targets:"), " in the settings file."))
    no_targets = markup.section("Targets", markup.empty("There is no target", advice))
    return [
        _report(view),
        targets.section(view, PAGE_SIZE) if view.targets.configured else no_targets,
        _audits(view),
    ]


def _range(view: View) -> str:
    return " to ".join(map(view.clock, view.past))


def _report(view: View) -> Markup:
    summary = Selection(SUMMARY, view.filter, *view.past)
    page = replace(summary.url(str(view.zone)), page="download/report.html")
    return sections.section(
        view,
        "Reports",
        Observed(view.reader, ALL_INPUTS, view.filter, view.past),
        markup.empty(
            "One page about this range, beside the period before",
            markup.download_link(page, "Download the report"),
            markup.joined(("or schedule it under ", markup.code("reports:"), " in the settings file.")),
        ),
        aside=_range(view),
        download={"Summary CSV": summary},
    )


def _audits(view: View) -> Markup:
    found = state_at(view.reader, DAEMONSETS, view.filter, view.moment)
    shown, pages = page_of(view.url, found, _MOST_DAEMONSETS)
    links = [
        markup.link(
            view.url.to_audit(about, view.has_many_clusters), view.in_cluster(about.cluster, about.path)
        )
        for about in (row.workload for row in shown)
    ]
    return sections.listing(
        view,
        "Audit a DaemonSet",
        found,
        markup.first_few(links, len(links)),
        pages,
        if_none="There is no DaemonSet",
        aside="Was its pod ready on every node, throughout the range?",
        download={},
    )


def _audit(view: View, daemonset: Workload) -> Iterator[Markup]:
    nodes, grace = parse_selector(view.url.get("nodes")), parse_allowance(view.url.get("grace"))
    found = audit_coverage(view.reader, daemonset, view.past, nodes, grace)
    yield markup.heading(
        markup.joined(("Audit of ", view.object_link(daemonset, with_kind=False))), markup.dim(_range(view))
    )
    yield markup.render(
        "verdict.html", state=_VERDICTS[found.was_everywhere], text=found.verdict, caveat=None
    )
    yield from (markup.notice("unobserved", note) for note in found.notes)
    titles = ("Node-minutes", "Covered", "Uncovered", "Not observed")
    waits = found.waits.in_words("node") or "none was seen to join"
    yield markup.facts(dict(zip(titles, found.minutes_in_words, strict=True)) | {"Wait on new nodes": waits})
    shown, pages = page_of(view.url, found.gaps)
    rows = (
        (
            view.node_link(daemonset.cluster, gap.node),
            view.time_link(gap.start),
            view.time_link(gap.end),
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
