"""The timeline command."""

from dataclasses import replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from kubelapse.cli import options
from kubelapse.cli.reading import open_history, past_range
from kubelapse.cli.terminal import local_time, note, print_json, print_table
from kubelapse.model.errors import KubelapseError, UsageError
from kubelapse.model.node import NODES
from kubelapse.model.rows import Filter
from kubelapse.model.times import parse_time
from kubelapse.model.words import listed

if TYPE_CHECKING:
    from kubelapse.history.querier import Querier


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"
    MARKDOWN = "markdown"


def timeline(
    command: Context,
    name: Annotated[str | None, Argument(metavar="[NAMESPACE/NAME]", help="Default: everything.")] = None,
    kind: options.Kind = "",
    node: Annotated[str | None, Option(metavar="NAME", help="One node and the pods on it.")] = None,
    incident: Annotated[str | None, Option(metavar="ID", help="From shortly before it began.")] = None,
    since: Annotated[str | None, Option(metavar="TIME", help=f"Default: 24h. {options.TIME_FORMS}")] = None,
    until: options.Until = None,
    output: Annotated[
        Output, Option("--output", "-o", help="For an incident, markdown is the draft of a postmortem.")
    ] = Output.TABLE,
    config: options.Config = None,
    store: options.StorePath = None,
    clusters: options.Clusters = None,
    namespaces: options.Namespaces = None,
    namespace_selector: options.NamespaceSelector = "",
    selector: options.Selector = "",
) -> None:
    """Tell what happened to a workload, a node or an incident, in order."""
    from kubelapse.reports.markdown import postmortem_markdown, timeline_markdown

    if sum(given is not None for given in (name, node, incident)) > 1:
        raise UsageError("Give only one of a workload, --node and --incident.")
    with open_history(command) as (querier, only):
        has_many, found = len(querier.clusters) > 1, None
        if incident is not None:
            start, end = (text and parse_time(text, querier.now) for text in (since, until))
            found = querier.postmortem(incident, only, start or None, end or None)
            entries = found.timeline
        else:
            span = past_range(querier, since or "24h", until)
            if name is not None:
                only = Filter(workload=querier.find_ever(name.strip(), kind.strip(), only))
            elif node is not None:
                only = replace(only, clusters=(_cluster_of(querier, node, only),), node=node)
            entries = querier.timeline(only, span)
        if output is Output.JSON:
            print_json([entry.to_json() for entry in entries])
        elif output is Output.MARKDOWN:
            print(postmortem_markdown(found, None) if found else timeline_markdown(entries, None, has_many))
        elif entries:
            rows = ((one.cluster, local_time(one.time), one.subject, one.sentence(None)) for one in entries)
            first = 0 if has_many else 1
            print_table(("CLUSTER", "TIME", "ABOUT", "WHAT HAPPENED")[first:], (row[first:] for row in rows))
        else:
            note(
                "Nothing happened in that range."
                if entries.observed.is_complete
                else "Nothing is known to have happened."
            )
        if words := " ".join(
            filter(None, (querier.history_note(only, entries.observed.span), str(entries.observed)))
        ):
            note(words)


def _cluster_of(querier: "Querier", node: str, only: Filter) -> str:
    clusters = [one.cluster for one in querier.named([NODES], node, "", only.clusters)]
    if len(clusters) > 1:
        raise UsageError(f"{listed(clusters)} each have a node {node!r}. Give --cluster.")
    if not clusters:
        unknown = querier.observed([NODES], only, querier.now)
        raise KubelapseError(f"There is no node {node!r} on record. {unknown}".strip())
    return clusters[0]
