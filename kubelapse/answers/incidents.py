"""The answer of `kubelapse incidents`."""

from collections.abc import Sequence

from kubelapse.answers.printout import Printout, Table
from kubelapse.answers.questions import IncidentsQuestion
from kubelapse.answers.request import Asking
from kubelapse.base.intervals import Interval
from kubelapse.base.times import format_duration
from kubelapse.history.incidents.incident_history import Incident
from kubelapse.model.datasets.incident import INCIDENTS


def incidents(asking: Asking, question: IncidentsQuestion) -> Printout:
    querier, only, since, until = asking.querier, asking.only, question.since, question.until
    end = querier.now + 1 if (given := asking.time(until)) is None else given
    if since is None and until is None:
        found = querier.open_incidents(only, querier.now)
    else:
        found = querier.incidents_during(only, Interval(asking.past_moment(since) if since else 0, end))
    observed = found.observed
    if until and not since and observed.gaps and observed.gaps[0].end < observed.span.end:
        # The time before recording began is no gap.
        observed = querier.observed([INCIDENTS], only, Interval(observed.gaps[0].end, end))
    if question.output == "json":
        return Printout(json=[incident.to_json() for incident in found], notes=[str(observed)])
    if found:
        return Printout([incident_table(asking, found, min(end, querier.now))], notes=[str(observed)])
    if observed.is_complete:
        return Printout(
            notes=["There was no incident in that range." if since or until else "No incident is open."]
        )
    return Printout(notes=["No incident is known.", str(observed)])


def incident_table(asking: Asking, found: Sequence[Incident], moment: int) -> Table:
    rows = [
        [
            cluster,
            number,
            values.severity,
            values.stage,
            asking.written(values.since),
            format_duration((values.clearSince or moment) - values.since),
            values.cause,
        ]
        for number, cluster, values in found
    ]
    table = Table(["CLUSTER", "ID", "SEVERITY", "STATE", "SINCE", "FOR", "CAUSE"], rows, "SEVERITY")
    return table.without("CLUSTER", not asking.has_many_clusters)
