"""The answer of `kubelapse timeline`."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC

from kubelapse.answers.printout import Table
from kubelapse.answers.questions import TimelineQuestion
from kubelapse.answers.reply import Reply
from kubelapse.answers.request import Request
from kubelapse.base.errors import UsageError
from kubelapse.base.words import joined
from kubelapse.history.collecting import history_note
from kubelapse.history.resolver import find_node, find_workload
from kubelapse.history.rows.observed import Answer
from kubelapse.history.story.narration import timeline_of
from kubelapse.history.story.postmortem import postmortem_of
from kubelapse.model.datasets.listings import TimelineEntry
from kubelapse.reports.markdown import postmortem_markdown, timeline_markdown


def answer(request: Request, question: TimelineQuestion) -> Reply[Answer[TimelineEntry]]:
    reader, filter, zone, postmortem = request.reader, request.filter, request.zone, None
    name, node, incident = question.name, question.node, question.incident
    if sum(given is not None for given in (name, node, incident)) > 1:
        raise UsageError("Give only one of a workload, --node and --incident.")
    if question.kind and name is None:
        raise UsageError("--kind says which workload is meant. Give NAMESPACE/NAME too.")
    if incident is not None:
        postmortem = postmortem_of(
            reader, incident, filter, request.time(question.since), request.time(question.until)
        )
        entries = postmortem.timeline
    else:
        span = request.past_range(question.since or "24h", question.until)
        if name is not None:
            filter = replace(filter.of_team, workload=find_workload(reader, name, question.kind, filter))
        elif node is not None:
            filter = replace(filter, clusters=(find_node(reader, node, filter).cluster,), node=node)
        entries = timeline_of(reader, filter, span)

    def tables() -> Iterator[Table]:
        if rows := [
            [entry.cluster, request.written(entry.time), entry.subject, entry.sentence(zone)]
            for entry in entries
        ]:
            table = Table(["CLUSTER", "TIME", "ABOUT", "WHAT HAPPENED"], rows)
            yield table.without("CLUSTER", not request.has_many_clusters)

    def markdown() -> str:
        if postmortem:
            return postmortem_markdown(postmortem, zone) + "\n"
        return timeline_markdown(entries, zone, request.has_many_clusters) + "\n"

    observed = entries.observed
    if_none = (
        "Nothing happened in that range." if observed.is_complete else "Nothing is known to have happened."
    )
    return Reply(
        Answer((entry._replace(text=entry.sentence(UTC)) for entry in entries), observed),
        [joined(" ", history_note(reader, filter, observed.span), str(observed))],
        tables,
        markdown,
        "" if entries else if_none,
    )
