"""The answer of `kubelapse incidents`."""

from collections.abc import Sequence

from kubelapse.answers.printout import Table
from kubelapse.answers.questions import IncidentsQuestion
from kubelapse.answers.reply import Reply
from kubelapse.answers.request import Request
from kubelapse.base.intervals import Interval
from kubelapse.base.times import format_duration
from kubelapse.history.incidents.incident import Incident
from kubelapse.history.incidents.incident_history import incidents_during, open_incidents
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.model.datasets.incident import INCIDENTS


def answer(request: Request, question: IncidentsQuestion) -> Reply[Answer[Incident]]:
    reader, filter, since, until = request.reader, request.filter, question.since, question.until
    end = reader.now + 1 if (given := request.time(until)) is None else given
    if since is None and until is None:
        found = open_incidents(reader, filter, reader.now)
    else:
        found = incidents_during(reader, filter, Interval(request.past_moment(since) if since else 0, end))
    observed = found.observed
    if until and not since and observed.gaps and observed.gaps[0].end < observed.span.end:
        # The time before recording began is no gap.
        found.observed = Observed(reader, [INCIDENTS], filter, Interval(observed.gaps[0].end, end))
    if found:
        return Reply(
            found, [str(found.observed)], lambda: [incident_table(request, found, min(end, reader.now))]
        )
    if_none = "There was no incident in that range." if since or until else "No incident is open."
    return Reply(
        found,
        [str(found.observed)],
        if_none=if_none if found.observed.is_complete else "No incident is known.",
    )


def incident_table(request: Request, found: Sequence[Incident], moment: int) -> Table:
    rows = [
        [
            cluster,
            number,
            values.severity,
            values.stage,
            request.written(values.since),
            format_duration((values.clearSince or moment) - values.since),
            values.cause,
        ]
        for number, cluster, values in found
    ]
    table = Table(["CLUSTER", "ID", "SEVERITY", "STATE", "SINCE", "FOR", "CAUSE"], rows, "SEVERITY")
    return table.without("CLUSTER", not request.has_many_clusters)
