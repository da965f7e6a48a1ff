"""The schedules and their files, and any dataset on request."""

import shlex
from functools import partial
from pathlib import Path

import streamlit as st
from markupsafe import Markup

from kubelapse.dashboard import html, plots, source
from kubelapse.dashboard.view import View
from kubelapse.history.cells import read_cells
from kubelapse.model.datasets import DATASETS
from kubelapse.model.place import Place, stamp
from kubelapse.store.problems import read_problems
from kubelapse.store.schedules import ExportFile, Progress, latest_files, problem_subject, read_schedules

_MOST_FILES = 5
_OVERDUE_AFTER = 60_000


def draw(view: View) -> None:
    store = view.reader.store
    failures = {one.subject: one.message for one in read_problems(store, view.reader.now) if not one.cluster}
    sections = [
        _schedule(view, one, failures.get(problem_subject(one.name))) for one in read_schedules(store)
    ]
    if not sections:
        advice = html.joined(("Add one under ", html.tag("code", "exports:"), " in the settings file."))
        sections.append(html.section("Schedules", html.empty("There is no schedule", advice)))
    end = min(view.span.end, view.reader.now)
    aside = f"With the current filters, from {view.clock(view.span.start)} to {view.clock(end)}"
    if source.has_routes():
        html.show(*sections, html.section("Download", _datasets(view), aside=aside))
        return
    html.show(*sections, html.section("Download", aside=aside))
    with st.container(horizontal=True):
        for name, dataset in DATASETS.items():
            plots.download(
                view, name, dataset, partial(read_cells, view.reader, dataset, view.only, *view.span)
            )


def _datasets(view: View) -> Markup:
    def row(name: str) -> tuple[Markup, str]:
        place = view.place.to(
            f"download/{name}.csv",
            since=stamp(view.span.start),
            until=stamp(view.span.end),
            range=None,
            at=None,
        )
        return html.tag(
            "a", f"{name}.csv", href=place.changed(timezone=str(view.zone)).url, download=""
        ), DATASETS[name].help.replace("`", "")

    return html.table(("Dataset", "Holds"), map(row, DATASETS))


def _schedule(view: View, schedule: Progress, failure: str | None) -> Markup:
    files = latest_files(view.reader.store, schedule.name, _MOST_FILES)
    is_overdue = schedule.due + _OVERDUE_AFTER < view.reader.now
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
        and html.tag("code", f"kubelapse export --forget {shlex.quote(schedule.name)}"),
    }
    rows = (
        (_file_link(schedule, one), view.clock(one.since), view.clock(one.until), one.rows) for one in files
    )
    return html.section(
        html.joined((f"Schedule {schedule.name} ", state)),
        html.notice("failing", failure, "It will be tried again.") if failure else None,
        html.facts(facts),
        html.tag("section", html.table(("Latest files", "From", "To", "#Rows"), rows)) if files else None,
    )


def _file_link(schedule: Progress, file: ExportFile) -> object:
    name = Path(file.path).name
    if "://" in file.path or not source.has_routes():
        return name
    return html.tag(
        "a",
        name,
        href=Place("download/file").changed(schedule=schedule.name, since=file.since).url,
        download="",
    )
