"""The export command."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from kubelapse.answers.questions import ExportQuestion
from kubelapse.base.errors import UsageError, suggest
from kubelapse.cli.flags import settings_of
from kubelapse.cli.reading import local_request, question_of, refuse_server, with_options_of
from kubelapse.cli.terminal import note
from kubelapse.model.datasets.catalog import DATASETS, OPTIONS, dataset_named

if TYPE_CHECKING:
    from kubelapse.config.settings import Settings


@with_options_of(ExportQuestion)
def export(
    command: Context,
    to: Annotated[str | None, Option(metavar="FILE", help="Or a URL. Default: standard output.")] = None,
    gzip: Annotated[bool, Option("--gzip", help="Compress. Implied by a name that ends in .gz.")] = False,
    due: Annotated[bool, Option("--due", help="Run the schedules that are due, then exit.")] = False,
    forget: Annotated[
        str | None, Option(metavar="NAME", help="Drop a removed schedule from the store. Its files stay.")
    ] = None,
    **_: object,
) -> None:
    """Write a dataset as CSV, or run the schedules that are due."""
    from kubelapse.exports.on_request import destination, shown
    from kubelapse.exports.targets import as_text

    settings = settings_of(command)
    question = question_of(command, ExportQuestion, command.params["namespaces"])
    if due or forget:
        if question != ExportQuestion() or to or gzip or (due and forget):
            raise UsageError(f"Give {'--due' if due else '--forget'} with only --config and --store.")
        refuse_server(settings)
        if forget:
            _forget(settings, forget)
        else:
            _run_due(settings, command.params["config"])
        return
    if not question.dataset:
        raise UsageError(f"Name a dataset ({', '.join(DATASETS)}), or run the schedules with --due.")
    if "namespace" in OPTIONS[dataset_named(question.dataset)]:
        question = question_of(command, ExportQuestion, settings.namespaces)
    count, compressed = 0, gzip or (to or "").endswith(".gz")
    with (
        _pieces(question, settings) as pieces,
        destination(to, settings.store) as file,
        as_text(file, compressed) as text,
    ):
        for piece, rows in pieces:
            text.write(piece)
            count += rows
    if to:
        note(f"Wrote {count} rows to {shown(to)}.")


@contextmanager
def _pieces(question: ExportQuestion, settings: "Settings") -> Iterator[Iterator[tuple[str, int]]]:
    if settings.server:
        from kubelapse.answers.remote import Remote

        with Remote(settings.server, settings).csv(question) as pieces:
            yield pieces
        return
    from kubelapse.answers.export import answer

    with local_request(question, settings) as request:
        yield answer(request, question).answer


def _run_due(settings: "Settings", config: Path | None) -> None:
    from kubelapse.config.load import settings_path
    from kubelapse.exports.scheduler import Scheduler
    from kubelapse.reports.deliveries import all_deliveries
    from kubelapse.store.database import Store
    from kubelapse.store.errors import NoStoreError

    if not (deliveries := list(all_deliveries(settings))):
        # The last one may just have been removed.
        with suppress(NoStoreError), Store(settings.store, migrate=True) as store:
            Scheduler(store, [], threading.Event()).register(settings_path(config), keeps_running=False)
        raise UsageError(
            "There are no schedules. Add 'exports:' or 'reports:' to a settings file, and give --config."
        )
    with Store(settings.store, migrate=True) as store:
        scheduler = Scheduler(store, deliveries, threading.Event())
        scheduler.register(settings_path(config), keeps_running=False)
        scheduler.run_once()
    scheduler.check()
    if not (scheduler.written or scheduler.skipped):
        note("Nothing is due.")


def _forget(settings: "Settings", name: str) -> None:
    from kubelapse.reports.deliveries import all_deliveries
    from kubelapse.store.database import Store
    from kubelapse.store.schedules import forget_schedule, read_schedules

    if any(delivery.name == name for delivery in all_deliveries(settings)):
        raise UsageError(f"The schedule {name!r} is still in the settings. Remove it there first.")
    with Store(settings.store, migrate=True) as store:
        if name not in (known := [schedule.name for schedule in read_schedules(store)]):
            raise UsageError(f"The store has no schedule {name!r}. {suggest(name, known)}")
        forget_schedule(store, name)
    note(f"Forgot the schedule {name}.")
