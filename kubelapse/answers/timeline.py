"""The answer of `kubelapse timeline`."""

from dataclasses import replace

from kubelapse.answers.printout import Printout, Table
from kubelapse.answers.questions import TimelineQuestion
from kubelapse.answers.request import Asking
from kubelapse.base.errors import KubelapseError, UsageError
from kubelapse.base.words import listed
from kubelapse.history.querier import Querier
from kubelapse.model.datasets.node import NODES
from kubelapse.model.rows import Filter
from kubelapse.reports.markdown import postmortem_markdown, timeline_markdown


def timeline(asking: Asking, question: TimelineQuestion) -> Printout:
    querier, only, zone, found = asking.querier, asking.only, asking.zone, None
    name, node, incident = question.name, question.node, question.incident
    if sum(given is not None for given in (name, node, incident)) > 1:
        raise UsageError("Give only one of a workload, --node and --incident.")
    if incident is not None:
        found = querier.postmortem(incident, only, asking.time(question.since), asking.time(question.until))
        entries = found.timeline
    else:
        span = asking.past_range(question.since or "24h", question.until)
        if name is not None:
            only = Filter(workload=querier.find_ever(name.strip(), question.kind.strip(), only))
        elif node is not None:
            only = replace(only, clusters=(_cluster_of(querier, node, only),), node=node)
        entries = querier.timeline(only, span)
    notes = [f"{querier.history_note(only, entries.observed.span)} {entries.observed}".strip()]
    if question.output == "json":
        return Printout(json=[entry.to_json() for entry in entries], notes=notes)
    if question.output == "markdown":
        text = (
            postmortem_markdown(found, zone)
            if found
            else timeline_markdown(entries, zone, asking.has_many_clusters)
        )
        return Printout(document=f"{text}\n", notes=notes)
    if not entries:
        is_known = entries.observed.is_complete
        return Printout(
            notes=[
                "Nothing happened in that range." if is_known else "Nothing is known to have happened.",
                *notes,
            ]
        )
    rows = [[one.cluster, asking.written(one.time), one.subject, one.sentence(zone)] for one in entries]
    table = Table(["CLUSTER", "TIME", "ABOUT", "WHAT HAPPENED"], rows)
    return Printout([table.without("CLUSTER", not asking.has_many_clusters)], notes=notes)


def _cluster_of(querier: Querier, node: str, only: Filter) -> str:
    clusters = [one.cluster for one in querier.named([NODES], node, "", only.clusters)]
    if len(clusters) > 1:
        raise UsageError(f"{listed(clusters)} each have a node {node!r}. Give --cluster.")
    if not clusters:
        unknown = querier.observed([NODES], only, querier.now)
        raise KubelapseError(f"There is no node {node!r} on record. {unknown}".strip())
    return clusters[0]
