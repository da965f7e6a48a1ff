"""The schedules and their files, and any dataset on request."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from markupsafe import Markup

from kubelapse.base.words import counted
from kubelapse.dashboard import markup
from kubelapse.dashboard.view import View
from kubelapse.history.collecting import conditions_in
from kubelapse.history.page_url import PageUrl
from kubelapse.model.conditions import Job, JobKind
from kubelapse.model.datasets.catalog import OVER_TIME
from kubelapse.model.datasets.scale import SCALES
from kubelapse.store.schedules import (
    ExportFile,
    ScheduleProgress,
    latest_files,
    read_schedules,
    skipped_windows,
)

_MOST_FILES = 5
_OVERDUE_AFTER = 60_000


def parts(view: View) -> Iterator[Markup]:
    # A schedule's filters and destination can be another team's.
    if view.reader.sees_everything:
        yield from _schedules(view)
    end = min(view.span.end, view.reader.now)
    rows = (
        (
            view.download_link(view.over_range(dataset, view.filter), f"{name}.csv"),
            dataset.help.replace("`", ""),
        )
        for name, dataset in OVER_TIME.items()
    )
    aside = f"With the current filters, from {view.clock(view.span.start)} to {view.clock(end)}"
    yield markup.section("Download", markup.table(("Dataset", "Holds"), rows), aside=aside)


def _schedules(view: View) -> Iterator[Markup]:
    failures = {condition.subject: condition.message for condition in conditions_in(view.reader)}
    schedules = read_schedules(view.reader.store)
    for schedule in schedules:
        yield _schedule(view, schedule, failures.get(Job(JobKind.EXPORT, schedule.name)))
    if not schedules:
        advice = markup.joined(("Add one under ", markup.code("exports:"), " in the settings file."))
        yield markup.section("Schedules", markup.empty("There is no schedule", advice))


def _schedule(view: View, schedule: ScheduleProgress, failure: str | None) -> Markup:
    files = latest_files(view.reader.store, schedule.name, _MOST_FILES)
    # Once its rows have left the history, nothing can be done about one.
    horizon = view.reader.horizon(SCALES.name)
    skipped = [span for span in skipped_windows(view.reader.store, schedule.name) if span.end > horizon]
    is_overdue = schedule.due + _OVERDUE_AFTER < view.reader.now
    if schedule.is_removed:
        state = markup.badge("idle", "removed from the settings")
    elif failure:
        state = markup.badge("failing")
    elif is_overdue:
        state = markup.badge("warning", "overdue")
    elif skipped:
        state = markup.badge("warning", f"skipped {counted(len(skipped), 'window')}")
    else:
        state = markup.badge("ok") if files else markup.badge("waiting", "has not run yet")
    forget = markup.code(f"kubelapse export --forget {shlex.quote(schedule.name)}")
    facts = {
        "Exports": schedule.about,
        "To": schedule.place,
        "Filters": schedule.filters is not None and (schedule.filters or "none"),
        "Last run": view.clock(files[0].written) if files else "none yet",
        "Skipped, since another file had the name": "; ".join(
            " to ".join(map(view.clock, span)) for span in skipped[:_MOST_FILES]
        ),
    }
    if schedule.is_removed:
        facts["To take it off this page"] = forget
    else:
        facts["Next run"] = view.clock(schedule.due)
        facts["If it has been removed from the settings"] = is_overdue and not failure and forget
    rows = (
        (_file_link(view, schedule, file), view.clock(file.since), view.clock(file.until), file.rows)
        for file in files
    )
    return markup.section(
        markup.joined((f"Schedule {schedule.name} ", state)),
        markup.notice("failing", failure) if failure else None,
        markup.facts(facts),
        markup.table(("Latest files", "From", "To", "#Rows"), rows) if files else None,
    )


def _file_link(view: View, schedule: ScheduleProgress, file: ExportFile) -> object:
    name = Path(file.path).name
    if "://" in file.path:
        return name
    return markup.download_link(
        PageUrl("download/file").changed(schedule=schedule.name, since=file.since), name
    )
