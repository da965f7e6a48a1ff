"""The wait command."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Argument, Exit, Option

from kubelapse.base.errors import UsageError
from kubelapse.base.times import SECOND, parse_allowance
from kubelapse.base.words import printable
from kubelapse.cli import options
from kubelapse.cli.reading import CHECK_FAILED
from kubelapse.cli.terminal import note


def wait(
    name: Annotated[str, Argument(metavar="NAMESPACE/NAME", show_default=False)],
    kind: options.Kind = "",
    timeout: Annotated[str, Option(metavar="DURATION", help="How long it may take.")] = "10m",
    namespace: Annotated[
        str | None,
        Option("--namespace", "-n", metavar="NAME", help="If the name has none. Default: the context's."),
    ] = None,
    config: options.Config = None,
    kubeconfig: options.Kubeconfig = None,
    context: Annotated[str | None, Option(metavar="NAME", help="Default: the current one.")] = None,
) -> None:
    """Wait until a workload has rolled out and works. Otherwise exit 3 with the cause. Needs no store."""
    from kubelapse.config.load import load_settings, settings_from_flags
    from kubelapse.service.service import open_clients
    from kubelapse.service.waiting import wait_for

    length = parse_allowance(timeout)
    with TemporaryDirectory(prefix="kubelapse-wait-") as folder:
        store = str(Path(folder) / "wait.db")
        client, *others = open_clients(
            load_settings(config, store=store, kubeconfig=kubeconfig, contexts=context)
        )
        if others:
            raise UsageError("The settings have several contexts. Choose one with --context.")
        given, _, short = name.strip().rpartition("/")
        if given and namespace not in (None, given):
            raise UsageError(
                f"{name!r} is not in the namespace {namespace!r}. "
                "Write NAMESPACE/NAME alone, and --kind for a kind."
            )
        namespace = given or namespace or client.context.namespace
        path, settings = (
            f"{namespace}/{short}",
            settings_from_flags(store=store, namespaces=namespace, interval="5s"),
        )
        logging.getLogger("kubelapse").setLevel(logging.ERROR)
        found = wait_for(
            client, settings, path, kind.strip(), length / SECOND, lambda words: note(f"Waiting: {words}")
        )
    for text in found.notes:
        note(text)
    if found.is_ready:
        print(printable(f"{path} is ready: {found.words}."))
        return
    note(
        f"{path} {'has failed' if found.has_failed else f'is not ready after {timeout}'}: {found.words}"
        + ("." if found.words[-1] not in ".?" else "")
    )
    raise Exit(CHECK_FAILED)
