"""The wait command."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from kubelapse.answers.questions import ReadinessQuestion
from kubelapse.base.errors import UsageError
from kubelapse.base.labels import parse_selector
from kubelapse.base.times import parse_allowance, parse_duration
from kubelapse.base.words import printable
from kubelapse.cli import options
from kubelapse.cli.reading import CHECK_FAILED
from kubelapse.cli.terminal import note

if TYPE_CHECKING:
    from kubelapse.history.workloads.release import Standing
    from kubelapse.kube.client import Client
    from kubelapse.service.waiting import Lookout

# A server that hangs must not hold a pipeline for long past its timeout.
_ANSWER_SECONDS = 30


def wait(
    names: Annotated[list[str] | None, Argument(metavar="NAMESPACE/NAME", show_default=False)] = None,
    selector: Annotated[
        str | None, Option("--selector", "-l", metavar="LABELS", help="The workloads with these labels.")
    ] = None,
    kind: options.Kind = "",
    timeout: Annotated[str, Option(metavar="DURATION", help="How long it may take, with the soak.")] = "10m",
    soak: Annotated[
        str | None, Option(metavar="DURATION", help="How long all must work, with no restart.")
    ] = None,
    images: Annotated[
        list[str] | None,
        Option("--image", metavar="NAME:TAG", help="An image that the release brings. Repeatable."),
    ] = None,
    fail_fast: Annotated[bool, Option("--fail-fast", help="End when a new pod is in a crash loop.")] = False,
    namespace: Annotated[
        str | None,
        Option("--namespace", "-n", metavar="NAME", help="For -l and bare names. Default: the context's."),
    ] = None,
    config: options.Config = None,
    kubeconfig: options.Kubeconfig = None,
    context: Annotated[str | None, Option(metavar="NAME", help="Default: the current one.")] = None,
    server: Annotated[
        str | None, Option(metavar="URL", help="Ask a running kubelapse, in place of the cluster.")
    ] = None,
    cluster: Annotated[str | None, Option(metavar="NAME", help="If the server has several.")] = None,
) -> None:
    """Wait until workloads have rolled out and work. Otherwise exit 3 with the cause. Needs no store."""
    from kubelapse.history.workloads.images import parse_image
    from kubelapse.service.lookouts import watching
    from kubelapse.service.waiting import Times, wait_for

    if selector is not None and not parse_selector(selector):
        raise UsageError("The selector is empty. Write one such as app.kubernetes.io/instance=shop.")
    if not (names or selector):
        raise UsageError("Name the workloads as NAMESPACE/NAME, or give -n NAMESPACE -l SELECTOR.")
    if cluster is not None if server is None else kubeconfig or context:
        raise UsageError(
            "Choose the cluster with --kubeconfig and --context, or with --server and --cluster."
        )
    expected = [str(parse_image(image)) for image in images or ()]
    times = Times.of(parse_allowance(timeout), None if soak is None else parse_duration(soak), bool(selector))
    client = _client(config, kubeconfig, context) if server is None else None
    home = namespace or (client.context.namespace if client else None)
    paths = [_path(name, namespace, home) for name in names or ()]
    selected = [_required(home)] if selector else []
    namespaces = sorted({*selected, *(path.partition("/")[0] for path in paths)})
    question = ReadinessQuestion(
        clusters=[] if cluster is None else [cluster],
        namespaces=selected or namespaces,
        selector=selector or "",
        names=paths,
        kind=kind.strip(),
        images=expected,
        soak=soak is not None,
        fail_fast=fail_fast,
    )
    logging.getLogger("kubelapse").setLevel(logging.ERROR)
    with watching(client, namespaces) if client else _asking(config, server or "") as lookout:
        found = wait_for(lookout, question, times, _Progress(soak).tell)
    _conclude(found, timeout)


def _client(config: Path | None, kubeconfig: str | None, context: str | None) -> "Client":
    from kubelapse.config.load import load_settings
    from kubelapse.service.recording import open_clients

    # No store is opened. Naming one overrides the settings' own, which may need a variable that is not set.
    settings = load_settings(config, store="unused.db", kubeconfig=kubeconfig, contexts=context)
    client, *others = open_clients(settings)
    if others:
        raise UsageError("The settings have several contexts. Choose one with --context.")
    return client


def _asking(config: Path | None, server: str) -> AbstractContextManager["Lookout"]:
    from kubelapse.answers.remote import Remote
    from kubelapse.config.load import load_settings
    from kubelapse.service.lookouts import ServerLookout

    if not server.strip():
        raise UsageError("--server is empty. Give the address of a running kubelapse.")
    return nullcontext(ServerLookout(Remote(server, load_settings(config, server=server), _ANSWER_SECONDS)))


def _path(name: str, namespace: str | None, home: str | None) -> str:
    *given, short = parts = name.strip().split("/")
    if len(parts) > 2 or not all(parts):
        raise UsageError(f"{name!r} is not a workload's name. Write NAMESPACE/NAME, and --kind for a kind.")
    if given and namespace not in (None, *given):
        raise UsageError(
            f"{name!r} is not in the namespace {namespace!r}. "
            "Write NAMESPACE/NAME alone, and --kind for a kind."
        )
    return f"{given[0] if given else _required(home)}/{short}"


def _required(namespace: str | None) -> str:
    if not namespace:
        raise UsageError("A server has no default namespace. Give -n.")
    return namespace


class _Progress:
    """Prints each new state once."""

    def __init__(self, soak: str | None) -> None:
        self._soak = soak
        self._shown: Sequence[str] = ()

    def tell(self, found: "Standing") -> None:
        lines = [f"Waiting: {item.subject}: {item.detail}" for item in found.verdicts if not item.ready]
        if self._soak and not lines:
            lines = [f"Soaking for {self._soak}: {', '.join(item.subject for item in found.verdicts)}"]
        for line in lines:
            if line not in self._shown:
                note(line)
        self._shown = lines


def _conclude(found: "Standing", timeout: str) -> None:
    for text in found.notes:
        note(text)
    if all(verdict.ready for verdict in found.verdicts):
        for verdict in found.verdicts:
            print(printable(f"{verdict.subject} is ready: {verdict.detail}."))
        return
    has_failed = any(verdict.failed for verdict in found.verdicts)
    unready = "is not ready" if has_failed else f"is not ready after {timeout}"
    # A failure comes last, where a pipeline's log ends.
    for verdict in sorted(found.verdicts, key=lambda verdict: verdict.failed):
        if not verdict.ready:
            ending = "" if verdict.detail.endswith((".", "?")) else "."
            note(f"{verdict.subject} {'has failed' if verdict.failed else unready}: {verdict.detail}{ending}")
    raise Exit(CHECK_FAILED)
