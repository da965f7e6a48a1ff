"""The answer of `kubelapse incidents`."""

from collections.abc import Iterator, Sequence

from kubelapse.answers.printout import Table
from kubelapse.answers.questions import IncidentsQuestion
from kubelapse.answers.reply import Reply
from kubelapse.answers.request import Request
from kubelapse.base.intervals import Interval
from kubelapse.history.incidents.incident import Incident, length_in_words
from kubelapse.history.incidents.incident_history import incidents_during, open_incidents
from kubelapse.history.rows.observed import Answer, Observed
from kubelapse.model.datasets.incident import INCIDENTS

_MOST_IN_FULL = 10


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
            found, [str(found.observed)], lambda: incident_blocks(request, found, min(end, reader.now))
        )
    if_none = "There was no incident in that range." if since or until else "No incident is open."
    return Reply(
        found,
        [str(found.observed)],
        if_none=if_none if found.observed.is_complete else "No incident is known.",
    )


def incident_blocks(request: Request, found: Sequence[Incident], moment: int) -> Iterator[str | Table]:
    """A line for each, and then the parts of the worst that are going on."""
    rows = [
        [
            incident.id,
            incident.values.severity,
            incident.values.stage,
            request.written(incident.values.since),
            length_in_words(request.reader, incident.cluster, incident.values, moment),
            incident.title,
        ]
        for incident in found
    ]
    yield Table(["ID", "SEVERITY", "STATE", "SINCE", "FOR", "TITLE"], rows, "SEVERITY")
    going_on = [incident for incident in found if not incident.values.is_over]
    for incident in going_on[:_MOST_IN_FULL]:
        yield from ("", f"{incident.id}: {incident.title}", *(f"  {line}" for line in incident.lines))
    if len(found) > len(going_on[:_MOST_IN_FULL]):
        yield from ("", "For all that is known of one: kubelapse timeline --incident ID -o markdown")
