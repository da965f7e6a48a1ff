"""What a schedule's file holds for one window."""

import shlex
from dataclasses import replace
from datetime import UTC
from typing import TextIO

from kubelapse.base.errors import UsageError
from kubelapse.base.intervals import Interval
from kubelapse.base.labels import format_selector
from kubelapse.base.times import exact_duration, format_time
from kubelapse.config.cadence import parse_step
from kubelapse.config.schedules import Schedule, Scheduled
from kubelapse.history.figures.audit import audit_coverage
from kubelapse.history.resolver import find_workload, named
from kubelapse.history.tables.selection import Selection
from kubelapse.model.datasets.listings import AUDIT, TARGETS
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


def selection_of(reader: Reader, schedule: Schedule, window: Interval) -> Selection:
    dataset, filter = schedule.dataset, schedule.filter
    if dataset is TARGETS:
        return Selection(dataset, filter, at=window.end)
    if dataset is AUDIT:
        return Selection(
            dataset, replace(filter, workload=_audited(reader, schedule)), *window, grace=schedule.grace
        )
    step = parse_step(schedule.step, schedule.timezone) if schedule.step else None
    return Selection(dataset, filter, *window, step, labels=schedule.labels)


def _audited(reader: Reader, schedule: Schedule) -> Workload:
    if len(found := named(reader, schedule.workload, "DaemonSet", schedule.filter)) > 1:
        choices = " and ".join(f"{daemonset.path} in {daemonset.cluster}" for daemonset in found)
        raise UsageError(
            f"{schedule.workload!r} could be {choices}. Add the namespace, or give the schedule 'clusters'."
        )
    return find_workload(reader, schedule.workload, "DaemonSet", schedule.filter)


def write_verdict(schedule: Schedule, reader: Reader, window: Interval, text: TextIO) -> int:
    """An audit in words. Its CSV has only the gaps, and is just as empty if nothing was observed."""
    found = audit_coverage(reader, _audited(reader, schedule), window, schedule.selector, schedule.grace)
    start, end = (format_time(moment, schedule.timezone) for moment in found.span)
    total, covered, uncovered, unobserved = found.minutes_in_words
    lines = (
        f"Audit of {found.daemonset.path} in {found.daemonset.cluster}, from {start} to {end}",
        f"Only nodes with {format_selector(schedule.selector)}." if schedule.selector else "",
        found.verdict,
        f"Node-minutes: {total} in all, {covered} covered, {uncovered} uncovered, {unobserved} not observed.",
        f"Wait on new nodes: {found.waits.in_words('node') or 'none was seen to join'}.",
        *found.notes,
        str(found.observed),
    )
    text.writelines(f"{line}\n" for line in lines if line)
    return len(found.gaps)


def command_for(schedule: Scheduled, window: Interval) -> str:
    """The command that gives what the schedule has for the window."""
    words = ["kubelapse", "report"]
    options = [("since", format_time(window.start)), ("until", format_time(window.end))]
    if isinstance(schedule, Schedule):
        words[1:] = "export", schedule.dataset.name
        options = [("at", format_time(window.end))] if schedule.dataset is TARGETS else options
        options += [
            ("step", schedule.step or ""),
            ("workload", schedule.workload),
            ("grace", exact_duration(schedule.grace) if schedule.grace else ""),
            *(("label", key) for key in schedule.labels),
        ]
    options += [
        *(("cluster", name) for name in schedule.clusters),
        *(("namespace", name) for name in schedule.namespaces),
        ("namespace-selector", format_selector(schedule.namespace_selector)),
        ("selector", format_selector(schedule.selector)),
        ("timezone", "" if schedule.timezone is UTC else str(schedule.timezone)),
    ]
    return shlex.join([*words, *(word for name, value in options if value for word in (f"--{name}", value))])
