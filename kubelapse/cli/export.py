"""The export command."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from kubelapse.answers.questions import ExportQuestion
from kubelapse.base.errors import UsageError, suggest
from kubelapse.cli import options
from kubelapse.cli.flags import settings_of
from kubelapse.cli.reading import open_history, question_of, refuse_server
from kubelapse.cli.terminal import note
from kubelapse.model.datasets.catalog import DATASETS, dataset_named

if TYPE_CHECKING:
    from kubelapse.config.settings import Settings


def export(
    command: Context,
    dataset: Annotated[
        str | None, Argument(metavar="DATASET", help=f"One of: {', '.join(DATASETS)}.")
    ] = None,
    since: options.Since = None,
    until: options.Until = None,
    step: Annotated[
        str | None, Option(metavar="DURATION", help="Or day, week or month. Default: every change.")
    ] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="Only the rows in force then, or 'now'.")] = None,
    changed: Annotated[str, Option(metavar="COLUMN", help="Only the rows where it took a new value.")] = "",
    where: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="Or COLUMN!=VALUE. Repeatable.")
    ] = None,
    to: Annotated[str | None, Option(metavar="FILE", help="Or a URL. Default: standard output.")] = None,
    gzip: Annotated[bool, Option("--gzip", help="Compress. Implied by a name that ends in .gz.")] = False,
    excel: Annotated[bool, Option("--excel", help="Semicolons, decimal commas and a BOM.")] = False,
    timezone: options.Timezone = None,
    due: Annotated[bool, Option("--due", help="Run the schedules that are due, then exit.")] = False,
    forget: Annotated[
        str | None, Option(metavar="NAME", help="Drop a removed schedule from the store. Its files stay.")
    ] = None,
    config: options.Config = None,
    store: options.StorePath = None,
    server: options.Server = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
    namespace_selector: options.NamespaceSelector = "",
    selector: options.Selector = "",
    search: Annotated[str, Option(metavar="WORDS", help="Only names that have all of these.")] = "",
    workload: Annotated[str, Option(metavar="NAMESPACE/NAME", help="Only this workload.")] = "",
    kind: Annotated[str, Option("--kind", metavar="KIND", help="Its kind, or KIND.GROUP.")] = "",
    node: Annotated[str | None, Option(metavar="NAME", help="Only this node.")] = None,
    incident: Annotated[str, Option(metavar="ID", help="The timeline of this incident.")] = "",
    grace: options.Grace = "",
) -> None:
    """Write a dataset as CSV, or run the schedules that are due."""
    from kubelapse.exports.on_request import destination, shown
    from kubelapse.exports.targets import as_text

    settings = settings_of(command)
    if due or forget:
        others = (dataset, since, until, step, to, gzip, excel, timezone, clusters, namespaces, selector)
        if any(
            (*others, namespace_selector, at, changed, where, search, workload, kind, node, incident, grace)
        ) or (due and forget):
            raise UsageError(f"Give {'--due' if due else '--forget'} with only --config and --store.")
        refuse_server(settings)
        if forget:
            _forget(settings, forget)
        else:
            _run_due(settings, config)
        return
    if dataset is None:
        raise UsageError(f"Name a dataset ({', '.join(DATASETS)}), or run the schedules with --due.")
    dataset_named(dataset)
    count, compressed = 0, gzip or (to or "").endswith(".gz")
    with (
        _pieces(question_of(command, ExportQuestion, settings), settings) as pieces,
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
        from kubelapse.cli.remote import Remote

        with Remote(settings.server, settings).csv(question) as pieces:
            yield pieces
        return
    from kubelapse.answers.export import export
    from kubelapse.answers.request import Asking

    with open_history(settings) as querier:
        yield export(Asking(querier, question, None), question)


def _run_due(settings: "Settings", config: Path | None) -> None:
    from kubelapse.config.load import settings_path
    from kubelapse.exports.scheduler import Scheduler
    from kubelapse.reports.deliveries import all_deliveries
    from kubelapse.store.database import Store

    if not (deliveries := list(all_deliveries(settings))):
        raise UsageError(
            "There are no schedules. Add 'exports:' or 'reports:' to a settings file, and give --config."
        )
    with Store(settings.store, migrate=True) as store:
        scheduler = Scheduler(store, deliveries, threading.Event())
        scheduler.register(settings_path(config), keeps_running=False)
        scheduler.run_once()
    scheduler.check()
    if not scheduler.written:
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
