"""The schedules and their files, and any dataset on request."""

import shlex
from functools import partial
from pathlib import Path

import streamlit as st
from markupsafe import Markup

from kubelapse.dashboard import html, plots, source
from kubelapse.dashboard.view import View
from kubelapse.history.page_url import PageUrl, stamp
from kubelapse.model.conditions import Job, JobKind
from kubelapse.model.datasets import DATASETS
from kubelapse.model.fields import Dataset
from kubelapse.model.node import NODES
from kubelapse.store.schedules import ExportFile, ScheduleProgress

_MOST_FILES = 5
_OVERDUE_AFTER = 60_000


def draw(view: View) -> None:
    failures = {condition.subject: condition.message for condition in view.querier.conditions()}
    sections = [
        _schedule(view, schedule, failures.get(Job(JobKind.EXPORT, schedule.name)))
        for schedule in view.querier.schedules()
    ]
    if not sections:
        advice = html.joined(("Add one under ", html.code("exports:"), " in the settings file."))
        sections.append(html.section("Schedules", html.empty("There is no schedule", advice)))
    end = min(view.span.end, view.querier.now)
    aside = f"With the current filters, from {view.clock(view.span.start)} to {view.clock(end)}"
    if source.has_routes():
        html.show(*sections, html.section("Download", _datasets(view), aside=aside))
        return
    html.show(*sections, html.section("Download", aside=aside))
    with st.container(horizontal=True):
        for name, dataset in DATASETS.items():
            plots.download(view, name, dataset, partial(view.querier.cells, dataset, view.only, *view.span))


def _datasets(view: View) -> Markup:
    def row(dataset: Dataset) -> tuple[Markup, str]:
        # Only what applies to the dataset, since a download refuses anything else.
        url = PageUrl(f"download/{dataset.name}.csv").changed(
            cluster=view.url.all("cluster"),
            namespace=None if dataset is NODES else view.url.all("namespace"),
            selector=view.url.get("selector"),
            search=view.url.get("search"),
            since=stamp(view.span.start),
            until=stamp(view.span.end),
            timezone=str(view.zone),
        )
        return html.download_link(url, f"{dataset.name}.csv"), dataset.help.replace("`", "")

    return html.table(("Dataset", "Holds"), map(row, DATASETS.values()))


def _schedule(view: View, schedule: ScheduleProgress, failure: str | None) -> Markup:
    files = view.querier.export_files(schedule.name, _MOST_FILES)
    is_overdue = schedule.due + _OVERDUE_AFTER < view.querier.now
    state = (
        html.badge("failing")
        if failure
        else html.badge("warning", "overdue")
        if is_overdue
        else html.badge("ok")
    )
    facts = {
        "Exports": schedule.about,
        "Last run": view.clock(files[0].written) if files else "none yet",
        "Next run": view.clock(schedule.due),
        "If it has been removed from the settings": is_overdue
        and not failure
        and html.code(f"kubelapse export --forget {shlex.quote(schedule.name)}"),
    }
    rows = (
        (_file_link(schedule, file), view.clock(file.since), view.clock(file.until), file.rows)
        for file in files
    )
    return html.section(
        html.joined((f"Schedule {schedule.name} ", state)),
        html.notice("failing", failure, "It will be tried again.") if failure else None,
        html.facts(facts),
        html.render("schedule_files.html", table=html.table(("Latest files", "From", "To", "#Rows"), rows))
        if files
        else None,
    )


def _file_link(schedule: ScheduleProgress, file: ExportFile) -> object:
    name = Path(file.path).name
    if "://" in file.path or not source.has_routes():
        return name
    return html.download_link(
        PageUrl("download/file").changed(schedule=schedule.name, since=file.since), name
    )
