"""The rows of the datasets that are worked out when asked for."""

from collections.abc import Callable, Iterable, Iterator

from kubelapse.base.errors import UsageError
from kubelapse.base.intervals import Interval
from kubelapse.base.json_text import to_json
from kubelapse.base.times import FOREVER
from kubelapse.history import search
from kubelapse.history.collecting import history_start, observed_intervals
from kubelapse.history.comparison import differences
from kubelapse.history.figures.audit import audit
from kubelapse.history.figures.summary import summaries
from kubelapse.history.incidents.incident_history import Incident, IncidentTimeline
from kubelapse.history.story import narration, postmortem
from kubelapse.history.tables.selection import Selection
from kubelapse.history.workloads import status
from kubelapse.model.datasets import listings
from kubelapse.model.datasets.fields import Dataset, Values
from kubelapse.model.datasets.summary import SUMMARY, Summary
from kubelapse.store.reader import Reader


def _span(reader: Reader, selection: Selection) -> Interval:
    since, until = (
        selection.since or 0,
        min(FOREVER if selection.until is None else selection.until, reader.now),
    )
    if since >= until:
        raise UsageError("Since must be before until, and in the past.")
    return Interval(since, until)


def _moment(reader: Reader, selection: Selection) -> int:
    return reader.now if selection.at is None else selection.at


def _summary(reader: Reader, selection: Selection) -> Iterable[Summary]:
    if not selection.incident:
        return summaries(reader, selection.only, selection.since, selection.until, selection.step)
    if (selection.since, selection.until, selection.step) != (None, None, None):
        raise UsageError("An incident's summary is of the time that it lasted. Give no range or step.")
    return postmortem.impact(reader, postmortem.find_incident(reader, selection.incident, selection.only))


def _timeline(reader: Reader, selection: Selection) -> Iterable[listings.TimelineEntry]:
    only, since, until = selection.only, selection.since, selection.until
    if not selection.incident:
        start = min(history_start(reader, only), reader.now - 1) if since is None else since
        return narration.narrate(reader, only, _span(reader, selection._replace(since=start)))
    incident = postmortem.find_incident(reader, selection.incident, only)
    return narration.narrate_incident(reader, incident, postmortem.time_told(reader, incident, since, until))


def _audit(reader: Reader, selection: Selection) -> list[listings.CoverageGap]:
    daemonset = selection.only.workload
    if not (daemonset and daemonset.is_daemonset):
        raise UsageError("Only a DaemonSet can be audited. Name one.")
    return audit(reader, daemonset, _span(reader, selection), selection.only.selector, selection.grace).gaps


def _statuses(reader: Reader, selection: Selection) -> Iterator[listings.WorkloadStatus]:
    moment = _moment(reader, selection)
    incidents = IncidentTimeline(reader, selection.only).open_at(moment)
    for found in status.with_causes(
        reader, status.statuses(reader, moment, selection.only, incidents), moment
    ):
        state, detail = found.health
        yield listings.WorkloadStatus(
            *found.row.workload, state.value, detail, found.row.time, found.is_muted
        )


def _mutes(reader: Reader, selection: Selection) -> Iterator[listings.ListedMute]:
    for mute in reader.mutes:
        is_coming = selection.at is None and reader.now < mute.since < mute.until
        if is_coming or mute.is_active(_moment(reader, selection)):
            yield listings.ListedMute(mute.id, mute.since, mute.until, mute.covers, mute.reason)


def _problems(reader: Reader, selection: Selection) -> Iterator[listings.Problem]:
    for one in status.conditions(reader, selection.only):
        needs = to_json(list(map(str, one.needs)))
        yield listings.Problem(one.cluster, str(one.subject), one.state.value, one.since, one.message, needs)


def _match(match: search.Match) -> listings.ListedMatch:
    if isinstance(match, Incident):
        values = match.values
        return listings.ListedMatch(match.cluster, "", "", "Incident", match.id, values.since, values.cause)
    if isinstance(match, search.ReasonMatch):
        return listings.ListedMatch(*match.about, match.time, match.words)
    gone = "gone, perhaps earlier" if match.went_in_a_gap else "gone" * (match.deleted is not None)
    return listings.ListedMatch(*match.about, match.deleted, gone)


LISTINGS: dict[Dataset, Callable[[Reader, Selection], Iterable[Values]]] = {
    SUMMARY: _summary,
    listings.TIMELINE: _timeline,
    listings.AUDIT: _audit,
    listings.DIFFERENCES: lambda reader, asked: differences(reader, *_span(reader, asked), asked.only),
    listings.OBSERVED: lambda reader, asked: observed_intervals(reader, asked.only, _span(reader, asked)),
    listings.STATUSES: _statuses,
    listings.MUTES: _mutes,
    listings.PROBLEMS: _problems,
    listings.MATCHES: lambda reader, asked: map(
        _match, search.search(reader, asked.only, _span(reader, asked))
    ),
}
