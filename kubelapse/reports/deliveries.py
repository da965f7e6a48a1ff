"""Puts reports on the export scheduler. A report's page, CSV and mail each keep their own progress."""

import io
import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TextIO

from kubelapse.base.errors import KubelapseError
from kubelapse.base.intervals import Interval
from kubelapse.base.times import Clock
from kubelapse.config.routes import Route
from kubelapse.config.schedules import ReportSchedule, Schedule
from kubelapse.config.settings import Settings
from kubelapse.config.targets import Target
from kubelapse.exports.csv_format import write_csv
from kubelapse.exports.deliveries import (
    Delivery,
    FileDelivery,
    WindowResult,
    csv_delivery,
    export_deliveries,
    file_name,
)
from kubelapse.history.figures.review import Review, review_of
from kubelapse.history.resolver import check_filter
from kubelapse.history.tables.cells import read_cells
from kubelapse.history.tables.selection import Selection
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.summary import SUMMARY
from kubelapse.notifications.sender import Sender
from kubelapse.reports.page import ReportPage
from kubelapse.store import schedules as progress
from kubelapse.store.database import Store
from kubelapse.store.reader import Reader

log = logging.getLogger("kubelapse.exports")

_REPORT = "report"


def all_deliveries(settings: Settings) -> Iterator[Delivery]:
    for schedule in settings.exports:
        yield from export_deliveries(schedule, settings.targets)
    for report in settings.reports:
        yield from _of_report(report, settings.targets)


def _of_report(report: ReportSchedule, targets: Sequence[Target]) -> Iterator[Delivery]:
    def write(reader: Reader, window: Interval, text: TextIO) -> int:
        review = _review(reader, report, targets, window)
        text.write(ReportPage(review, report.timezone, report.name).html())
        return len(review.period.workloads)

    # No name in the settings can have brackets.
    if report.to:
        yield FileDelivery(report, report.name, _REPORT, report.to, ".html", write)
        yield csv_delivery(
            Schedule.model_construct(**dict(report), dataset=SUMMARY), f"{report.name} (summary)"
        )
    if report.mail:
        yield _MailDelivery(report, targets)


def _review(reader: Reader, report: ReportSchedule, targets: Sequence[Target], window: Interval) -> Review:
    before = Interval(report.cadence.at_or_before(window.start - 1), window.start)
    return review_of(reader, report.filter, window, before, targets)


class _MailDelivery(Delivery):
    def __init__(self, report: ReportSchedule, targets: Sequence[Target]) -> None:
        super().__init__(report, f"{report.name} (mail)", _REPORT, "the recipients of its 'mail'")
        self._report = report
        self._targets = targets

    @cached_property
    def _sender(self) -> Sender:
        route = Route.model_construct(name=self._report.name, url=self._report.mail)
        return Sender(route, "the mail of the report")

    def check_support(self) -> None:
        _ = self._sender

    def deliver(self, store: Store, window: Interval, clock: Clock) -> WindowResult | None:
        report, reader = self._report, Reader(store, FULL_ACCESS, clock)
        check_filter(reader, report.filter)
        review = _review(reader, report, self._targets, window)
        page, table = ReportPage(review, report.timezone, report.name), io.StringIO(newline="")
        summary = Selection(SUMMARY, report.filter, *window, labels=report.labels)
        count = write_csv(table, summary.table, read_cells(reader, summary), report.timezone, report.excel)
        html, files = page.html(), {file_name(report.name, window, ".csv"): table.getvalue().encode()}
        claim = Interval(clock(), clock() + self._sender.longest_try)
        if (reached := progress.claim_window(store, self.name, window, claim)) is None:
            return None
        receipt = self._sender.send_page(page.subject, html, files, reached)
        failure = f"Cannot mail the report: {receipt.failure}." if receipt.failure else ""
        # One address that no longer exists must not keep later reports from the others.
        if failure and not (receipt.reached and clock() >= report.cadence.after(window.end)):
            progress.release_window(store, self.name, window, receipt.reached)
            raise KubelapseError(f"{failure} Check its 'mail'.")
        progress.complete_window(store, self.name, window, "mail://sent", count, clock(), lambda: None)
        problem = f"{failure} Gave up on them." if failure else ""
        log.info("export %s: %s", self.name, problem or "sent")
        return WindowResult(is_delivered=True, problem=problem)
